#include "comm/team/roster.hpp"

#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <utility>

#include "comm/together.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

constexpr const char *visible_gpus_variable = "CUDA_VISIBLE_DEVICES";

}  // namespace

int count_gpus_on_node() {
  glob_t files{};
  const int count = glob("/dev/nvidia[0-9]*", 0, nullptr, &files) == 0 ? static_cast<int>(files.gl_pathc) : 0;
  globfree(&files);
  return count;
}

// CUDA ignores the list from its first invalid entry on. An entry is a number, or the name of a GPU or of a part of
// one.
int count_visible_gpus() {
  const int present = count_gpus_on_node();
  const char *list = std::getenv(visible_gpus_variable);
  if (!list || present == 0) return present;
  std::istringstream entries(list);
  int count = 0;
  for (std::string entry; std::getline(entries, entry, ','); ++count) {
    char *end = nullptr;
    const long number = std::strtol(entry.c_str(), &end, 10);
    const bool is_name = entry.rfind("GPU-", 0) == 0 || entry.rfind("MIG-", 0) == 0;
    if (!is_name && (end == entry.c_str() || number < 0 || number >= present)) break;
  }
  return count;
}

Roster::Roster(const std::vector<Seat> &seats, int team_size) : owners_(seats.size()), gpus_(seats.size()) {
  std::map<std::pair<std::int64_t, std::uint64_t>, std::vector<int>> neighbourhoods;
  for (int rank = 0; rank < ranks(); ++rank) neighbourhoods[{seats[rank].node, seats[rank].gpu_set}].push_back(rank);
  std::int64_t node = -1;
  for (const auto &[place, neighbours] : neighbourhoods) {
    if (std::exchange(node, place.first) != place.first) ++node_count_;
    const auto count = static_cast<std::int64_t>(neighbours.size());
    const std::int64_t gpus = std::max<std::int64_t>(seats[neighbours.front()].gpus, 1);
    const std::int64_t teams = team_size > 0 ? divide_up<std::int64_t>(count, team_size) : std::min(gpus, count);
    // Consecutive ranks usually hold adjacent subdomains, so teams of them exchange least.
    for (std::int64_t team = 0; team < teams; ++team) {
      const std::int64_t first = divide_up(team * count, teams), end = divide_up((team + 1) * count, teams);
      for (std::int64_t k = first; k < end; ++k) {
        owners_[neighbours[k]] = neighbours[first];
        gpus_[neighbours[k]] = static_cast<int>(team % gpus);
      }
    }
    owner_count_ += static_cast<int>(teams);
    if (place.first == seats.front().node) owners_on_first_node_ += static_cast<int>(teams);
  }
}

Roster Roster::of(MPI_Comm comm, int team_size, int ranks_per_node) {
  const int rank = rank_in(comm), ranks = ranks_of(comm);
  std::vector<Seat> seats;
  Seat own{};
  together(comm, [&] {
    const char *list = std::getenv(visible_gpus_variable);
    const std::string text = list ? list : "all";
    own = {rank, count_visible_gpus(), Hash().add_bytes(text.data(), text.size()).value()};
    seats.resize(ranks);
  });
  OwnedComm node;
  SG_MPI(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node.comm));
  SG_MPI(MPI_Bcast(&own.node, 1, MPI_INT64_T, 0, node.comm));
  if (ranks_per_node > 0) own.node = own.node * ranks + rank / ranks_per_node;
  SG_MPI(MPI_Allgather(&own, sizeof(Seat), MPI_BYTE, seats.data(), sizeof(Seat), MPI_BYTE, comm));
  return {seats, team_size};
}

}  // namespace shellgraph
