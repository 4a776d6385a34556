#include "direct/cudss.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <iterator>
#include <type_traits>

#include "comm/nccl/library.hpp"
#include "direct/sparse_factors.hpp"

namespace shellgraph {
namespace {

// Besides the usual places, it looks where pip puts NVIDIA's libraries, as seen from ours in shellgraph/native/lib.
void *open_cudss() {
  Dl_info own{};
  dladdr(reinterpret_cast<const void *>(open_cudss), &own);
  const std::filesystem::path beside = std::filesystem::path(own.dli_fname ? own.dli_fname : "").parent_path();
  const std::filesystem::path from_pip = beside / "../../../nvidia";
  for (const char *name : {"libcudss.so.1", "libcudss.so.0"}) {
    for (const std::filesystem::path &folder :
         {std::filesystem::path(), beside, from_pip / "cu13/lib", from_pip / "cu12/lib"}) {
      if (void *library = dlopen((folder / name).c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  return nullptr;
}

Cudss load_cudss() {
  Cudss cudss{};
  void *library = open_cudss();
  if (!library) {
    cudss.problem = "cuDSS or a library that it needs was not found";
    return cudss;
  }
  const auto look_up = [&](auto &function, const char *name) {
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, name));
    if (!function) cudss.problem = std::string("this cuDSS lacks ") + name;
  };
  Cudss::Status (*get_property)(int property, int *value) = nullptr;
  look_up(get_property, "cudssGetProperty");
  look_up(cudss.create, "cudssCreate");
  look_up(cudss.destroy, "cudssDestroy");
  look_up(cudss.set_stream, "cudssSetStream");
  look_up(cudss.create_config, "cudssConfigCreate");
  look_up(cudss.destroy_config, "cudssConfigDestroy");
  look_up(cudss.set_config, "cudssConfigSet");
  look_up(cudss.create_data, "cudssDataCreate");
  look_up(cudss.destroy_data, "cudssDataDestroy");
  look_up(cudss.set_data, "cudssDataSet");
  look_up(cudss.get_data, "cudssDataGet");
  look_up(cudss.create_dense, "cudssMatrixCreateDn");
  look_up(cudss.create_csr, "cudssMatrixCreateCsr");
  look_up(cudss.destroy_matrix, "cudssMatrixDestroy");
  look_up(cudss.execute, "cudssExecute");
  if (!cudss.problem.empty()) return cudss;

  int numbers[3] = {};
  for (int k = 0; k < 3; ++k) get_property(k, &numbers[k]);
  cudss.version = std::to_string(numbers[0]) + "." + std::to_string(numbers[1]) + "." + std::to_string(numbers[2]);
  const bool is_first_major = numbers[0] == 1;
  if (!is_first_major && cudss.version != "0.7.1")
    cudss.problem = "cuDSS is at " + cudss.version + ", not 0.7.1 or 1.x";
  cudss.major_version = numbers[0];
  cudss.tree_levels = is_first_major ? 17 : 18;
  cudss.memory_estimates = is_first_major ? 13 : 12;
  cudss.user_tree = is_first_major ? 21 : 20;
  return cudss;
}

}  // namespace

const Cudss &Cudss::get() {
  static const Cudss cudss = load_cudss();
  return cudss;
}

void Cudss::start() const {
  const QuietArithmetic quiet;
  if (Object handle = nullptr; create(&handle) == 0) destroy(handle);
}

void Cudss::check(Status status, const char *call) {
  const char *const meanings[] = {"success",       "not initialized",  "out of memory", "invalid value",
                                  "not supported", "execution failed", "internal error"};
  if (status == 0) return;
  const bool is_known = status > 0 && status < static_cast<int>(std::size(meanings));
  throw Unsolvable{std::string("cuDSS failed in ") + call + " (" +
                   (is_known ? meanings[status] : std::to_string(status)) + ")"};
}

Cudss::Status Cudss::create_square_csr(Object *matrix, Index rows, Index entries, const Index *starts,
                                       const Index *columns, const Scalar *values, MatrixType type,
                                       MatrixView view) const {
  const auto call = [&](auto... index_types) {
    using Function = Status(Object *, std::int64_t, std::int64_t, std::int64_t, const void *, const void *,
                            const void *, const void *, decltype(index_types)..., int, int, int, int);
    constexpr int first_index = 0;
    return reinterpret_cast<Function *>(create_csr)(matrix, rows, rows, entries, starts, nullptr, columns, values,
                                                    index_types..., scalar_type, type, view, first_index);
  };
  return major_version > 0 ? call(index_type, index_type) : call(index_type);
}

}  // namespace shellgraph
