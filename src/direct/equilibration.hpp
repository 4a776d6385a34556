// Scales a matrix's rows and columns so that the largest entry of each is near 1. Static pivots are judged by their
// size, which means nothing without that. The factors are powers of two, so nothing is rounded.
#pragma once

#include "direct/sparse_factors.hpp"

namespace shellgraph {

// What the device has found wrong with the latest values or their factors.
enum class Flaw { none, not_finite, not_symmetric, inaccurate, singular };

// All are in the device's memory.
struct Equilibrated {
  Scalar *values;
  Real *row_scales, *column_scales;
  Flaw *flaw;
};

// Scales the values in place, and sets all the rest. A symmetric matrix stays symmetric.
void record_equilibration(Program &program, const DirectSystem &system, const Equilibrated &result);

}  // namespace shellgraph
