// Smoothed aggregation with the settings of a PCGAMG.
#pragma once

#include "petsc/internals/gamg.hpp"
#include "petsc/multigrid/device_levels.hpp"

namespace shellgraph {

class AggregationKind final : public MultigridKind {
 public:
  AggregationKind(PC pc, GamgSettings settings);

  std::unique_ptr<Coarsener> coarsener(const Team &team) const override;
  void choose_smoother(KSP smoother) const override;
  void choose_cycle() const override { set_multigrid_from_options(pc_); }
  void prepare_smoother(KSP smoother, const TeamPtr &team, const Smoothing &smoothing, bool is_finest) const override;

 private:
  PC pc_;
  GamgSettings gamg_;
};

}  // namespace shellgraph
