#include "comm/nccl/library.hpp"

#include <dlfcn.h>

#include <string>

#include "runtime/error.hpp"

namespace shellgraph {
namespace {

Nccl load_nccl() {
  void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    throw Error(Error::Kind::unsupported,
                std::string("NCCL was not found; add its folder to LD_LIBRARY_PATH (") + dlerror() + ")");
  }
  const auto look_up = [&](auto &function, const char *name) {
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, name));
    if (!function) throw Error(Error::Kind::unsupported, std::string("This NCCL is too old: it lacks ") + name);
  };
  Nccl nccl{};
  look_up(nccl.get_identity, "ncclGetUniqueId");
  look_up(nccl.join, "ncclCommInitRank");
  look_up(nccl.abort, "ncclCommAbort");
  look_up(nccl.start_group, "ncclGroupStart");
  look_up(nccl.end_group, "ncclGroupEnd");
  look_up(nccl.send, "ncclSend");
  look_up(nccl.receive, "ncclRecv");
  look_up(nccl.reduce, "ncclAllReduce");
  look_up(nccl.name_of, "ncclGetErrorString");
  look_up(nccl.last_message, "ncclGetLastError");
  return nccl;
}

}  // namespace

const Nccl &Nccl::get() {
  static const Nccl nccl = load_nccl();
  return nccl;
}

void Nccl::check(Status status, const char *call) const {
  if (status == 0) return;
  throw Error(Error::Kind::gpu, std::string("NCCL ") + call + ": " + name_of(status) + "; " + last_message(nullptr));
}

}  // namespace shellgraph
