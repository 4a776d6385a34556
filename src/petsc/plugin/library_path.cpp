#include "petsc/plugin/library_path.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

namespace shellgraph {
namespace {

Dl_info library_holding(const void *code) {
  Dl_info library{};
  dladdr(code, &library);
  return library;
}

Dl_info own_library() { return library_holding(reinterpret_cast<const void *>(own_library)); }

// PETSc's symbols are global in a program that links it, but not in Python.
bool is_petsc_global() { return dlsym(dlopen(nullptr, RTLD_LAZY), "PetscInitialize") != nullptr; }

}  // namespace

const std::string &library_path() {
  static const std::string path = [] {
    const char *name = own_library().dli_fname;
    std::error_code ignored;
    return name ? std::filesystem::absolute(name, ignored).string() : "";
  }();
  return path;
}

const std::string &path_for_options() {
  static const std::string path = [] {
    std::filesystem::path file = library_path();
    if (!file.empty() && !is_petsc_global()) file.replace_filename("libshellgraph_loader.so");
    if (file.string().find_first_of(" \t\n,\"'$") == std::string::npos) return file.string();
    // PETSc splits or expands such a path, so the directory is named through a descriptor, which stays open.
    const int directory = open(file.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return std::string();
    return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(directory) + "/" + file.filename().string();
  }();
  return path;
}

Initializer initializer_of_linked_copy() {
  void *found = dlsym(RTLD_DEFAULT, "PetscDLLibraryRegister_shellgraph");
  const bool is_elsewhere = found && library_holding(found).dli_fbase != own_library().dli_fbase;
  return is_elsewhere ? reinterpret_cast<Initializer>(found) : nullptr;
}

}  // namespace shellgraph
