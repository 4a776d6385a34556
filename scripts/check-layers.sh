#!/usr/bin/env bash
# Checks the layout of src that docs/design.md describes.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../src"

# A folder includes only itself and the folders of earlier lines.
layers=(
  runtime
  kernels
  comm
  operators
  "preconditioners solvers direct"
  tuning
  petsc/base
  petsc/internals
  petsc/streams
  petsc/reading
  "petsc/ksp petsc/shell"
  petsc/mat
  petsc/direct
  petsc/setup
  "petsc/pc petsc/assembly petsc/insertion petsc/solve"
  "petsc/multigrid petsc/report"
  petsc/plugin
)
most_files_in_a_folder=32
most_files_with_private_headers=16
status=0

# reject RULE: fails if there is any input.
reject() {
  local offenders
  offenders=$(cat)
  [[ -z $offenders ]] || { printf '%s:\n%s\n' "$1" "$offenders" >&2 && status=1; }
}

earlier=
for layer in "${layers[@]}"; do
  for folder in $layer; do
    reject "$folder includes a layer that is not below it" \
      < <(grep -rn '#include "' "$folder" | grep -vE "#include \"($folder$earlier)/")
  done
  earlier+="|${layer// /|}"
done
reject "These are in no layer" < <(find . -mindepth 2 -type f | grep -vE "^\./(${earlier#|})/")
reject "Only petsc/ may include PETSc" < <(grep -rn '#include <petsc' . | grep -vE '^\./petsc/|<petscconf.h>')

# petsc/insertion runs in each MatSetValues(), and has no time for getters.
private=$(grep -rl '#include <petsc/private' . | grep -v '^\./petsc/insertion/')
reject "Only a .cpp file in petsc/internals may include a private header" \
  < <(grep -vE '^\./petsc/internals/.*\.cpp$' <<<"$private")
reject "Too many files include a private header" < <(tail -n "+$((most_files_with_private_headers + 1))" <<<"$private")
reject "These folders have too many files" \
  < <(find . -type f -printf '%h\n' | sort | uniq -c | awk -v most=$most_files_in_a_folder '$1 > most')
../scripts/check-hooks-and-state.sh || status=1
exit "$status"
