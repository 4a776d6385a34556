// A hierarchy on the device, and its place in a PCMG or in a type that is built on one.
#pragma once

#include "petsc/reading/reading.hpp"
#include "preconditioners/algebraic/hierarchy.hpp"

namespace shellgraph {

// What aggregation and classical multigrid do differently in PETSc's objects. It is made for one set-up of one PC.
class MultigridKind {
 public:
  virtual ~MultigridKind() = default;

  // Collective on all ranks.
  virtual std::unique_ptr<Coarsener> coarsener(const Team &team) const = 0;
  virtual void choose_smoother(KSP smoother) const = 0;
  // Once all levels have their solvers.
  virtual void choose_cycle() const = 0;
  virtual void prepare_smoother(KSP smoother, const TeamPtr &team, const Smoothing &smoothing,
                                bool is_finest) const = 0;

  LevelLimits limits;
  bool keeps_interpolation = true, estimates_again = true;
  bool needs_coarse_level = false;
};

// Collective. Builds the PC's levels or gives them new values, and sets it up. If it cannot, it gives the cause.
std::string set_up_levels(PC pc, const MultigridKind &kind, const Options &options);
// For a PC whose next set-up is another's. Says whether it had levels of the plugin's.
bool forget_levels(PC pc);

// Tells the user, once, that the PC that the program has asked for takes over.
void report_hand_back(PC pc, const std::string &cause);

// Has the getters of interpolations and coarse matrices give AIJ matrices.
void hand_out_levels_as_aij(PC pc);

}  // namespace shellgraph
