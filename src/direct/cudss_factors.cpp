#include "direct/cudss_factors.hpp"

#ifdef SHELLGRAPH_HAVE_CUDA
#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "comm/nccl/library.hpp"
#include "direct/cudss.hpp"
#include "kernels/comparison.hpp"
#include "runtime/cuda/graph.hpp"
#include "runtime/cuda/snapshot.hpp"
#endif

namespace shellgraph {

#ifdef SHELLGRAPH_HAVE_CUDA

namespace {

class CapturedWork final : public ForeignWork {
 public:
  explicit CapturedWork(Snapshot work) : work_(std::move(work)) {}

  void launch(StreamView stream) override {
    const UniqueGraph graph = empty_graph();
    GraphTail tail(graph.get(), false);
    add_to(tail);
    ExecutableGraph replay;
    replay.assign(graph.get());
    replay.launch(stream);
  }
  void add_to(GraphTail &graph) override { work_.add_to(graph); }
  bool fits_in_loop() const override { return true; }
  std::uint64_t version() const override { return 0; }

  const Snapshot &snapshot() const { return work_; }

 private:
  Snapshot work_;
};

class CudssFactors final : public SparseFactors {
 public:
  CudssFactors(DirectSystem system, const Dissection &dissection, std::size_t most_bytes) : system_(std::move(system)) {
    const QuietArithmetic quiet;
    library = "cuDSS " + cudss_.version;
    create_objects();
    // Matching would tie the analysis to these values, and is slow.
    set_config(Cudss::matching, 0);
    // A matrix that is too small or too dense for a tree is left to cuDSS's own ordering.
    if (dissection.levels > 1) {
      set_config(cudss_.tree_levels, dissection.levels);
      set_data(Cudss::user_permutation, dissection.order);
      set_data(cudss_.user_tree, dissection.block_sizes);
    }
    execute(Cudss::analysis, system_.device->stream(), "the analysis");
    system_.device->wait();
    entries = get_data<std::int64_t>(Cudss::factor_entries);
    require_room(most_bytes);
  }

  ~CudssFactors() override {
    const RelaxedCapture relaxed;
    cudaStreamSynchronize(system_.device->stream());
  }

  void factor() override {
    const QuietArithmetic quiet;
    execute(Cudss::factorization, system_.device->stream(), "the factorization");
    system_.device->wait();
    if (const int info = get_data<int>(Cudss::info); info != 0)
      throw Unsolvable{"cuDSS's factorization broke down with the code " + std::to_string(info)};
    version_ == 0 ? capture_first_solve() : capture_solve_again();
  }

  std::shared_ptr<ForeignWork> replayed_factorization() override {
    const QuietArithmetic quiet;
    std::shared_ptr<CapturedWork> work = solve_ ? captured(Cudss::factorization) : nullptr;
    if (!work) throw Unsolvable{"a graph cannot hold this work of cuDSS's"};
    return work;
  }

  std::shared_ptr<ForeignWork> solve_of_columns(int columns, Scalar *b, Scalar *x) override {
    const std::shared_ptr<void> right_hand_sides = dense_at(b, columns), solutions = dense_at(x, columns);
    return std::make_shared<LaunchedWork>([this, right_hand_sides, solutions](StreamView stream) {
      const QuietArithmetic quiet;
      on_own_stream(stream, [&] { run(Cudss::solve, "a solve", solutions.get(), right_hand_sides.get()); });
      // That may have moved the work arrays, which the graphs of single solves use.
      if (solve_) launch(stream);
      capture_solve_again();
    });
  }

  std::optional<Index> negative_pivots() const override {
    if (system_.kind != (is_complex ? MatrixKind::hermitian : MatrixKind::symmetric)) return std::nullopt;
    const auto [positive, negative] = get_data<std::array<Index, 2>>(Cudss::inertia);
    return positive + negative == system_.rows ? std::optional(negative) : std::nullopt;
  }

  void launch(StreamView stream) override {
    const QuietArithmetic quiet;
    execute(Cudss::solve, stream, "a solve");
  }
  void add_to(GraphTail &graph) override { solve_->add_to(graph); }
  bool fits_in_loop() const override { return solve_ != nullptr; }
  std::uint64_t version() const override { return version_; }

 private:
  using Owner = std::unique_ptr<void, std::function<void(Cudss::Object)>>;

  template <class Create, class Destroy>
  static Owner owned(const Create &create, Destroy destroy) {
    Cudss::Object made = nullptr;
    const Cudss::Status status = create(&made);
    Owner owner(made, destroy);
    Cudss::check(status, "its set-up");
    return owner;
  }

  Owner dense_at(Scalar *values, int columns) const {
    const auto dense = [&](Cudss::Object *made) {
      return cudss_.create_dense(made, system_.rows, columns, system_.rows, values, Cudss::scalar_type, 0);
    };
    return owned(dense, cudss_.destroy_matrix);
  }

  void create_objects() {
    handle_ = owned(cudss_.create, cudss_.destroy);
    Cudss::check(cudss_.set_stream(handle_.get(), stream_.view()), "its set-up");
    config_ = owned(cudss_.create_config, cudss_.destroy_config);
    const auto sparse = [&](Cudss::Object *made) {
      const Cudss::MatrixType type = system_.kind == MatrixKind::general     ? Cudss::general
                                     : system_.kind == MatrixKind::symmetric ? Cudss::symmetric
                                                                             : Cudss::hermitian;
      return cudss_.create_square_csr(made, system_.rows, system_.entries, system_.pattern.starts,
                                      system_.pattern.columns, system_.values, type,
                                      type == Cudss::general ? Cudss::full : Cudss::upper);
    };
    matrix_ = owned(sparse, cudss_.destroy_matrix);
    solution_ = dense_at(system_.solution, 1);
    right_hand_side_ = dense_at(system_.right_hand_side, 1);
    data_ = owned([&](Cudss::Object *made) { return cudss_.create_data(handle_.get(), made); },
                  [this](Cudss::Object data) { cudss_.destroy_data(handle_.get(), data); });
  }

  void set_config(int name, int value) {
    Cudss::check(cudss_.set_config(config_.get(), name, &value, sizeof(value)), "a setting");
  }

  void set_data(int name, const std::vector<Index> &values) {
    Cudss::check(cudss_.set_data(handle_.get(), data_.get(), name, values.data(), values.size() * sizeof(Index)),
                 "taking the ordering");
  }

  template <class T>
  T get_data(int name) const {
    T value{};
    std::size_t written = 0;
    Cudss::check(cudss_.get_data(handle_.get(), data_.get(), name, &value, sizeof(value), &written), "a query");
    return value;
  }

  void run(Cudss::Phase phase, const char *name, Cudss::Object x, Cudss::Object b) {
    const Cudss::Status status = cudss_.execute(handle_.get(), phase, config_.get(), data_.get(), matrix_.get(), x, b);
    if (status != 0) cudaGetLastError();  // The application's next check must not find the error.
    Cudss::check(status, name);
  }

  void on_own_stream(StreamView stream, const std::function<void()> &work) {
    before_.order(stream, stream_.view());
    work();
    after_.order(stream_.view(), stream);
  }

  void execute(Cudss::Phase phase, StreamView stream, const char *name) {
    on_own_stream(stream, [&] { run(phase, name, solution_.get(), right_hand_side_.get()); });
  }

  void require_room(std::size_t most_bytes) {
    constexpr int peak_on_device = 1;
    bytes = get_data<std::array<std::int64_t, 16>>(cudss_.memory_estimates)[peak_on_device];
    std::size_t available = 0, total = 0;
    SG_CUDA(cudaMemGetInfo(&available, &total));
    if (bytes > std::min(most_bytes, available))
      throw Unsolvable{"there is no room on the GPU for its factors of " + std::to_string((bytes >> 20U) + 1) + " MiB"};
  }

  // Null if a loop cannot hold the work.
  std::shared_ptr<CapturedWork> captured(Cudss::Phase phase) {
    try {
      Snapshot work(capture(stream_.view(), [&] { run(phase, "a capture", solution_.get(), right_hand_side_.get()); }));
      if (work.fits_in_loop() && !work.copies_pageable_memory()) return std::make_shared<CapturedWork>(std::move(work));
    } catch (const Unsolvable &) {  // The trial solve will show whether the factors have survived that.
    }
    return nullptr;
  }

  // Work that a library launches on another stream is silently missing from a capture, so the result is compared.
  void capture_first_solve() {
    version_ = 1;
    // Version 0.7 copies from pageable memory in each solve, and version 1.0 fails under capture with LDLᵀ.
    if (cudss_.major_version == 0 || system_.kind != MatrixKind::general) return;
    const DevicePtr &device = system_.device;
    const std::size_t vector_bytes = system_.rows * sizeof(Scalar);
    const Buffer<Scalar> vector = random_vector(device, system_.rows, 1);
    device->start_copy(system_.right_hand_side, vector.data(), vector_bytes, device->stream());
    launch(device->stream());  // The first one may allocate.
    device->copy(vector.data(), system_.solution, vector_bytes);
    std::shared_ptr<CapturedWork> solve = captured(Cudss::solve);
    if (!solve) return;
    synchronize(stream_.view());
    SG_CUDA(cudaMemsetAsync(system_.solution, 0, vector_bytes, device->stream()));
    solve->launch(device->stream());
    const Largest largest = compare_vectors(device, system_.rows, system_.solution, vector.data());
    if (largest.difference < 1e-2 * largest.expected) solve_ = std::move(solve);
  }

  // cuDSS does not promise that a solve keeps its kernels and addresses from one factorization to the next.
  void capture_solve_again() {
    if (!solve_) return;
    std::shared_ptr<CapturedWork> next = captured(Cudss::solve);
    if (!next || next->snapshot().attributes() != solve_->snapshot().attributes())
      throw Unsolvable{"cuDSS's solve no longer fits its graph"};
    if (next->snapshot().parameters() == solve_->snapshot().parameters()) return;
    solve_ = std::move(next);
    ++version_;
  }

  const Cudss &cudss_ = Cudss::get();
  DirectSystem system_;
  // cuDSS goes on using the stream of its analysis, whichever it is given later.
  Stream stream_{Stream::Kind::independent};
  Event before_, after_;
  Owner handle_, config_, matrix_, solution_, right_hand_side_, data_;
  std::shared_ptr<CapturedWork> solve_;
  std::uint64_t version_ = 0;
};

}  // namespace

std::shared_ptr<SparseFactors> make_cudss_factors(const DirectSystem &system, const Dissection &dissection,
                                                  std::size_t most_bytes) {
  return std::make_shared<CudssFactors>(system, dissection, most_bytes);
}

#else

std::shared_ptr<SparseFactors> make_cudss_factors(const DirectSystem & /*system*/, const Dissection & /*dissection*/,
                                                  std::size_t /*most_bytes*/) {
  throw Unsolvable{"the library was built without nvcc"};
}

#endif

}  // namespace shellgraph
