#pragma once

#include "petsc/reading/table.hpp"

namespace shellgraph {

// Every type that can be recorded.
const ReaderTable &all_readers();

}  // namespace shellgraph
