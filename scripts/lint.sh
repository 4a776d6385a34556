#!/usr/bin/env bash
# Runs the formatter's check, the linters and mypy. Use it as: ./bootstrap exec scripts/lint.sh
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/common.sh
source scripts/common.sh

missing=()
for tool in clang-format clang-tidy shellcheck; do command -v "$tool" >/dev/null || missing+=("$tool"); done
install_packages "${missing[@]}"
python_tools=$(cache_dir)/ruff-0.14.0-mypy-1.18.2
[[ -x $python_tools/bin/mypy ]] || python3 -m pip install --quiet --target "$python_tools" ruff==0.14.0 mypy==1.18.2
export PYTHONPATH=$python_tools PATH=$python_tools/bin:$PATH

mapfile -t sources < <(git ls-files '*.c' '*.h' '*.cpp' '*.hpp' '*.cu')
mapfile -t scripts < <(git ls-files '*.sh' bootstrap .ci/run)
scripts/check-layers.sh
clang-format --dry-run --Werror "${sources[@]}"
shellcheck --external-sources "${scripts[@]}"
ruff check --no-cache .
ruff format --no-cache --check .
mypy --strict --cache-dir /dev/null bench/*.py

# clang cannot parse current CUDA, so it reads .cu files as C++, as a build without nvcc does.
flags=(-Iinclude -Isrc -Iexamples -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX)
# Both save time: the compiler finds reserved names faster than clang-tidy, and the analyzer's default budget is slow.
flags+=(-Wreserved-identifier -Xclang -analyzer-config -Xclang max-nodes=20000)
read -ra others <<<"$(pkg-config --cflags-only-I PETSc) $(mpicc -show | grep -oE -- '-I\S+' | tr '\n' ' ')"
flags+=("${others[@]/#-I/-isystem}")
if command -v nvcc >/dev/null; then
  flags+=(-DSHELLGRAPH_HAVE_CUDA -isystem "$(cuda_root)/include" -isystem "$(cuda_root)/include/cccl")
  needs_cuda='^tests/.*/cuda/.*\.cu$'  # These launch kernels directly, which is not C++.
else
  needs_cuda='/cuda/|capture_|time_step|toeplitz|bench/assembly'
fi
tidy() { xargs -r -P "$(nproc)" -I{} clang-tidy --quiet {} -- "$@" "${flags[@]}" 2> >(grep -v 'warnings\? generated' >&2); }
git ls-files '*.c' ':!tests/other_builds' | tidy  # That folder needs SLEPc.
git ls-files '*.cpp' '*.cu' | grep -vE "$needs_cuda" | tidy -x c++ -std=c++17
