#include "petsc/pc/shell.hpp"

#include "petsc/internals/solver.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

struct PcShell {
  static constexpr const char *key = "shellgraph shell";

  CallbackStream stream;
  PcFunctions<Saved> stock{};
  UserCallback apply, transpose;
};

template <auto operation>
constexpr auto routed_apply = routed<PcShell, operation, PC>;

bool has_opted_in(PC pc) { return functions_of(pc).apply == routed_apply<&PcFunctions<Saved>::apply>; }

}  // namespace

void enable_pc_shell(PC pc) {
  require(has_type(pc, {PCSHELL, PCPYTHON}), Error::Kind::argument,
          "Only a PCSHELL or a PCPYTHON can opt in to capture");
  allow_plain_mpi();
  auto &shell = attached<PcShell>(pc);
  hook(functions_of(pc).apply, shell.stock.apply, routed_apply<&PcFunctions<Saved>::apply>);
  if (functions_of(pc).applytranspose)
    hook(functions_of(pc).applytranspose, shell.stock.applytranspose,
         routed_apply<&PcFunctions<Saved>::applytranspose>);
}

CallbackStream &stream_of(PC pc) {
  auto *shell = find<PcShell>(pc);
  require(shell != nullptr, Error::Kind::state, "Call PCShellGraphEnable() first");
  return shell->stream;
}

OperatorPtr read_pc_shell(Reading &reading, PC pc, bool transposed) {
  if (!has_opted_in(pc)) {
    throw NotRecordable{describe(pc) + ": it has not opted in; call " +
                        (has_type(pc, {PCPYTHON}) ? "shellgraph.capture()" : "PCShellGraphEnable()")};
  }
  enable_pc_shell(pc);
  auto &shell = attached<PcShell>(pc);
  require(!transposed || functions_of(pc).applytranspose, Error::Kind::state,
          "The PCSHELL has no transpose; call PCShellSetApplyTranspose()");
  const auto call = [pc, &shell, transposed](Vec x, Vec y) {
    return (transposed ? shell.stock.applytranspose : shell.stock.apply)(pc, x, y);
  };
  StreamView stream = shell.stream.view();
  const CallbackSource source{describe(pc),
                              call,
                              preconditioning_matrix_of(pc),
                              false,
                              nullptr,
                              stream,
                              Hash().add(setup_count(pc)).add(stream).value(),
                              false};
  return (transposed ? shell.transpose : shell.apply).record(reading, source);
}

Cost estimate_pc_shell(PC pc) {
  const auto rows = rows_of(pc);
  return has_opted_in(pc) ? estimate_diagonal(pc) : Cost::host_step(rows);
}

}  // namespace shellgraph
