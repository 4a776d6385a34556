#!/usr/bin/env bash
# Builds without CUDA, with ASan and UBSan, and runs the tests. Use it as: ./bootstrap exec scripts/test-sanitized.sh
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tests/checks.sh
source tests/checks.sh
build="build-sanitized"
flags="-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"
cmake --fresh -S . -B $build -DSHELLGRAPH_CUDA=OFF -DSHELLGRAPH_WERROR=ON \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="$flags" >/dev/null
cmake --build $build --parallel "$(nproc)" --target unit_tests petsc_tests >/dev/null

# Open MPI leaks at exit, so leaks are left to -malloc_dump and the test that memory stays flat.
export ASAN_OPTIONS=detect_leaks=0 LD_LIBRARY_PATH=$PWD/$build:$LD_LIBRARY_PATH
# The unit tests try every transport.
mpiexec -n 3 $build/tests/unit_tests --gtest_brief=1
tests=("$build/tests/petsc_tests" --gtest_brief=1 -shellgraph_backend host -heap_stride 17)
in_shards "$(nproc)" "${tests[@]}" -shellgraph_transport mpi
mpiexec -n 2 "${tests[@]}" -shellgraph_transport peer
