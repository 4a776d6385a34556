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
mypy --strict --cache-dir /dev/null bench/*.py packaging/pip/*.py
mypy --strict --cache-dir /dev/null --ignore-missing-imports --allow-subclassing-any examples/fenicsx/*.py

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
  needs_cuda='/cuda/|capture_|time_step|toeplitz|bench/(assembly|minimization|many_solves)'
fi
joined=$(mktemp -d)
trap 'rm -rf "$joined"' EXIT
printf '%s\n' "${flags[@]}" >"$joined/flags"

tidy() {
  local language=(-x c++ -std=c++17) flags
  [[ $1 != *.c ]] || language=()
  mapfile -t flags <"$joined/flags"
  clang-tidy --quiet --config-file=.clang-tidy "$1" -- "${language[@]}" "${flags[@]}" "${@:2}" \
    2> >(grep -v 'warnings\? generated' >&2)
}

# clang-tidy spends most of its time in headers, so a folder's files are checked as one. If that finds something, they
# are checked one by one, which gives the right line numbers.
tidy_folder() {
  local files whole=$joined/${1//\//-}.cpp file status=0
  mapfile -t files < <(git ls-files ":(glob)$1/*.cpp" ":(glob)$1/*.cu" | grep -vE "$needs_cuda|/stand_ins.cpp")
  ((${#files[@]} > 0)) || return 0
  cat "${files[@]}" >"$whole"
  tidy "$whole" "-I$1" >/dev/null 2>&1 && return
  echo "Checking the files of $1 one by one"
  for file in "${files[@]}"; do tidy "$file" || status=1; done
  return "$status"
}

export -f tidy tidy_folder
export joined needs_cuda
{
  find tests/petsc tests/unit src -type d | sed 's/^/tidy_folder /'
  # The stand-ins define MPI's functions, and the tests of other builds need SLEPc.
  git ls-files '*.c' '*/stand_ins.cpp' {bench,examples}/\*.{cpp,cu} ':!tests/other_builds' | grep -vE "$needs_cuda" |
    sed 's/^/tidy /'
} | xargs -P "$(nproc)" -L 1 bash -c '"$@"' bash
