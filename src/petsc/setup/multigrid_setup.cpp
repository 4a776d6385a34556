#include "petsc/setup/multigrid_setup.hpp"

#include "operators/algebra/distributed.hpp"
#include "petsc/internals/gamg.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/mat/whole_rows.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/chebyshev_setup.hpp"
#include "petsc/setup/device_setup.hpp"
#include "petsc/setup/first_products.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {
namespace {

bool is_plain_aij(Mat A) { return A && has_type(A, {MATSEQAIJ, MATMPIAIJ, MATSEQAIJCUSPARSE, MATMPIAIJCUSPARSE}); }

struct Operands {
  explicit Operands(Mat coarse) {
    if (get(MatProductGetType, coarse) == MATPRODUCT_PtAP)
      SG_PETSC(MatProductGetMats(coarse, &fine, &interpolation, nullptr));
    are_plain_aij = is_plain_aij(coarse) && is_plain_aij(fine) && is_plain_aij(interpolation);
  }

  Mat fine = nullptr, interpolation = nullptr;
  bool are_plain_aij;
};

// For three matrices whose patterns stay the same.
struct SymbolicProduct {
  SymbolicProduct(const TeamPtr &team, const AijRows &fine, const AijRows &interpolation, const AijRows &coarse)
      : a(team, fine),
        p(team, interpolation),
        product(product_of(*team, a, p)),
        writer(team, product->pattern(), coarse) {}

  static std::unique_ptr<GalerkinProduct> product_of(const Team &team, const JoinedBlocks &a, const JoinedBlocks &p) {
    std::unique_ptr<GalerkinProduct> made;
    team.among_owners([&] { made = std::make_unique<GalerkinProduct>(team.owners(), a.pattern(), p.pattern()); });
    return made;
  }

  JoinedBlocks a, p;
  std::unique_ptr<GalerkinProduct> product;
  BlockWriter writer;
};

// They last only as long as the update.
struct ProductArrays {
  Buffer<Scalar> joined_a, joined_p;
  GalerkinProduct::Arrays product;
  Owned<Mat> fine, interpolation;
};

class GalerkinSetUp final : public DeviceSetUp {
 public:
  GalerkinSetUp(const TeamPtr &team, Mat coarse) : DeviceSetUp(team->device()), team_(team), coarse_(coarse) {}

  const TeamPtr &team() const { return team_; }

  bool is_usable() const override {
    return Operands(coarse_).are_plain_aij && !team_->owners()->transport().has_timed_out();
  }

  Update record(Destination destination) override {
    const Operands operands(coarse_);
    const bool is_for_graph = destination == Destination::callers_graph;
    if (is_for_graph && (team_->roster().ranks() > 1 || !is_in_gpu_memory(operands.fine))) return nullptr;
    bool has_changed = true;
    team_->together([&] { has_changed = is_for_graph || !team_->is_shared() || written_for_ != contents(); });
    is_current_ = team_->is_shared() && !team_->any_rank(has_changed);
    if (is_current_) return [] {};
    written_for_.reset();
    const auto arrays = std::make_shared<ProductArrays>();
    const Scalar *a = nullptr, *p = nullptr;
    team_->together([&] {
      const AijRows fine = AijRows::of(operands.fine), interpolation = AijRows::of(operands.interpolation);
      follow_patterns(fine, interpolation, AijRows::of(coarse_));
      a = symbolic_->a.values(fine, arrays->joined_a);
      p = symbolic_->p.values(interpolation, arrays->joined_p);
      arrays->product = symbolic_->product->make_arrays(device());
    });
    arrays->fine = Owned<Mat>::share(operands.fine);
    arrays->interpolation = Owned<Mat>::share(operands.interpolation);
    arrays_ = arrays;
    // In a graph, nobody is there to have PETSc catch up, so the update writes to the coarse matrix itself.
    const Update write = is_for_graph ? record_writing(device(), symbolic_->product->pattern().local,
                                                       arrays->product.result.data(), coarse_)
                                      : nullptr;
    return [team = team_, symbolic = symbolic_, arrays, a, p, write] {
      team->together([&] { team->among_owners([&] { symbolic->product->write_values(a, p, arrays->product); }); });
      if (write) write();
    };
  }

  void catch_up() override {
    if (is_current_) return;
    team_->together([&] {
      symbolic_->writer.write(arrays_.lock()->product.result, AijRows::of(coarse_));
      if (team_->is_shared()) written_for_ = contents();
    });
  }

 private:
  // A team knows this at no cost, since it checksums all that it hands over.
  std::uint64_t contents() const {
    const Operands operands(coarse_);
    Hash hash;
    for (Mat A : {operands.fine, operands.interpolation, coarse_})
      hash.add(structure_of(team_, AijRows::of(A))).add(version_of_values(team_, AijRows::of(A)));
    return hash.value();
  }

  void follow_patterns(const AijRows &fine, const AijRows &interpolation, const AijRows &coarse) {
    Hash patterns;
    for (const AijRows *rows : {&fine, &interpolation, &coarse}) patterns.add(structure_of(team_, *rows));
    if (!team_->any_rank(!symbolic_ || patterns.value() != structure_)) return;
    symbolic_.reset();
    symbolic_ = std::make_shared<SymbolicProduct>(team_, fine, interpolation, coarse);
    structure_ = patterns.value();
  }

  TeamPtr team_;
  Mat coarse_;
  std::uint64_t structure_ = 0;
  std::shared_ptr<SymbolicProduct> symbolic_;
  std::weak_ptr<ProductArrays> arrays_;
  std::optional<std::uint64_t> written_for_;
  bool is_current_ = false;  // The operands have been assembled again with the same values.
};

// All ranks decide alike, so the entries are guessed from the rows.
bool is_worth_multiplying_on_device(Mat fine) {
  constexpr double entries_a_row = 15;
  PetscLayout layout = row_layout(fine);
  return is_galerkin_product_faster_on_device(
      layout->size == 1 ? entries_of(fine) : entries_a_row * static_cast<double>(layout->N) / layout->size);
}

// Says whether the product has gone into the caller's graph, with `fine` as its operand.
bool offer_galerkin_product(const Reading &reading, Mat fine, Mat coarse, bool is_for_graph) {
  if (!is_plain_aij(coarse) || !functions_of(coarse).productnumeric ||
      ranks_of(comm_of(coarse)) != ranks_of(reading.comm()))
    return false;
  const Operands operands(coarse);
  if (!operands.are_plain_aij) return false;
  if (reading.options().is_automatic && !makes_cuda_vectors(coarse) && !was_made_on_device(coarse) &&
      !is_worth_multiplying_on_device(operands.fine))
    return false;
  auto &set_up = attached<std::shared_ptr<GalerkinSetUp>>(coarse, "shellgraph galerkin product");
  if (!set_up || set_up->team() != reading.team()) set_up = std::make_shared<GalerkinSetUp>(reading.team(), coarse);
  return offer_set_up(reading, coarse, set_up, is_for_graph) && operands.fine == fine;
}

// What PETSc's own set-up would do that no update does. Null if there is nothing.
const char *obstacle_in_callers_graph(PC pc, const MultigridStructure &mg) {
  const bool is_gamg = has_type(pc, {PCGAMG});
  if (is_gamg && !gamg_settings_of(pc).reuses_interpolation)
    return "it coarsens anew; use -pc_gamg_reuse_interpolation";
  for (const MultigridStructure::Level &level : mg.levels) {
    for (KSP smoother : {level.down, level.up}) {
      if (estimates_eigenvalues(smoother) ||
          (is_gamg && has_type(smoother, {KSPCHEBYSHEV}) && gamg_settings_of(pc).estimates_again))
        return "Chebyshev's estimates need the host; give it bounds, or use -pc_gamg_recompute_esteig false with "
               "Jacobi";
      if (matrix_of(pc_of(smoother)) != matrix_on(level)) return "a level has two matrices";
    }
  }
  return nullptr;
}

}  // namespace

Mat matrix_on(const MultigridStructure::Level &level) { return preconditioning_matrix_of(pc_of(level.down)); }

void offer_multigrid_set_up(const Reading &reading, PC pc, const MultigridStructure &mg) {
  constexpr const char *only_on_one_gpu = "only Galerkin products of aijcusparse on one rank are renewed";
  const bool is_for_graph = renews(reading, pc) && !reading.updates->is_inside_reused;
  const char *obstacle = is_for_graph ? obstacle_in_callers_graph(pc, mg) : nullptr;
  const OwnMultigrid *own = own_multigrid_of(pc);
  if (own && is_for_graph && !obstacle && !own->renew_in_callers_graph(reading)) obstacle = only_on_one_gpu;
  // Otherwise the coarse matrices are the application's own.
  const bool makes_levels =
      is_for_graph && !own && (get(PCMGGetGalerkin, pc) != PC_MG_GALERKIN_NONE || get(PCGetDM, pc));
  for (std::size_t k = mg.levels.size(); k-- > 0;) {
    for (KSP smoother : {mg.levels[k].down, mg.levels[k].up}) offer_to_estimate(smoother, reading.options());
    if (k == 0) break;
    const bool is_renewed = offer_galerkin_product(reading, matrix_on(mg.levels[k]), matrix_on(mg.levels[k - 1]),
                                                   makes_levels && !obstacle);
    if (makes_levels && !is_renewed && !obstacle) obstacle = only_on_one_gpu;
  }
  if (!is_for_graph) return;
  if (obstacle) reading.updates->keep(preconditioning_matrix_of(pc), describe(pc) + ": " + obstacle);
  reading.updates->note_renewed(pc);
}

}  // namespace shellgraph
