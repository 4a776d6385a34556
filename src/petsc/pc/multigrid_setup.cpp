#include "petsc/pc/multigrid_setup.hpp"

#include "operators/sparse/galerkin_product.hpp"
#include "petsc/base/report.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/reading/device_values.hpp"
#include "petsc/reading/estimate_offer.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/reading/stand_in.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {
namespace {

// With matrices on the GPU, PETSc's own product runs there already.
bool is_sequential_on_host(Mat A) { return A && has_type(A, {MATSEQAIJ}) && entries_of(A) > 0; }

struct Operands {
  explicit Operands(Mat coarse) {
    if (get(MatProductGetType, coarse) == MATPRODUCT_PtAP)
      SG_PETSC(MatProductGetMats(coarse, &fine, &interpolation, nullptr));
    can_be_replayed =
        is_sequential_on_host(coarse) && is_sequential_on_host(fine) && is_sequential_on_host(interpolation);
  }

  Mat fine = nullptr, interpolation = nullptr;
  bool can_be_replayed;
};

// Attached to a matrix that is a Galerkin product.
struct GalerkinOffer {
  static constexpr const char *key = "shellgraph galerkin offer";

  void multiply(Mat coarse, const Operands &operands) {
    const Phase phase(Phase::update, object(coarse));
    AijRows a = AijRows::of(operands.fine), p = AijRows::of(operands.interpolation), c = AijRows::of(coarse);
    const std::uint64_t patterns =
        Hash().add(a.pattern_hash()).add(p.pattern_hash()).add(c.pattern_hash()).add(device).value();
    if (!product || patterns != structure) {
      product.reset();
      product = std::make_unique<GalerkinProduct>(device, a.owned.rows(), c.owned.rows(), a.owned.pattern(),
                                                  p.owned.pattern(), c.owned.pattern());
      structure = patterns;
    }
    const Buffer<Scalar> values =
        product->values(DeviceValues(device, a.owned).data(), DeviceValues(device, p.owned).data());
    PetscScalar *array = nullptr;
    SG_PETSC(MatSeqAIJGetArrayWrite(coarse, &array));
    device->copy(array, values.data(), values.size() * sizeof(Scalar));
    SG_PETSC(MatSeqAIJRestoreArrayWrite(coarse, &array));
    log_download(*device, values.size());
    assemble(coarse);
  }

  PetscErrorCode (*stock)(Mat) = nullptr;
  bool is_open = false;  // It holds for one product.
  DevicePtr device;
  std::uint64_t structure = 0;
  std::unique_ptr<GalerkinProduct> product;
};

PetscErrorCode numeric_product(Mat coarse) {
  return SG_BOUNDARY([&] {
    auto *offer = find<GalerkinOffer>(coarse);
    require(offer != nullptr, Error::Kind::state, "A copy of a product is no product; call MatProductSymbolic() first");
    const Operands operands(coarse);
    const auto multiply = [&] {
      offer->multiply(coarse, operands);
      return true;
    };
    if (!std::exchange(offer->is_open, false) || !operands.can_be_replayed ||
        !try_in_place_of_petsc(*offer->device, multiply))
      SG_PETSC(offer->stock(coarse));
  });
}

void offer_to_multiply(const Reading &reading, Mat coarse) {
  if (!coarse || !has_type(coarse, {MATSEQAIJ}) || !functions_of(coarse).productnumeric) return;
  const Operands operands(coarse);
  if (!operands.can_be_replayed) return;
  const bool chooses_by_cost = !reading.options().backend && !reading.options().strict;
  if (chooses_by_cost && !is_galerkin_product_faster_on_device(entries_of(operands.fine))) return;
  auto &offer = attached<GalerkinOffer>(coarse);
  hook(functions_of(coarse).productnumeric, offer.stock, numeric_product);
  offer.is_open = true;
  offer.device = reading.device();
}

}  // namespace

void offer_to_set_up(const Reading &reading, const MultigridStructure &mg) {
  for (const MultigridStructure::Level &level : mg.levels) {
    for (KSP smoother : {level.down, level.up}) {
      if (has_type(smoother, {KSPCHEBYSHEV})) attached<EstimateOffer>(pc_of(smoother)).options = reading.options();
    }
    if (&level != &mg.levels.back()) offer_to_multiply(reading, preconditioning_matrix_of(pc_of(level.down)));
  }
}

Cost estimate_set_up(const MultigridStructure &mg) {
  Cost cost;
  for (std::size_t k = 1; k < mg.levels.size(); ++k) {
    const MultigridStructure::Level &level = mg.levels[k];
    if (has_type(level.down, {KSPCHEBYSHEV}))
      cost += saving_of_estimate(estimate_matrix(level.matrix) + estimate_preconditioner(pc_of(level.down)));
    Mat coarse = preconditioning_matrix_of(pc_of(mg.levels[k - 1].down));
    if (coarse && Operands(coarse).can_be_replayed) cost += saving_of_galerkin_product(entries_of(level.matrix));
  }
  return cost;
}

}  // namespace shellgraph
