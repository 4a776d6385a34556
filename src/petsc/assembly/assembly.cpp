#include "petsc/assembly/assembly.hpp"

#include <numeric>
#include <sstream>

#include "petsc/assembly/prober.hpp"
#include "petsc/base/report.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/shell/row_kernel.hpp"
#include "petsc/streams/dense_arrays.hpp"
#include "petsc/streams/devices.hpp"
#include "runtime/cuda.hpp"

namespace shellgraph {
namespace {

struct Origin {
  static constexpr const char *key = "shellgraph origin";
  bool transposed = false;
};

bool is_dense(Mat D) { return contains(type_of(D), "dense"); }

// A result that is not in the device's memory is computed one panel of columns at a time.
class Panel {
 public:
  Panel(const Prober &prober, Mat result) : device_(prober.device()), rows_(row_layout(result)->n) {
    const PetscInt most_rows = std::max<PetscInt>(largest_local_size(row_layout(result)), 1);
    width = std::clamp<PetscInt>((PetscInt{1} << 18) / most_rows, 4, 256);
    together(prober.comm(), [&] { values = Buffer<Scalar>(device_, rows_ * width); });
  }

  std::vector<Scalar> download() const {
    log_download(*device_, values.size());
    return values.download();
  }

  PetscInt width;
  Buffer<Scalar> values;

 private:
  DevicePtr device_;
  std::size_t rows_;
};

// `prepare` completes the probes for some columns, and `take` gets each column of the result.
template <class Prepare, class Take>
void fill_by_panels(Prober &prober, Mat result, const Prepare &prepare, const Take &take) {
  require(!prober.callers_capture(), Error::Kind::state, "Inside the caller's capture the result must be MATDENSECUDA");
  const Panel panel(prober, result);
  for (PetscInt first = 0; first < column_layout(result)->N; first += panel.width) {
    Probes probes;
    probes.first = first;
    probes.count = std::min(panel.width, column_layout(result)->N - first);
    probes.results = panel.values.data();
    probes.result_stride = row_layout(result)->n;
    prepare(probes);
    prober.run(probes);
    std::vector<Scalar> values = panel.download();
    for (PetscInt k = 0; k < probes.count; ++k) take(first + k, theirs(values.data()) + k * probes.result_stride);
  }
}

// `whole` is the operator, if D is to be just its entries.
template <class Prepare>
void fill_dense(Prober &prober, Mat D, const Prepare &prepare, Mat whole = nullptr) {
  const bool on_gpu = !on_any_rank(prober.comm(), !is_dense_on_gpu(*prober.device(), D));
  const std::size_t stride = stride_of(D);
  Scalar *entries = dense_array_to_write(D, on_gpu, false);
  if (on_gpu) {
    Probes probes;
    probes.count = column_layout(D)->N;
    probes.results = entries;
    probes.result_stride = stride;
    prepare(probes);
    bool is_filled = false;
    if (whole) {
      together(prober.comm(), [&] {
        prober.device()->wait();
        is_filled = fill_from_kernel(whole, probes.results, stride);
      });
    }
    if (on_any_rank(prober.comm(), !is_filled)) prober.run(probes);
  } else {
    fill_by_panels(prober, D, prepare, [&](PetscInt j, const PetscScalar *column) {
      std::copy_n(column, row_layout(D)->n, theirs(entries) + j * stride);
    });
  }
  if (StreamView capture = prober.callers_capture()) {
    Mat local = nullptr;
    SG_PETSC(MatDenseGetLocalMatrix(D, &local));
    keep_with_callers_graph(capture, object(prober.matrix()));
    mark_at_each_launch(capture, object(D));
    mark_at_each_launch(capture, object(local));
  }
}

// Like MatComputeOperator(), this stores no zeros in a sparse result.
void fill(Prober &prober, Mat D) {
  const auto unit_vectors = [&](Probes &probes) { probes.first_owned = column_layout(D)->rstart; };
  if (is_dense(D)) {
    fill_dense(prober, D, unit_vectors, prober.transposed() ? nullptr : prober.matrix());
    if (!get(MatAssembled, D)) assemble(D);
    return;
  }
  std::vector<std::vector<PetscInt>> columns(row_layout(D)->n);
  std::vector<std::vector<PetscScalar>> values(row_layout(D)->n);
  fill_by_panels(prober, D, unit_vectors, [&](PetscInt j, const PetscScalar *column) {
    for (PetscInt i = 0; i < row_layout(D)->n; ++i) {
      if (column[i] == PetscScalar(0)) continue;
      columns[i].push_back(j);
      values[i].push_back(column[i]);
    }
  });
  // A preallocated type that is set up without counts collects entries in a hash table.
  SG_PETSC(get(MatAssembled, D) ? MatZeroEntries(D) : MatSetUp(D));
  SG_PETSC(MatSetOption(D, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  SG_PETSC(MatSetOption(D, MAT_NEW_NONZERO_LOCATION_ERR, PETSC_FALSE));
  for (PetscInt i = 0; i < row_layout(D)->n; ++i) {
    const PetscInt row = row_layout(D)->rstart + i;
    SG_PETSC(MatSetValues(D, 1, &row, static_cast<PetscInt>(columns[i].size()), columns[i].data(), values[i].data(),
                          INSERT_VALUES));
  }
  assemble(D);
}

void require_room_on_gpu([[maybe_unused]] PetscInt rows, [[maybe_unused]] PetscInt columns) {
  require(has_device_vectors(), Error::Kind::unsupported,
          "MATDENSECUDA needs a GPU and a PETSc with CUDA; use MATDENSE");
#ifdef SHELLGRAPH_HAVE_CUDA
  const RelaxedCapture relaxed;
  const double needed = static_cast<double>(rows) * static_cast<double>(columns) * sizeof(Scalar);
  if (needed < 0x1p26) return;  // Asking takes longer than a small assembly.
  std::size_t available = 0;
  std::size_t total = 0;
  select_gpu();
  SG_CUDA(cudaMemGetInfo(&available, &total));
  if (needed <= static_cast<double>(available)) return;
  std::ostringstream message;
  message.precision(1);
  message << std::fixed << "The " << rows << " x " << columns << " result needs " << needed / 0x1p30
          << " GiB of device memory, and " << static_cast<double>(available) / 0x1p30
          << " GiB are free; MatShellGraphComputeOperatorColored() assembles a sparse one";
  throw Error(Error::Kind::memory, message.str());
#endif
}

struct Factors {
  Mat left, right;
  MatProductType type;
};

Factors product_of(Mat C) {
  Factors factors{nullptr, nullptr, get(MatProductGetType, C)};
  SG_PETSC(MatProductGetMats(C, &factors.left, &factors.right, nullptr));
  return factors;
}

PetscErrorCode multiply_dense(Mat C) {
  return SG_BOUNDARY([&] {
    const Factors factors = product_of(C);
    Mat B = factors.right;
    Prober prober(factors.left, factors.type == MATPRODUCT_AtB);
    const bool on_gpu = is_dense_on_gpu(*prober.device(), B);
    const std::size_t stride = stride_of(B);
    const Scalar *inputs = dense_array_to_read(B, on_gpu);
    if (prober.callers_capture()) keep_with_callers_graph(prober.callers_capture(), object(B));
    Buffer<Scalar> staged;
    fill_dense(prober, C, [&](Probes &probes) {
      probes.input_stride = stride;
      probes.inputs = inputs + probes.first * stride;
      together(prober.comm(), [&] {
        if (on_gpu || !prober.device()->is_gpu() || row_layout(B)->n == 0 || probes.count == 0) return;
        staged = Buffer<Scalar>(prober.device(), (probes.count - 1) * stride + row_layout(B)->n);
        staged.upload(probes.inputs);
        probes.inputs = staged.data();
      });
    });
    if (!get(MatAssembled, C)) assemble(C);
  });
}

PetscErrorCode size_dense_product(Mat C) {
  return SG_BOUNDARY([&] {
    const Factors factors = product_of(C);
    Mat A = factors.left;
    Mat B = factors.right;
    PetscLayout rows = factors.type == MATPRODUCT_AtB ? column_layout(A) : row_layout(A);
    SG_PETSC(MatSetSizes(C, rows->n, column_layout(B)->n, rows->N, column_layout(B)->N));
    if (!is_dense(C)) SG_PETSC(MatSetType(C, type_of(B).data()));
    SG_PETSC(MatSetUp(C));
    functions_of(C).productnumeric = multiply_dense;
  });
}

PetscErrorCode choose_dense_product(Mat C) {
  return SG_BOUNDARY([&] {
    const Factors factors = product_of(C);
    if (is_dense(factors.right) && (factors.type == MATPRODUCT_AB || factors.type == MATPRODUCT_AtB))
      functions_of(C).productsymbolic = size_dense_product;
  });
}

}  // namespace

Owned<Mat> compute_operator(Mat A, MatType type, bool transposed) {
  if (!type) type = MATDENSE;
  SG_PETSC(MatSetUp(A));
  PetscLayout rows = transposed ? column_layout(A) : row_layout(A);
  PetscLayout columns = transposed ? row_layout(A) : column_layout(A);
  if (contains(type, "densecuda")) together(comm_of(A), [&] { require_room_on_gpu(rows->n, columns->N); });
  Prober prober(A, transposed);
  Owned<Mat> D;
  SG_PETSC(MatCreate(comm_of(A), D.out()));
  SG_PETSC(MatSetSizes(D, rows->n, columns->n, rows->N, columns->N));
  SG_PETSC(MatSetType(D, type));
  if (rows->bs > 1 || columns->bs > 1) SG_PETSC(MatSetBlockSizes(D, rows->bs, columns->bs));
  SG_PETSC(PetscLayoutSetUp(row_layout(D)));
  SG_PETSC(PetscLayoutSetUp(column_layout(D)));
  if (is_dense(D)) SG_PETSC(MatSetUp(D));
  attached<Origin>(D.get()).transposed = transposed;
  fill(prober, D);
  return D;
}

void update_operator(Mat A, Mat result) {
  const auto *origin = find<Origin>(result);
  const bool transposed = origin && origin->transposed;
  together(comm_of(A), [&] {
    require(row_layout(result)->n == (transposed ? column_layout(A) : row_layout(A))->n &&
                column_layout(result)->n == (transposed ? row_layout(A) : column_layout(A))->n,
            Error::Kind::argument, "The result's local sizes differ from the operator's");
  });
  if (update_colored_operator(A, result)) return;
  Prober prober(A, transposed);
  if (is_dense(result)) SG_PETSC(MatSetUp(result));
  fill(prober, result);
}

void offer_dense_products(Mat A) {
  for (const char *dense : {MATSEQDENSE, MATMPIDENSE, MATSEQDENSECUDA, MATMPIDENSECUDA}) {
    compose(A, ("MatProductSetFromOptions_shellgraph_" + std::string(dense) + "_C").c_str(), choose_dense_product);
  }
}

}  // namespace shellgraph
