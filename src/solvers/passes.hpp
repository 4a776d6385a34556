// An iteration as a list of passes. The same list can be recorded as separate kernels, or as one resident kernel that
// runs the whole loop (resident/loop.hpp).
//
// A resident kernel moves vectors and scalars to shared memory. So a pass captures no address of theirs, and finds them
// in the method's frame. That is a struct which derives from Frame, and has a member `list(mover)` that names them all.
#pragma once

#include "solvers/solve.hpp"

namespace shellgraph {

template <class MethodScalars>
struct Frame {
  using Scalars = MethodScalars;

  Test test;
  Scalars *s;
  Scaling diagonal;  // The preconditioner, if it is diagonal.
};

template <class Scalars>
Frame<Scalars> frame_of(const Solve &solve, Scalars *s) {
  return {solve.test, s, as_scaling(solve.B).value_or(Scaling())};
}

// Whether a vector's values from before the loop are needed in it, and whether its last values are needed afterwards.
enum Flow : int { scratch = 0, flows_in = 1, flows_out = 2, flows_through = 3 };

// `each(frame, i)` for all rows.
template <class Each>
struct RowPass {
  Each each;
};

// `each(frame, i, sums)` for all rows, and then `finish(frame, test, scalars, totals)` on one thread.
template <int N, class Each, class Finish>
struct SumPass {
  Each each;
  Finish finish;
};

// A x, or B A x or A B x by the side.
struct Multiplied {
  bool is_preconditioned;
  const Scalar *x;         // It is read by other rows, so the frame must not list it.
  Scalar *between, *work;  // For the factors that are not fused.
};

// Like SumPass, with `each(frame, i, value, sums)` for the rows of a product.
template <int N, class Each, class Finish>
struct ProductPass {
  Multiplied multiplied;
  Each each;
  Finish finish;
};

// `each(frame, i, value)` for the rows of a product. A pass of inner products must come before anything writes to x.
template <class Each>
struct PlainProductPass {
  Multiplied multiplied;
  Each each;
};

struct InnerProducts {
  VectorSet set;
  const Scalar *x;
  Scalar *products;
};

// `choose(frame)` gives the InnerProducts.
template <class Choose>
struct InnerProductsPass {
  Choose choose;
};

// Any other steps. If they are needed, the loop cannot be resident.
struct OtherSteps {
  bool are_needed;
  Program::Recording record;
};

template <class Each>
RowPass<Each> row_pass(Each each) {
  return {each};
}

template <int N, class Each, class Finish>
SumPass<N, Each, Finish> sum_pass(Each each, Finish finish) {
  return {each, finish};
}

template <int N, class Each, class Finish>
ProductPass<N, Each, Finish> product_pass(Multiplied multiplied, Each each, Finish finish) {
  return {multiplied, each, finish};
}

template <class F, class Code>
struct WithFrame {
  F frame;
  Code code;

  template <class... Arguments>
  SG_HD void operator()(Arguments &&...arguments) const {
    code(frame, static_cast<Arguments &&>(arguments)...);
  }
};

// Gives the code that ends a sum.
template <class F, class Finish>
SG_HD auto on_scalars(const F &frame, const Finish &finish) {
  return typename ScalarSteps<typename F::Scalars>::template Step<WithFrame<F, Finish>>{
      frame.test, frame.s, {frame, finish}};
}

inline Product product(const Solve &solve, const Multiplied &m) {
  return m.is_preconditioned ? solve.preconditioned_operator(m.x, m.between, m.work) : product(solve.A, m.x, m.work);
}

// Each of these records a pass as kernels of its own.
template <class F, class Each>
void record_pass(const Solve &solve, const F &frame, const RowPass<Each> &pass) {
  for_each(solve.record, solve.n, WithFrame<F, Each>{frame, pass.each});
}

template <class F, int N, class Each, class Finish>
void record_pass(const Solve &solve, const F &frame, const SumPass<N, Each, Finish> &pass) {
  reduce<N>(solve.record, solve.n, WithFrame<F, Each>{frame, pass.each}, on_scalars(frame, pass.finish));
}

template <class F, int N, class Each, class Finish>
void record_pass(const Solve &solve, const F &frame, const ProductPass<N, Each, Finish> &pass) {
  reduce_product<N>(solve.record, product(solve, pass.multiplied), WithFrame<F, Each>{frame, pass.each},
                    on_scalars(frame, pass.finish));
}

template <class F, class Each>
void record_pass(const Solve &solve, const F &frame, const PlainProductPass<Each> &pass) {
  for_product(solve.record, product(solve, pass.multiplied), WithFrame<F, Each>{frame, pass.each});
}

template <class F, class Choose>
void record_pass(const Solve &solve, const F &frame, const InnerProductsPass<Choose> &pass) {
  const InnerProducts chosen = pass.choose(frame);
  inner_products(solve.record, chosen.set, chosen.x, chosen.products);
}

template <class F>
void record_pass(const Solve & /*solve*/, const F & /*frame*/, const OtherSteps &steps) {
  if (steps.are_needed) steps.record();
}

// Repeats the passes, as kernels of their own, until the test stops the solve.
template <class F, class... Passes>
void record_loop(const Solve &solve, const F &frame, const Passes &...passes) {
  solve.iterate([&] { (record_pass(solve, frame, passes), ...); });
}

}  // namespace shellgraph
