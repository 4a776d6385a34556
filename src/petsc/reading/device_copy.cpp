#include "petsc/reading/device_copy.hpp"

#include "operators/algebra/stacked_pattern.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/base/quiet_errors.hpp"
#include "petsc/base/report.hpp"
#include "petsc/streams/device_vectors.hpp"

namespace shellgraph {
namespace {

struct CopyCounts {
  int open_searches = 0;
  std::uint64_t search_number = 0, last_version = 0;
};

CopyCounts &copy_counts() { return process_state<CopyCounts>(); }

std::uint64_t stamp_of_values(const AijBlock &block) {
  return Hash().add(state_of(object(block.matrix()))).add(block.host_values()).add(block.value_count()).value();
}

// A block may have several copies, such as its own rank's and its team's, and its pattern is read once for all.
std::uint64_t hash_of_host_pattern(const AijBlock &block, std::uint64_t stamp) {
  struct Known {
    std::optional<std::uint64_t> stamp;
    Hash hash;
  };
  auto &known = attached<Known>(block.matrix(), "shellgraph hash of pattern");
  if (std::exchange(known.stamp, stamp) != stamp) block.hash_pattern(known.hash = {});
  return known.hash.value();
}

}  // namespace

OneSearchForChanges::OneSearchForChanges() {
  if (copy_counts().open_searches++ == 0) ++copy_counts().search_number;
}

OneSearchForChanges::~OneSearchForChanges() { --copy_counts().open_searches; }

struct DeviceCopy::Kept {
  static constexpr const char *key = "shellgraph device copy";

  std::weak_ptr<void> holder;  // The device, or a shared team.
  std::optional<Checksum> checksum;

  std::optional<std::uint64_t> pattern_stamp;
  std::uint64_t structure = 0;
  DevicePattern::Array starts;
  DevicePattern pattern;

  std::optional<PetscObjectState> pattern_on_gpu;  // The nonzero state for which PETSc has its arrays there.

  // These are for values on the host.
  std::optional<std::uint64_t> values_stamp, values_sum;
  std::uint64_t version = 0, last_search = 0;
  Buffer<Scalar> values;                     // Without a shared team, the host backend needs no copy.
  std::optional<std::uint64_t> handed_over;  // The version that the owner has.
};

DeviceCopy::Kept *DeviceCopy::kept_on(Mat block, const char *key, const std::shared_ptr<void> &holder) {
  if (!block) return nullptr;
  Kept &kept = attached<Kept>(block, key);
  if (kept.holder.lock() == holder) return &kept;
  kept = {};
  kept.holder = holder;
  return &kept;
}

DeviceCopy::DeviceCopy(DevicePtr device, const AijBlock &block)
    : device_(std::move(device)), block_(block), kept_(kept_on(block.matrix(), Kept::key, device_)) {}

DeviceCopy::DeviceCopy(const TeamPtr &team, const AijBlock &block)
    : device_(team->device()),
      team_(team->is_shared() ? team : nullptr),
      block_(block),
      kept_(team_ ? kept_on(block.matrix(), "shellgraph stacked copy", team_)
                  : kept_on(block.matrix(), Kept::key, device_)) {}

const Checksum &DeviceCopy::checksum() {
  if (!kept_->checksum) kept_->checksum.emplace(device_);
  return *kept_->checksum;
}

// PETSc would copy new values from the host through pageable memory, which takes several times as long.
void DeviceCopy::bring_to_gpu() {
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
  Mat A = block_.matrix();
  const PetscObjectState pattern = get(MatGetNonzeroState, A), state = state_of(object(A));
  if (kept_->pattern_on_gpu == pattern && block_.entries() > 0 && !is_current_on_gpu(object(A)) &&
      !legacy_stream_is_barred()) {
    const Scalar *values = block_.host_values();
    PetscScalar *array = nullptr;
    if (const QuietErrors quiet; MatSeqAIJCUSPARSEGetArrayWrite(A, &array) != PETSC_SUCCESS) return;  // They are gone.
    Scalar *on_gpu = ours(array);
    SG_PETSC(MatSeqAIJCUSPARSERestoreArrayWrite(A, &array));
    mark_as_written(object(A), Place::host);  // In case the copy fails.
    follow_petsc(device_->stream());
    device_->upload(on_gpu, values, block_.value_count() * sizeof(Scalar));
    device_->wait();
    log_upload(*device_, block_.value_count());
    mark_as_copied(object(A), state);
  }
  block_.gpu_values();
  kept_->pattern_on_gpu = pattern;
#endif
}

// PETSc's row starts on the GPU may leave empty rows out, so only its columns are borrowed.
bool DeviceCopy::borrows_columns() {
  if (!is_in_place()) return false;
  bring_to_gpu();
  return block_.gpu_columns() != nullptr;
}

void DeviceCopy::follow_pattern() {
  const bool borrows = borrows_columns();
  Hash stamp = Hash().add(borrows);
  block_.stamp_pattern(stamp);
  block_.stamp_columns(stamp);
  if (std::exchange(kept_->pattern_stamp, std::nullopt) != stamp.value()) {
    Hash structure = Hash().add(block_.rows()).add(block_.entries());
    if (borrows) {
      Buffer<Index> starts(device_, block_.rows() + 1);
      starts.upload(block_.pattern().starts);
      follow_petsc(device_->stream());
      structure.add(checksum().of(starts.data(), starts.size()));
      structure.add(checksum().of(block_.gpu_columns(), block_.entries()));
      kept_->starts = std::make_shared<Buffer<Index>>(std::move(starts));
    } else {
      structure.add(hash_of_host_pattern(block_, stamp.value()));
    }
    if (std::exchange(kept_->structure, structure.value()) != structure.value()) kept_->pattern = {};
  }
  kept_->pattern_stamp = stamp.value();
}

std::uint64_t DeviceCopy::structure() {
  if (!kept_) return 0;
  follow_pattern();
  return kept_->structure;
}

CsrPattern DeviceCopy::view() {
  if (!kept_ || !borrows_columns()) return pattern().view();
  follow_pattern();
  return {kept_->starts->data(), block_.gpu_columns()};
}

DevicePattern DeviceCopy::pattern() {
  if (!kept_) return {};
  follow_pattern();
  if (team_ && team_->any_rank(!kept_->pattern.starts())) {
    kept_->pattern = {};
    const Index columns = local_index(column_layout(block_.matrix())->n) / block_.block_size();
    kept_->pattern = stacked_pattern(*team_, block_.rows(), columns, block_.pattern());
  }
  if (kept_->pattern.starts()) return kept_->pattern;
  if (!borrows_columns()) return kept_->pattern = DevicePattern(device_, block_.rows(), block_.pattern());
  Buffer<Index> columns(device_, block_.entries());
  device_->start_copy(columns.data(), block_.gpu_columns(), columns.size() * sizeof(Index), device_->stream());
  return kept_->pattern = {kept_->starts, std::move(columns)};
}

// Values whose state is new are simply copied. Their checksum is found later, on the device, if it is ever needed.
void DeviceCopy::follow_host_values() {
  Kept &kept = *kept_;
  const std::size_t count = block_.value_count();
  const std::uint64_t stamp = stamp_of_values(block_);
  const bool was_searched =
      std::exchange(kept.last_search, copy_counts().search_number) == copy_counts().search_number &&
      copy_counts().open_searches > 0;
  const bool copies = device_->is_gpu() && !team_;
  std::optional<std::uint64_t> sum;
  if (kept.values_stamp == stamp && was_searched) return;
  if (kept.values_stamp == stamp || !copies) sum = Checksum::on_host(block_.host_values(), count);
  if (kept.values_stamp == stamp) {
    if (!kept.values_sum) kept.values_sum = checksum().of(kept.values.data(), count);
    if (kept.values_sum == sum) return;
  }
  const bool is_assembled_alike = kept.values_stamp && sum && kept.values_sum == sum && !copies;
  kept.values_stamp.reset();
  if (copies) {
    if (kept.values.size() != count) kept.values = Buffer<Scalar>(device_, count);
    kept.values.upload(block_.host_values());
    log_upload(*device_, count);
  }
  kept.values_stamp = stamp;
  kept.values_sum = sum;
  if (!is_assembled_alike) kept.version = ++copy_counts().last_version;
}

const Scalar *DeviceCopy::stacked_values() {
  const std::uint64_t current = version();
  if (team_->any_rank(kept_->handed_over != current)) {
    kept_->handed_over.reset();
    const Shares shares = team_->shares_of(block_.value_count());
    const auto held = static_cast<std::size_t>(shares.held());
    if (kept_->values.size() != held) kept_->values = Buffer<Scalar>(device_, held);
    team_->upload(shares, kept_->values.data(), block_.host_values());
    log_upload(*device_, held);
    kept_->handed_over = current;
  }
  return kept_->values.data();
}

const Scalar *DeviceCopy::values() {
  if (team_ && kept_) return stacked_values();
  if (block_.entries() == 0) return nullptr;
  if (!device_->is_gpu()) return block_.host_values();
  if (!block_.is_on_gpu()) {
    follow_host_values();
    return kept_->values.data();
  }
  bring_to_gpu();
  // Columns that can be borrowed are kept only while somebody else shares them.
  if (kept_->pattern.columns().use_count() == 1 && borrows_columns()) kept_->pattern = {};
  follow_petsc(device_->stream());
  return block_.gpu_values();
}

std::uint64_t DeviceCopy::version() {
  if (block_.entries() == 0) return 0;
  if (is_in_place()) return checksum().of(values(), block_.value_count());
  follow_host_values();
  return kept_->version;
}

// The values need not come back.
void DeviceCopy::note_stored(const Buffer<Scalar> &values) {
  if (kept_->values.size() != values.size()) kept_->values = Buffer<Scalar>(device_, values.size());
  device_->start_copy(kept_->values.data(), values.data(), values.size() * sizeof(Scalar), device_->stream());
  kept_->values_stamp = stamp_of_values(block_);
  kept_->values_sum.reset();
  kept_->version = ++copy_counts().last_version;
  kept_->last_search = copy_counts().search_number;
}

void DeviceCopy::store_stacked(const Buffer<Scalar> &values) {
  kept_->handed_over.reset();
  Scalar *array = block_.entries() > 0 ? values_to_write(block_, Place::host) : nullptr;
  team_->download(team_->shares_of(block_.value_count()), array, values.data());
  log_download(*device_, values.size());
  if (array) assemble(block_.matrix());
  note_stored(values);
  kept_->values_sum = Checksum::on_host(array, block_.value_count());
  kept_->handed_over = array ? kept_->version : 0;
}

void DeviceCopy::store(const Buffer<Scalar> &values) {
  if (team_ && kept_) return store_stacked(values);
  if (block_.entries() == 0) return;
  const std::size_t bytes = values.size() * sizeof(Scalar);
  if (is_in_place()) {
    Scalar *array = values_to_write(block_, Place::gpu);
    follow_petsc(device_->stream());
    device_->start_copy(array, values.data(), bytes, device_->stream());
    return let_petsc_follow(device_->stream());
  }
  device_->copy(values_to_write(block_, Place::host), values.data(), bytes);
  log_download(*device_, values.size());
  assemble(block_.matrix());  // This drops what PETSc has derived from the old values.
  if (kept_ && device_->is_gpu()) note_stored(values);
}

// The array stays valid after it is given back, which tells PETSc that the other copy is out of date.
Scalar *values_to_write(const AijBlock &block, [[maybe_unused]] Place place) {
  PetscScalar *array = nullptr;
  auto *get = MatSeqAIJGetArray;
  auto *restore = MatSeqAIJRestoreArray;
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
  if (place == Place::gpu) {
    block.gpu_values();  // Allocates them.
    get = MatSeqAIJCUSPARSEGetArrayWrite;
    restore = MatSeqAIJCUSPARSERestoreArrayWrite;
  }
#endif
  SG_PETSC(get(block.matrix(), &array));
  Scalar *kept = ours(array);
  SG_PETSC(restore(block.matrix(), &array));
  return kept;
}

}  // namespace shellgraph
