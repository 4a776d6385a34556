// The factors of the blocks of all ranks of a team, and who computes their values.
//
// PETSc does the symbolic work and the first factorizations, each rank for its own blocks, and the members hand the
// results over. Once the values have changed, later incomplete factorizations may run on the owner's device instead,
// with all blocks side by side. Only the matrix then crosses, and a member just keeps its values to catch up from.
#pragma once

#include "petsc/setup/device_setup.hpp"
#include "petsc/setup/petsc_factors.hpp"
#include "preconditioners/triangular/incomplete_lu.hpp"

namespace shellgraph {

class StackedFactorization : public std::enable_shared_from_this<StackedFactorization> {
 public:
  // `blocks` are this rank's preconditioners, which are set up. False if their factors cannot be read.
  bool follow(const std::vector<PC> &blocks);

  // These are about this rank's blocks. The pattern is on the host, and null without any rows.
  const FactorPattern *own_pattern() const { return joined_ ? &*joined_ : nullptr; }
  std::uint64_t version() const { return version_; }
  bool is_complete() const { return is_complete_; }
  bool is_applied_faster_on_host() const { return is_applied_faster_on_host_; }

  // The rest is collective, and gives what is on the owner's device.
  FactorPattern pattern(const Team &team, Index block_size) const;
  // They may be put into `room`, and then last only as long as it does.
  const Scalar *values(const Team &team, Buffer<Scalar> &room);
  // Offers the device's set-up for the next time that `parent` sets up the blocks, whose solvers these are.
  void offer(Reading &reading, PC parent, const std::vector<KSP> &solvers, Index block_size);

 private:
  class PostponedBlock;

  struct Part {
    PC pc;
    PetscFactors factors;
    FactorPattern pattern;
    std::shared_ptr<PostponedBlock> set_up;
  };

  bool translate_patterns();
  bool is_factored_faster_on_owner(const Team &team) const;
  bool set_up_as_offered();
  bool prepare_blocks();
  std::uint64_t matrix_structure() const;
  void make_elimination();
  bool factor_on_owner();

  DevicePtr host_ = std::make_shared<Device>(Backend::host);
  std::vector<Owned<PC>> blocks_;
  std::vector<Part> parts_;  // The blocks that have rows.
  std::optional<FactorPattern> joined_;
  std::vector<Scalar> staged_;  // It is kept, since new pages would take longer than filling it.
  std::optional<std::uint64_t> symbolic_stamp_;
  std::uint64_t version_ = 0;
  bool is_complete_ = false, is_applied_faster_on_host_ = false;
  bool has_new_values_ = false;  // Since the last offer, and for the same patterns.

  Agreement agreed_rule_;
  std::optional<std::uint64_t> decided_for_;  // The stamp for which the device is known to be worth it or not.
  bool is_worth_it_ = false;
  int calls_left_ = 0;  // Of PCSetUpOnBlocks(), until the offer lapses.
  std::weak_ptr<Team> team_;
  std::vector<Owned<KSP>> solvers_;
  Index block_size_ = 1;
  std::optional<std::uint64_t> elimination_key_;
  std::unique_ptr<IncompleteLu> elimination_;  // Only on an owner with rows.
  bool has_device_values_ = false;
};

}  // namespace shellgraph
