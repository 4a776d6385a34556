#!/usr/bin/env bash
# Each layer of src includes only itself and those before it, and only the last knows PETSc's objects.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../src"
layers=(runtime kernels comm operators solvers petsc)
status=0
for ((k = 0; k + 1 < ${#layers[@]}; ++k)); do
  above=$(IFS='|' && echo "${layers[*]:k+1}")
  if grep -rnE "#include (\"($above)/|\"\.\.|<petsc)" "${layers[k]}" | grep -v '<petscconf.h>'; then status=1; fi
done
((status == 0)) || echo "These includes break the layering: ${layers[*]}" >&2
exit "$status"
