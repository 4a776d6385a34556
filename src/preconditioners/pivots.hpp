// What a factorization does about a pivot that is too small. The rules are those of PETSc's MatFactorShiftType.
#pragma once

#include "runtime/types.hpp"

namespace shellgraph {

struct PivotRule {
  enum class Shift {
    none,               // Fail.
    in_place,           // Add `amount` to that pivot.
    nonzero,            // Start again with the diagonal shifted by `amount`, and double that each time.
    positive_definite,  // Bisect between no shift and one that makes the matrix diagonally dominant.
  };

  Shift shift = Shift::none;
  Real zero = 0;  // The largest pivot that is too small. For the last two kinds, it is relative to the row's sum.
  Real amount = 0;
  bool may_start_again = true;  // If not, the last two kinds fail instead.

  SG_HD bool is_relative() const { return shift == Shift::nonzero || shift == Shift::positive_definite; }
  // The row's sum is that of the magnitudes of its other entries.
  SG_HD bool rejects(Scalar pivot, Real row_sum) const {
    if (shift == Shift::positive_definite) return real_part(pivot) <= zero * row_sum;
    return magnitude(pivot) <= (shift == Shift::nonzero ? zero * row_sum : zero);
  }
};

// Chooses the diagonal's shift for one attempt after another.
struct ShiftSearch {
  // Says whether to make another attempt. With `refines`, a successful shift is bisected further.
  SG_HD bool goes_on(const PivotRule &rule, bool has_failed, bool refines) {
    constexpr int bisections = 5, most_retries = 200;
    const bool bisects = rule.shift == PivotRule::Shift::positive_definite;
    if (has_failed
            ? !rule.may_start_again || retries == most_retries || !(bisects || rule.shift == PivotRule::Shift::nonzero)
            : !(bisects && refines && fraction > 0 && retries < bisections))
      return false;
    if (bisects) {
      (has_failed ? lowest : highest) = fraction;
      fraction = retries == bisections ? highest : (lowest + highest) / 2;
      shift = fraction * Real(1.1) * larger(dominant_shift, rule.zero);
    } else {
      shift = retries == 0 ? rule.amount : 2 * shift;
    }
    ++retries;
    return true;
  }

  Real shift = 0;
  Real dominant_shift = 0;  // The smallest that makes every row diagonally dominant.
  Real lowest = 0, fraction = 0, highest = 1;
  int retries = 0;
};

}  // namespace shellgraph
