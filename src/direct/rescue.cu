#include "direct/rescue.hpp"

#include "comm/sums.hpp"

namespace shellgraph {

void record_rescue(Recorder &record, const bool *is_accurate, std::function<void()> rescue) {
  if (record.ranks().size() > 1) {
    bool *are_all_accurate = record.allocate<bool>();
    reduce<1>(
        record, 1, [=] SG_HD(Index /*i*/, Scalar * failures) { failures[0] += is_accurate && !*is_accurate ? 1 : 0; },
        [=] SG_HD(const Scalar *failures) { *are_all_accurate = is_zero(failures[0]); });
    is_accurate = are_all_accurate;
  }
  if (!is_accurate) return;
  const PausePoint pause = record.new_pause_point([rescue = std::move(rescue)](Program::Amount amount) {
    if (amount == Program::Amount::enough_to_go_on) rescue();
  });
  once(record, [=] SG_HD() {
    if (!*is_accurate) pause.request();
  });
  record.resume_here(pause);
}

void record_failure(Program &program, const bool *is_accurate, bool *has_failed) {
  once(program, [=] SG_HD() {
    if (!*is_accurate) *has_failed = true;
  });
}

}  // namespace shellgraph
