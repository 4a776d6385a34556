#include "petsc/shell/python_matrix.hpp"

#include "petsc/internals/matrix.hpp"
#include "petsc/shell/read_shell.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

struct PythonMatrix {
  static constexpr const char *key = "shellgraph python matrix";

  CallbackStream stream;
  MatFunctions<Saved> stock{};
  UserCallback multiply, transpose;
};

template <auto operation>
constexpr auto routed_to_own_stream = routed<PythonMatrix, operation, Mat>;

}  // namespace

void enable_python_matrix(Mat A) {
  allow_plain_mpi();
  auto &python = attached<PythonMatrix>(A);
  hook(functions_of(A).mult, python.stock.mult, routed_to_own_stream<&MatFunctions<Saved>::mult>);
  hook(functions_of(A).multtranspose, python.stock.multtranspose,
       routed_to_own_stream<&MatFunctions<Saved>::multtranspose>);
  if (has_device_vectors()) SG_PETSC(MatSetVecType(A, VECCUDA));
}

CallbackStream &stream_of_python_matrix(Mat A) {
  auto *python = find<PythonMatrix>(A);
  require(python != nullptr, Error::Kind::state, "Call MatShellGraphEnableFunction() first");
  return python->stream;
}

OperatorPtr read_python_matrix(Reading &reading, Mat A, bool transposed) {
  auto *python = find<PythonMatrix>(A);
  if (!python) throw NotRecordable{describe(A) + ": it has not opted in; call shellgraph.capture()"};
  StreamView stream = python->stream.view();
  const auto call = [A, python, transposed](Vec x, Vec y) {
    return (transposed ? python->stock.multtranspose : python->stock.mult)(A, x, y);
  };
  const std::uint64_t stamp = Hash().add(state_of(object(A))).add(stream).value();
  return (transposed ? python->transpose : python->multiply)
      .record(reading, {describe(A), call, A, transposed, nullptr, stream, stamp, false});
}

Cost estimate_python_matrix(Mat A) {
  return (find<PythonMatrix>(A) ? estimate_captured_shell : estimate_plain_shell)(A);
}

}  // namespace shellgraph
