#include "petsc/shell/row_kernel.hpp"

#include <cctype>
#include <map>

#include "petsc/internals/matrix.hpp"
#include "petsc/shell/cuda/types_text.hpp"
#include "petsc/shell/shell.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/devices.hpp"
#include "runtime/cuda/source_kernels.hpp"

namespace shellgraph {
namespace {

constexpr std::size_t most_vectors = 16;
constexpr int threads = 256;

// An access out of bounds is reported in a single word, so that reports from several threads cannot mix. The word is
// 256 times the index, plus the array's number counted from 1.
using BadAccess = long long;

// The text below declares the same struct.
struct Arguments {
  const Scalar *arrays[most_vectors + 1];  // x comes first.
  long long sizes[most_vectors + 1];
  const Scalar *parameters;
  BadAccess *bad_access;
  Scalar *result;
  long long rows, first_row, first_column, columns, stride;
};

constexpr const char *prelude = R"(
struct Arguments_ {
  const PetscScalar *arrays[ARRAYS_];
  long long sizes[ARRAYS_];
  const PetscScalar *parameters;
  long long *bad_access;
  PetscScalar *result;
  long long rows, first_row, first_column, columns, stride;
};
__device__ bool is_inside_(const Arguments_ &a, int array, long long k) {
  if (!CHECKS_ || (k >= 0 && k < a.sizes[array])) return true;
  *a.bad_access = 256 * k + array + 1;
  return false;
}
template <int array> struct Array_ {
  const Arguments_ &a;
  __device__ PetscScalar operator[](long long k) const { return is_inside_(a, array, k) ? load_(a.arrays[array] + k) : 0; }
};
struct Unit_ {
  const Arguments_ &a;
  long long one;
  __device__ PetscScalar operator[](long long k) const { return is_inside_(a, 0, k) && k == one ? 1 : 0; }
};
template <class X_> __device__ PetscScalar row_(const Arguments_ &a_, const PetscInt i, const X_ x) {
  [[maybe_unused]] const PetscInt m = a_.rows, n = a_.sizes[0], first_row = a_.first_row;
)";

constexpr const char *kernels = R"(
}
#line 1 "shellgraph"
extern "C" __global__ void multiply(const __grid_constant__ Arguments_ a) {
  const long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (i < a.rows) a.result[i] = row_(a, i, Array_<0>{a});
}
extern "C" __global__ void fill(const __grid_constant__ Arguments_ a) {
  const long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= a.rows) return;
  for (long long j = blockIdx.y; j < a.columns; j += gridDim.y) a.result[j * a.stride + i] = row_(a, i, Unit_{a, j - a.first_column});
}
)";

struct RowKernel {
  static constexpr const char *key = "shellgraph row kernel";

  std::map<std::string, Owned<Vec>> vectors;
  std::map<std::string, Scalar> parameters;
  std::shared_ptr<const SourceKernels> compiled;
  bool checks_bounds = false;
  Buffer<Scalar> parameters_on_device;
  Buffer<BadAccess> bad_access;

  std::string text_around(const char *source) const {
    std::string text = petsc_types_text() + "#define ARRAYS_ " + std::to_string(most_vectors + 1) +
                       "\n#define CHECKS_ " + (checks_bounds ? "true" : "false") + prelude;
    int k = 0;
    for (const auto &named : vectors)
      text += "[[maybe_unused]] const Array_<" + std::to_string(++k) + "> " + named.first + "{a_};\n";
    k = 0;
    for (const auto &named : parameters) {
      text += "[[maybe_unused]] const PetscScalar " + named.first + " = load_(a_.parameters + " + std::to_string(k++) +
              ");\n";
    }
    return text + "#line 1 \"kernel\"\n" + source + kernels;
  }

  // In the order of the shell's stream, so that products which are queued keep their values.
  void upload_parameters(Mat A) {
    StreamView stream = shell_of(A).stream.view();
    if (!compiled || !stream) return;
    require(!is_capturing(stream), Error::Kind::state, "A kernel and its parameters cannot be set inside a capture");
    const DevicePtr device = device_for(Backend::graph);
    if (!bad_access.data()) bad_access = Buffer<BadAccess>(device, 1, Memory::mapped);
    if (parameters_on_device.size() != parameters.size())
      parameters_on_device = Buffer<Scalar>(device, parameters.size());
    std::vector<Scalar> values;
    for (const auto &named : parameters) values.push_back(named.second);
    Event().order(stream, device->stream());
    parameters_on_device.upload(values.data());
  }

  void launch(Mat A, const char *name, const Scalar *x, Scalar *result, std::size_t stride, int column_blocks) const {
    StreamView stream = shell_of(A).stream.view();
    Arguments arguments{{x},
                        {column_layout(A)->n},
                        parameters_on_device.data(),
                        bad_access.data(),
                        result,
                        row_layout(A)->n,
                        row_layout(A)->rstart,
                        column_layout(A)->rstart,
                        column_layout(A)->N,
                        static_cast<long long>(stride)};
    int k = 0;
    for (const auto &named : vectors) {
      arguments.arrays[++k] = array_to_read(*device_for(Backend::graph), named.second);
      arguments.sizes[k] = local_size(named.second);
    }
    void *pointers[] = {&arguments};
    if (row_layout(A)->n > 0)
      compiled->launch(name, dim3(divide_up<PetscInt>(row_layout(A)->n, threads), column_blocks), threads, pointers,
                       stream);
    if (!checks_bounds || is_capturing(stream)) return;
    synchronize(stream);
    const BadAccess bad = std::exchange(*bad_access.data(), {});
    if (bad == 0) return;
    const auto which = (bad & 255) - 1;
    const std::string array = which == 0 ? "x" : std::next(vectors.begin(), which - 1)->first;
    throw Error(Error::Kind::argument, "The kernel read " + array + "[" + std::to_string((bad - which - 1) / 256) +
                                           "], and " + array + " has " + std::to_string(arguments.sizes[which]) +
                                           " entries on this rank");
  }
};

PetscErrorCode multiply(Mat A, Vec x, Vec y) {
  return SG_BOUNDARY([&] {
    require(gpu_available(), Error::Kind::unsupported, "A kernel from source text needs a GPU");
    const DevicePtr device = device_for(Backend::graph);
    attached<RowKernel>(A).launch(A, "multiply", array_to_read(*device, x), array_to_write(*device, y, false), 0, 1);
  });
}

template <class Names>
void require_settable(const RowKernel &kernel, const Names &names, const std::string &name) {
  if (names.count(name) > 0) return;
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const bool is_taken = name == "x" || name == "i" || name == "m" || name == "n" || name == "first_row" ||
                        kernel.vectors.count(name) + kernel.parameters.count(name) > 0;
  if (name.empty() || std::isalpha(name[0]) == 0 || name.back() == '_' ||
      !std::all_of(name.begin(), name.end(), is_letter) || is_taken) {
    throw Error(Error::Kind::argument,
                "\"" + name + "\" is taken, or is not a C identifier that starts with a letter and does not end in _");
  }
  if (kernel.compiled)
    throw Error(Error::Kind::state,
                "The kernel has no argument \"" + name + "\"; name each before MatShellGraphSetKernel()");
}

void copy_kernel(Mat from, Mat to) {
  const auto *source = find<RowKernel>(from);
  if (!source) return;
  auto &kernel = attached<RowKernel>(to);
  shell_of(to).copy_kernel = copy_kernel;
  kernel.vectors.clear();
  for (const auto &named : source->vectors) kernel.vectors[named.first] = Owned<Vec>::share(named.second);
  kernel.parameters = source->parameters;
  kernel.compiled = source->compiled;
  kernel.checks_bounds = source->checks_bounds;
  kernel.upload_parameters(to);
}

RowKernel &kernel_of(Mat A) {
  shell_of(A).copy_kernel = copy_kernel;
  return attached<RowKernel>(A);
}

}  // namespace

void set_kernel(Mat A, const char *source) {
  select_gpu();
  auto &kernel = kernel_of(A);
  const bool checked_before =
      std::exchange(kernel.checks_bounds, bool_option(object(A), "-shellgraph_check_bounds").value_or(false));
  try {
    auto compiled = std::make_shared<const SourceKernels>(kernel.text_around(source),
                                                          std::initializer_list<const char *>{"multiply", "fill"});
    // A graph may still hold the previous kernel, so every kernel stays loaded for as long as the matrix lives.
    attached<std::vector<std::shared_ptr<const SourceKernels>>>(A, "shellgraph loaded kernels").push_back(compiled);
    kernel.compiled = std::move(compiled);
  } catch (const Error &) {
    kernel.checks_bounds = checked_before;
    throw;
  }
  kernel.upload_parameters(A);
  set_shell_multiply(A, multiply);
}

void set_kernel_vec(Mat A, const char *name, Vec v) {
  auto &kernel = kernel_of(A);
  require_settable(kernel, kernel.vectors, name);
  require(is_cuda(v) || !gpu_available(), Error::Kind::argument, "A kernel's vector must be a CUDA vector");
  require(kernel.vectors.count(name) > 0 || kernel.vectors.size() < most_vectors, Error::Kind::unsupported,
          "A kernel has at most 16 vectors");
  kernel.vectors[name] = Owned<Vec>::share(v);
  increase_state(object(A));
}

void set_kernel_parameter(Mat A, const char *name, PetscScalar value) {
  auto &kernel = kernel_of(A);
  require_settable(kernel, kernel.parameters, name);
  kernel.parameters[name] = scalar_of(value);
  kernel.upload_parameters(A);
  increase_state(object(A));
}

bool fill_from_kernel(Mat A, Scalar *entries, std::size_t stride) {
  const auto *kernel = find<RowKernel>(A);
  if (!kernel || !is_captured_shell(A) || !has_shell_multiply(A, multiply) || !scalings_of(A).is_trivial())
    return false;
  StreamView stream = shell_of(A).stream.view();
  const Routing routing(stream);
  kernel->launch(A, "fill", nullptr, entries, stride,
                 static_cast<int>(std::clamp<PetscInt>(column_layout(A)->N / 16, 1, 65535)));
  if (!is_capturing(stream)) synchronize(stream);
  return true;
}

}  // namespace shellgraph
