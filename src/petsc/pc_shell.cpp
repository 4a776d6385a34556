#include "petsc/pc_shell.hpp"

#include <petsc/private/pcimpl.h>

#include "petsc/devices.hpp"
#include "petsc/pc_setup.hpp"

namespace shellgraph {
namespace {

struct PcShell {
  static constexpr const char *key = "shellgraph shell";

  CallbackStream stream;
  _PCOps stock{};
  UserCallback apply, transpose;
};

template <auto operation>
PetscErrorCode routed(PC pc, Vec x, Vec y) {
  return SG_BOUNDARY([&] {
    auto &shell = attached<PcShell>(pc);
    const Routing routing(shell.stream.view());
    SG_PETSC((shell.stock.*operation)(pc, x, y));
  });
}

}  // namespace

void enable_pc_shell(PC pc) {
  require(has_type(pc, {PCSHELL}), Error::Kind::argument, "Only a PCSHELL can opt in to capture");
  allow_plain_mpi();
  auto &shell = attached<PcShell>(pc);
  hook(pc->ops->apply, shell.stock.apply, routed<&_PCOps::apply>);
  if (pc->ops->applytranspose)
    hook(pc->ops->applytranspose, shell.stock.applytranspose, routed<&_PCOps::applytranspose>);
}

CallbackStream &stream_of(PC pc) {
  auto *shell = find<PcShell>(pc);
  require(shell != nullptr, Error::Kind::state, "Call PCShellGraphEnable() first");
  return shell->stream;
}

OperatorPtr record_pc_shell(Reading &reading, PC pc, bool transposed) {
  if (pc->ops->apply != routed<&_PCOps::apply>)
    throw NotRecordable{describe(pc) + ": it has not opted in; call PCShellGraphEnable()"};
  enable_pc_shell(pc);
  auto &shell = attached<PcShell>(pc);
  require(!transposed || pc->ops->applytranspose, Error::Kind::state,
          "The PCSHELL has no transpose; call PCShellSetApplyTranspose()");
  const auto call = [pc, &shell, transposed](Vec x, Vec y) {
    return (transposed ? shell.stock.applytranspose : shell.stock.apply)(pc, x, y);
  };
  StreamView stream = shell.stream.view();
  const CallbackSource source{
      describe(pc), call, pc->pmat, false, nullptr, stream, Hash().add(setup_count(pc)).add(stream).value(), false};
  return (transposed ? shell.transpose : shell.apply).record(reading, source);
}

}  // namespace shellgraph
