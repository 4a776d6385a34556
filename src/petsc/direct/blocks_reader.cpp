// A block's set-up only keeps its matrix. The blocks are factored here, together, once a recorded solve needs them.
#include "petsc/base/report.hpp"
#include "petsc/direct/application.hpp"
#include "petsc/direct/blocks.hpp"
#include "petsc/direct/direct_factor.hpp"
#include "petsc/direct/joint_solver.hpp"
#include "petsc/direct/reader.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/bypass.hpp"

namespace shellgraph {
namespace {

PetscInt rows_of_block(PC block) { return row_layout(preconditioning_matrix_of(block))->n; }

// Null unless the block waits to be factored with the others.
DirectFactor *waiting_factor_of(PC block) {
  DirectFactor *direct = DirectFactor::of(factor_of(block));
  return direct && direct->is_block() && direct->has_values() && direct->stays() ? direct : nullptr;
}

// This rank's blocks that have rows.
struct OwnBlocks {
  explicit OwnBlocks(const std::vector<PC> &blocks) {
    for (PC block : blocks) {
      if (rows_of_block(block) == 0) continue;
      all.push_back(block);
      const DirectFactor *direct = waiting_factor_of(block);
      are_alike &= direct && (!settings || settings->kind == direct->settings().kind);
      if (!direct) continue;
      settings = direct->settings();
      identity.add(id_of(block)).add(rows_of_block(block));
      version.add(id_of(factor_of(block))).add(direct->set_ups());
    }
  }

  std::string kind() const { return settings ? std::to_string(static_cast<int>(settings->kind)) : ""; }
  bool are_copies() const { return !all.empty() && find<BlockRole>(all.front())->is_copy; }

  std::vector<PC> all;
  std::optional<DirectSettings> settings;  // Nothing if none of them waits.
  bool are_alike = true;
  Hash identity, version;
};

void separate(const std::vector<PC> &blocks, const std::string &cause) {
  for (PC block : blocks) {
    if (DirectFactor *direct = waiting_factor_of(block)) direct->leave_other_blocks(cause);
  }
}

void announce_separation(MPI_Comm comm, const std::string &cause) {
  notice(comm, "the blocks of a preconditioner are not factored side by side: " + cause);
}

// All ranks let their blocks' packages do a solve, while the owners' programs pause.
DirectApplication::Rescue rescue_by_blocks(const TeamPtr &team, const std::vector<PC> &blocks, bool transposed) {
  DirectApplication::Rescue rescue = [=](const Scalar *b, Scalar *x) {
    constexpr const char *cause = "a solution was not accurate";
    announce_separation(team->all(), cause);
    std::size_t size = 0;
    for (PC block : blocks) size += rows_of_block(block);
    const Shares shares = team->shares_of(size);
    std::vector<Scalar> own(size);
    team->download(shares, own.data(), b);
    team->together([&] {
      separate(blocks, cause);
      Scalar *next = own.data();
      for (PC block : blocks) solve_on_host(block, transposed, std::exchange(next, next + rows_of_block(block)));
    });
    team->upload(shares, x, own.data());
    team->device()->wait();
  };
  return team->service(Team::Reach::all_ranks, std::move(rescue));
}

class SideBySide {
 public:
  OperatorPtr read(Reading &reading, PC owner, const std::vector<PC> &blocks, bool transposed) {
    const OwnBlocks own(blocks);
    const std::string &kind = reading.agree_on(kind_, own.kind());
    if (kind.empty()) return forget();
    if (const std::string cause = bring_up_to_date(reading, owner, own, kind, transposed); !cause.empty()) {
      reading.together([&] { separate(blocks, cause); });
      const auto has_failed = [](PC block) { return get(PCGetFailedReason, block) != PC_NOERROR; };
      forget();
      reading.refuse_if(std::any_of(blocks.begin(), blocks.end(), has_failed), owner, "a block's set-up failed");
      return nullptr;
    }
    const bool has_bypass = keep_out_of_comparisons(reading, owner, blocks);
    const std::shared_ptr<const DirectSolver> solver = joint_.solver();
    return memo_.get(reading, Hash(own.identity).add(solver).add(has_bypass), [&] {
      const int copies = own.are_copies() ? static_cast<int>(reading.team()->members().size()) : 1;
      return std::make_shared<DirectApplication>(
          DirectApplication::Parts{solver, rescue_by_blocks(reading.team(), own.all, transposed), copies, has_bypass});
    });
  }

 private:
  OperatorPtr forget() {
    joint_.discard();
    version_.reset();
    memo_.kept.reset();
    return nullptr;
  }

  // Gives the cause if the blocks cannot stay together.
  std::string bring_up_to_date(Reading &reading, PC owner, const OwnBlocks &own, const std::string &kind,
                               bool transposed) {
    const Team &team = *reading.team();
    if (reading.any_rank(reading.callers_capture() || reading.async_stream())) return "a solve is not waited for";
    if (reading.any_rank(!own.are_alike || (!own.all.empty() && own.kind() != kind)))
      return "some are too small, or of another kind";
    const std::uint64_t version = Hash(own.version).add(reading.ranks()).value();
    if (!reading.any_rank(version_ != version)) return "";
    const Phase phase(Phase::update, object(owner));
    version_.reset();
    std::vector<Owned<Mat>> matrices;
    reading.together([&] {
      if (own.are_copies() && !team.is_owner()) return;
      for (PC block : own.all) matrices.push_back(DirectFactor::of(factor_of(block))->factored_matrix(transposed));
    });
    DirectSettings settings{reading.options(), static_cast<MatrixKind>(std::stoi(kind)),
                            own.settings && own.settings->is_optional};
    settings.options.backend = team.backend();
    std::string cause = joint_.factor(team, matrices, settings);
    if (!cause.empty()) announce_separation(team.all(), cause);
    if (cause.empty()) version_ = version;
    if (const auto solver = joint_.solver())
      note_cause("direct solver", solver->factors().library + " factors a preconditioner's blocks side by side");
    return cause;
  }

  // PCApply() would make the packages factor. Says whether the blocks' solvers are bypassed instead.
  bool keep_out_of_comparisons(Reading &reading, PC owner, const std::vector<PC> &blocks) {
    const auto only_applies_it = [](PC block) {
      const auto *role = find<BlockRole>(block);
      return role && has_type(role->solver, {KSPPREONLY, KSPNONE});
    };
    const bool is_merged = blocks.size() > 1 || owner != blocks.front();
    const bool has_bypass = is_merged && std::all_of(blocks.begin(), blocks.end(), only_applies_it);
    if (!reading.agree_on(lacks_bypass_, has_bypass ? "" : "yes").empty()) {
      reading.note_inexact();
      return false;
    }
    for (PC block : blocks) ComparedSubtree::note(reading, {find<BlockRole>(block)->solver, nullptr, nullptr});
    return true;
  }

  Agreement kind_, lacks_bypass_;
  JointSolver joint_;
  std::optional<std::uint64_t> version_;
  Memo<DirectApplication> memo_;
};

}  // namespace

OperatorPtr read_direct_blocks(Reading &reading, PC owner, const std::vector<PC> &blocks, bool transposed, int round) {
  return reading.kept<SideBySide>(owner, 2 * round + (transposed ? 1 : 0)).read(reading, owner, blocks, transposed);
}

}  // namespace shellgraph
