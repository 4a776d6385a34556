// The part of cuDSS's interface that the factors use. The library is looked up at run time, so neither it nor its
// header is needed to build or load the plugin.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "runtime/stream.hpp"
#include "runtime/types.hpp"

namespace shellgraph {

struct Cudss {
  using Status = int;
  using Object = void *;  // A handle, a configuration, the factors' data or a matrix.

  // These numbers are the same in all supported versions.
  enum Phase : int { analysis = 3, factorization = 4, solve = 1008 };
  enum MatrixType : int { general, symmetric, hermitian };
  enum MatrixView : int { full, lower, upper };
  static constexpr int matching = 3;                                                     // A setting.
  static constexpr int info = 0, factor_entries = 1, inertia = 3, user_permutation = 9;  // Data.
  static constexpr int index_type = 10, scalar_type = (sizeof(Real) == sizeof(double) ? 1 : 0) + (is_complex ? 4 : 0);

  // Loads the library the first time. That does not start CUDA.
  static const Cudss &get();
  // Has cuDSS prepare itself for the current GPU, which its first handle would otherwise wait for.
  void start() const;
  // Throws Unsolvable unless the status is success.
  static void check(Status status, const char *call);

  std::string problem;  // Why there is no usable library, if there is none.
  std::string version;
  int major_version = 0;
  int tree_levels = 0;                      // A setting.
  int memory_estimates = 0, user_tree = 0;  // Data.

  Status (*create)(Object *handle);
  Status (*destroy)(Object handle);
  Status (*set_stream)(Object handle, StreamView stream);
  Status (*create_config)(Object *config);
  Status (*destroy_config)(Object config);
  Status (*set_config)(Object config, int name, const void *value, std::size_t bytes);
  Status (*create_data)(Object handle, Object *data);
  Status (*destroy_data)(Object handle, Object data);
  Status (*set_data)(Object handle, Object data, int name, const void *value, std::size_t bytes);
  Status (*get_data)(Object handle, Object data, int name, void *value, std::size_t bytes, std::size_t *written);
  Status (*create_dense)(Object *matrix, std::int64_t rows, std::int64_t columns, std::int64_t stride,
                         const void *values, int value_type, int layout);
  Status (*destroy_matrix)(Object matrix);
  Status (*execute)(Object handle, int phase, Object config, Object data, Object matrix, Object solution,
                    Object right_hand_side);
  Status create_square_csr(Object *matrix, Index rows, Index entries, const Index *starts, const Index *columns,
                           const Scalar *values, MatrixType type, MatrixView view) const;

  void *create_csr;  // Version 1 has one more argument, the type of the rows' starts.
};

}  // namespace shellgraph
