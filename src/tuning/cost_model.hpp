// The modelled times of a solve, in PETSc and recorded. Sizes are global, and no type of solver is known here.
#pragma once

#include "tuning/rates.hpp"

namespace shellgraph {

// What the ranks of a communicator solve on.
struct Machine {
  Rates rates;
  int ranks = 1;
  int nodes = 1;
  int gpus = 1;                   // The ranks that run a recorded solve, each on a GPU or a part of one.
  bool ranks_take_turns = false;  // Some of those share a GPU without MPS.
  int crowd = 1;  // How many such communicators may be solving on the same nodes and GPUs, as in an ensemble.
};

struct Problem {
  double rows = 0;
  double entries = 0;  // Of the matrix.
  bool stock_uses_gpu = false;
};

// One application of the matrix and the preconditioner, with the method's own work.
struct Iteration {
  // What is assumed until the solver has been recorded.
  static Iteration typical_of(const Problem &problem);

  double entries = 0;  // Without those of host steps, which take the same time either way.
  double objects = 0;  // In the solver's tree.
  double host_steps = 0;
  double sweep_seconds = 0;  // Of the slowest triangular sweep on the device.
};

double stock_seconds(const Machine &machine, const Problem &problem, const Iteration &iteration);
double recorded_seconds(const Machine &machine, const Problem &problem, const Iteration &iteration);
// What a recorded solve takes beyond its iterations.
double overhead_seconds(const Machine &machine, const Problem &problem);
// What it takes to get a program for new objects, by recording it or from the cache.
double price_of_program(const Machine &machine, const Problem &problem, bool is_cached);

// Below the floor, no solver would gain enough to be worth starting CUDA for.
bool is_above_floor(const Machine &machine, const Problem &problem);

// Where a part of a recorded solve or of its set-up is faster, if its operands are on the host. These sizes are those
// of one rank, and `depth` counts a triangle's levels.
bool are_factors_applied_faster_on_host(double entries, double rows, double depth);
bool is_factored_faster_on_device(double entries, double rows, double depth, double longest_row);
bool is_team_factored_faster_on_device(double entries, double entries_of_team, double rows, double depth,
                                       double longest_row);
// For Krylov solves on a team's blocks, which the device takes one after the other, and the cores side by side.
bool are_blocks_iterated_faster_on_host(double blocks, double entries_of_rank);
bool is_galerkin_product_faster_on_device(double fine_entries);
// For one whose pattern must be found too, and handed to PETSc.
bool is_first_product_faster_on_device(double left_entries);

}  // namespace shellgraph
