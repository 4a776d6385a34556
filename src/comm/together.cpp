#include "comm/together.hpp"

#include <array>
#include <exception>
#include <new>
#include <string_view>
#include <utility>

#include "comm/alone.hpp"

namespace shellgraph {
namespace {

enum Outcome : int { succeeded, lacked_memory, failed };

struct Message {
  int outcome;
  int value;
};

double patience_in_seconds = default_timeout_in_seconds;

// These are made in advance. If making one failed too, this rank would announce that to ranks that have already left.
constexpr std::string_view text_of_failure_elsewhere = "Another rank failed; its own message gives the cause";
const std::exception_ptr shortage_elsewhere = std::make_exception_ptr(AgreedShortage("Out of memory on another rank"));
const std::exception_ptr failure_elsewhere =
    std::make_exception_ptr(Error(Error::Kind::state, std::string(text_of_failure_elsewhere)));

// The latest failure of which all ranks of a communicator have been told.
std::exception_ptr announced;
MPI_Comm announced_on = MPI_COMM_NULL;

[[noreturn]] void throw_as_announced(MPI_Comm comm, std::exception_ptr exception) {
  announced_on = comm;
  std::rethrow_exception(announced = std::move(exception));
}

MPI_Request start_reduction(MPI_Comm comm, Message &message) {
  MPI_Request request = MPI_REQUEST_NULL;
  SG_MPI(MPI_Iallreduce(MPI_IN_PLACE, &message, 2, MPI_INT, MPI_MAX, comm, &request));
  return request;
}

// The other ranks may be stuck in some other collective, so this rank waits only for a limited time. Slow ranks may
// still join the reduction later, so after a timeout its buffer is leaked on purpose.
Outcome worst_outcome(MPI_Comm comm, Outcome own) {
  if (ranks_of(comm) == 1) return own;
  auto *message = new (std::nothrow) Message{own, 0};
  if (!message) return failed;
  MPI_Request request = start_reduction(comm, *message);
  if (!complete_within(patience_in_seconds, &request, 1))
    return failed;  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
  const auto worst = static_cast<Outcome>(message->outcome);
  delete message;
  return worst;
}

}  // namespace

int largest_on_any_rank(MPI_Comm comm, int value) {
  if (ranks_of(comm) == 1) return value;
  if (Alone::is_in_force()) throw Error(Error::Kind::state, "A collective call was made without the other ranks");
  Message message{succeeded, value};
  MPI_Request request = start_reduction(comm, message);
  SG_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
  if (message.outcome == succeeded) return message.value;
  throw_as_announced(comm, message.outcome == lacked_memory ? shortage_elsewhere : failure_elsewhere);
}

std::string first_text(MPI_Comm comm, std::string text) {
  const int ranks = ranks_of(comm);
  if (ranks == 1) return text;
  const int rank = rank_in(comm);
  const int source = ranks - largest_on_any_rank(comm, text.empty() ? 0 : ranks - rank);
  if (source == ranks) return text;
  std::array<char, 1024> letters{};
  text.copy(letters.data(), letters.size() - 1);
  SG_MPI(MPI_Bcast(letters.data(), letters.size(), MPI_CHAR, source, comm));
  return letters.data();
}

bool is_failure_elsewhere(const std::exception &error) { return error.what() == text_of_failure_elsewhere; }

void set_patience_after_failure(double seconds) { patience_in_seconds = seconds; }

void announce_failure(MPI_Comm comm) {
  if (Alone::is_in_force() && ranks_of(comm) > 1) throw;
  if (announced_on == comm && announced == std::current_exception()) throw;
  try {
    throw;
  } catch (const Error &error) {
    const Outcome own = error.kind() == Error::Kind::memory ? lacked_memory : failed;
    if (worst_outcome(comm, own) == lacked_memory)
      throw_as_announced(comm, std::make_exception_ptr(AgreedShortage(error.what())));
    // A shortage that was agreed among fewer ranks becomes a plain error, since the others will not fall back.
    throw_as_announced(comm, std::make_exception_ptr(Error(error)));
  } catch (...) {
    worst_outcome(comm, failed);
    throw_as_announced(comm, std::current_exception());
  }
}

}  // namespace shellgraph
