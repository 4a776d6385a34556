// Ruiz's iteration, on the entries' exponents.
#include <limits>

#include "direct/equilibration.hpp"
#include "kernels/atomics.hpp"
#include "kernels/launch.hpp"

namespace shellgraph {
namespace {

constexpr int no_entry = -(1 << 20);
constexpr int largest_shift = std::numeric_limits<Real>::max_exponent - 2;

// Of one row and of the column with the same number.
struct Exponents {
  int row_shift, column_shift;
  int largest_in_row, largest_in_column;  // After the shifts.
};

struct ScalingProgress {
  int sweeps, has_changed;
};

SG_HD int next_shift(int shift, int largest) {
  return largest == no_entry ? shift : larger(smaller(shift - largest / 2, +largest_shift), -largest_shift);
}

}  // namespace

void record_equilibration(Program &program, const DirectSystem &system, const Equilibrated &result) {
  constexpr int most_sweeps = 12;  // Each halves the exponents.
  auto *exponents = program.allocate<Exponents>(system.rows);
  auto *progress = program.allocate<ScalingProgress>();
  const CsrPattern pattern = system.pattern;
  const MatrixKind kind = system.kind;
  Scalar *values = result.values;
  Real *row_scales = result.row_scales, *column_scales = result.column_scales;
  Flaw *flaw = result.flaw;
  const Condition goes_on = program.new_condition();

  once(program, [=] SG_HD() {
    *progress = {};
    *flaw = Flaw::none;
    goes_on.set(true);
  });
  for_each(program, system.rows, [=] SG_HD(Index i) { exponents[i] = {0, 0, no_entry, no_entry}; });
  program.loop(
      goes_on,
      [&] {
        for_each(program, system.rows, [=] SG_HD(Index i) {
          int largest = no_entry;
          for (Index k = pattern.starts[i]; k < pattern.starts[i + 1]; ++k) {
            if (!is_finite(values[k])) *flaw = Flaw::not_finite;
            if (!is_finite(values[k]) || is_zero(values[k])) continue;
            Exponents &column = exponents[pattern.columns[k]];
            const int exponent = std::ilogb(magnitude(values[k])) + exponents[i].row_shift + column.column_shift;
            largest = larger(largest, exponent);
            if (exponent > column.largest_in_column) atomic_max(column.largest_in_column, exponent);
          }
          exponents[i].largest_in_row = largest;
        });
        for_each(program, system.rows, [=] SG_HD(Index i) {
          const Exponents old = exponents[i];
          const int row = next_shift(old.row_shift, old.largest_in_row);
          const int column = kind == MatrixKind::general ? next_shift(old.column_shift, old.largest_in_column) : row;
          if (row != old.row_shift || column != old.column_shift) progress->has_changed = 1;
          exponents[i] = {row, column, no_entry, no_entry};
        });
        once(program, [=] SG_HD() {
          goes_on.set(progress->has_changed != 0 && ++progress->sweeps < most_sweeps);
          progress->has_changed = 0;
        });
      },
      most_sweeps);

  for_each(program, system.rows, [=] SG_HD(Index i) {
    row_scales[i] = std::ldexp(Real(1), exponents[i].row_shift);
    column_scales[i] = std::ldexp(Real(1), exponents[i].column_shift);
  });
  for_each(program, system.rows, [=] SG_HD(Index i) {
    for (Index k = pattern.starts[i]; k < pattern.starts[i + 1]; ++k)
      values[k] = values[k] * row_scales[i] * column_scales[pattern.columns[k]];
  });
  if (kind == MatrixKind::general) return;

  for_each(program, system.rows, [=] SG_HD(Index i) {
    if (*flaw != Flaw::none) return;
    for (Index k = pattern.starts[i]; k < pattern.starts[i + 1]; ++k) {
      const Index place = pattern.place_of(pattern.columns[k], i);
      const Scalar mirrored = place < 0 ? Scalar(0) : values[place];
      const Scalar difference = values[k] - (kind == MatrixKind::hermitian ? conjugate(mirrored) : mirrored);
      if (magnitude(difference) > 1000 * epsilon) *flaw = Flaw::not_symmetric;
    }
  });
}

}  // namespace shellgraph
