#include "comm/transport.hpp"

#include <sstream>

namespace shellgraph {

Error timeout_error(const Group &group, double timeout_in_seconds) {
  std::ostringstream message;
  message << "Rank " << group.rank << " waited more than " << timeout_in_seconds
          << " s for another rank inside a replay; -shellgraph_timeout sets the limit";
  return {Error::Kind::mpi, message.str()};
}

}  // namespace shellgraph
