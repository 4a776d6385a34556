#include "petsc/setup/device_setup.hpp"

#include <new>

#include "petsc/base/hooks.hpp"
#include "petsc/base/report.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

struct SetUpOffer {
  static constexpr const char *key = "shellgraph set-up offer";

  DeviceSetUpPtr offered;
  // These are for a preconditioner.
  std::weak_ptr<DeviceSetUp> latest;
  std::uint64_t count_at_offer = 0, count_at_latest = 0;
};

// Inside the application's capture, the matrix's new values may not exist yet, so the set-up is PETSc's.
bool can_run(const DeviceSetUpPtr &set_up) {
  return set_up && set_up->is_usable() && !(set_up->device()->is_gpu() && application_is_capturing());
}

// Runs the update, and then `hand_over`. False also if memory is short.
template <class HandOver>
bool run_on_stream(PetscObject subject, DeviceSetUp &set_up, const HandOver &hand_over) {
  const Phase phase(Phase::update, subject);
  const RelaxedCapture relaxed;
  try {
    follow_application(set_up.device()->stream());
    const Update update = set_up.record(Destination::stream);
    if (update) update();
    if (!update || !set_up.has_succeeded()) return false;
    hand_over();
    return true;
  } catch (const std::bad_alloc &) {
    return false;
  } catch (const Error &error) {
    if (error.kind() != Error::Kind::memory) throw;
    return false;
  }
}

// The update runs once on the stream first, which loads its kernels and shows that it works.
bool add_to_callers_graph(const Reading &reading, PetscObject subject, DeviceSetUp &set_up, Mat matrix) {
  const bool follows_matrix = reading.updates->has_present_values(matrix) ||
                              (reading.updates->renews_level(matrix) && set_up.reads_level_on_device());
  Update update = follows_matrix ? set_up.record(Destination::callers_graph) : nullptr;
  if (!update) return false;
  update();
  if (!set_up.has_succeeded()) throw NotRecordable{subject, "its set-up fails on the device"};
  reading.updates->add(std::move(update), {matrix});
  return true;
}

void set_up_as_offered(PC pc) {
  auto &offer = attached<SetUpOffer>(pc);
  const DeviceSetUpPtr set_up = std::move(offer.offered);
  const bool is_next = setup_count(pc) == offer.count_at_offer + 1;
  if (!set_up || !is_next || !keeps_pattern(pc) || !set_up_on_device(pc, set_up)) set_up_in_petsc(pc);
}

PetscErrorCode multiply_as_offered(Mat product) {
  return SG_BOUNDARY([&] {
    auto *offer = find<SetUpOffer>(product);
    require(offer != nullptr, Error::Kind::state, "A copy of a product is no product; call MatProductSymbolic() first");
    const DeviceSetUpPtr set_up = std::move(offer->offered);
    if (on_any_rank(comm_of(product), !can_run(set_up)) ||
        !run_on_stream(object(product), *set_up, [&] { set_up->catch_up(); }))
      SG_PETSC(original(product, multiply_as_offered)(product));
  });
}

}  // namespace

void offer_set_up(PC pc, const DeviceSetUpPtr &set_up) {
  auto &offer = attached<SetUpOffer>(pc);
  offer.offered = set_up;
  offer.count_at_offer = setup_count(pc);
  set_up_by(pc, set_up_as_offered);
}

bool offer_set_up(const Reading &reading, PC pc, const DeviceSetUpPtr &set_up) {
  offer_set_up(pc, set_up);
  if (!renews(reading, pc) || !add_to_callers_graph(reading, object(pc), *set_up, preconditioning_matrix_of(pc)))
    return false;
  reading.updates->note_renewed(pc);
  return true;
}

bool offer_set_up(const Reading &reading, Mat product, const DeviceSetUpPtr &set_up, bool is_for_graph) {
  attached<SetUpOffer>(product).offered = set_up;
  install_hook(product, functions_of(product).productnumeric, multiply_as_offered);
  return is_for_graph && add_to_callers_graph(reading, object(product), *set_up, product);
}

bool set_up_on_device(PC pc, const DeviceSetUpPtr &set_up) {
  return can_run(set_up) && can_postpone_set_up(pc) && run_on_stream(object(pc), *set_up, [&] {
           auto &offer = attached<SetUpOffer>(pc);
           postpone_set_up(pc, [set_up] { set_up->catch_up(); });
           offer.latest = set_up;
           offer.count_at_latest = setup_count(pc);
         });
}

bool has_done_latest_set_up(PC pc, const DeviceSetUp *set_up) {
  const auto *offer = find<SetUpOffer>(pc);
  return set_up && offer && offer->count_at_latest == setup_count(pc) && offer->latest.lock().get() == set_up;
}

}  // namespace shellgraph
