#!/usr/bin/env bash
# The launcher. The build fills in where the library lies, as seen from this file.
set -euo pipefail

usage() {
  cat <<'END'
usage: shellgraph run PROGRAM [ARG...]   run an unmodified PETSc program with the plugin on
       shellgraph check [OPTION...]      check PETSc, MPI, the GPUs and MPS, and say what to mend
       shellgraph library                print the library's path

On several ranks, put mpiexec in front: mpiexec -n 4 shellgraph run ./app -shellgraph_view
END
}

die() {
  echo "shellgraph: $*" >&2
  exit 2
}

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
library=$(realpath -ms "$here/@LIBRARY_FROM_LAUNCHER@/libshellgraph.so")
[[ -f $library ]] || die "there is no $library; install shellgraph again"

case ${1:-} in
  run)
    (($# > 1)) || die "run needs a program"
    export SHELLGRAPH_LIB=$library
    # PETSc would split or expand such a path, so the folder is named through a descriptor.
    if [[ $library == *[[:space:],:\"\'\$]* ]]; then
      exec {folder}<"$(dirname "$library")"
      library=/proc/$$/fd/$folder/libshellgraph.so
    fi
    # A program's own -dll_append would replace ours, so this uses the other option.
    export PETSC_OPTIONS="-dll_prepend $library -mat_shellgraph ${PETSC_OPTIONS:-}"
    exec "${@:2}"
    ;;
  check) exec "$here/shellgraph-check" "${@:2}" ;;
  library) echo "$library" ;;
  -h | --help | help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
