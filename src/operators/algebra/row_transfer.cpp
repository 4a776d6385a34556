#include "operators/algebra/row_transfer.hpp"

namespace shellgraph {

// The values that leave all ranks are numbered like one distributed vector, of which the arrivals are ghosts.
RowTransfer::RowTransfer(const CommunicatorPtr &ranks, const DevicePattern &pattern, const Plan &plan) : ranks_(ranks) {
  std::vector<Index> rows;
  for (const std::vector<Departure> &departures : plan.departures) {
    for (const Departure &departure : departures) rows.push_back(departure.row);
  }
  leaving_ = selected_rows(ranks->device(), pattern, rows);
  const GlobalIndices ghosts = read_messages(exchange_lists(ranks->comm(), write_messages(plan)), plan);
  exchange_.emplace(ranks, std::exchange(leaving_.pattern, {}).entries(), ghosts);
}

// For each row, a message has its new number, the number of its first value, its length and its columns.
std::vector<GlobalIndices> RowTransfer::write_messages(const Plan &plan) const {
  const std::vector<Index> starts = leaving_.pattern.starts()->download();
  const std::vector<Index> columns = leaving_.pattern.columns()->download();
  const std::int64_t first_value = Ownership(ranks_->comm(), starts.back()).first_of(ranks_->rank());
  std::vector<GlobalIndices> messages;
  Index row = 0;
  for (const std::vector<Departure> &departures : plan.departures) {
    GlobalIndices &message = messages.emplace_back();
    for (const Departure &departure : departures) {
      message.insert(message.end(), {departure.new_row, first_value + starts[row], starts[row + 1] - starts[row]});
      for (Index at = starts[row]; at < starts[row + 1]; ++at) message.push_back(plan.global_column(columns[at]));
      ++row;
    }
  }
  return messages;
}

// Gives the numbers of the values that arrive.
GlobalIndices RowTransfer::read_messages(const std::vector<GlobalIndices> &messages, const Plan &plan) {
  GlobalIndices values;
  const SparseRows rows(plan.new_rows, [&](const auto &add) {
    values.clear();
    for (const GlobalIndices &message : messages) {
      for (auto word = message.begin(); word != message.end(); word += 3 + word[2]) {
        for (std::int64_t k = 0; k < word[2]; ++k) {
          add(static_cast<Index>(word[0]), plan.local_column(word[3 + k]), static_cast<Index>(values.size()));
          values.push_back(word[1] + k);
        }
      }
    }
  });
  arrived_ = DevicePattern(ranks_->device(), rows.size(), rows.pattern());
  arrived_sources_ = Buffer<Index>(ranks_->device(), rows.sources);
  return values;
}

const Scalar *RowTransfer::send_values(const Scalar *values) {
  leaving_.gather(*ranks_->device(), values, nullptr, exchange_->outgoing());
  return exchange_->run();
}

}  // namespace shellgraph
