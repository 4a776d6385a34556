#!/usr/bin/env bash
# The launcher. The build fills in the version, and where the library lies as seen from this file.
set -euo pipefail

usage() {
  cat <<'END'
usage: shellgraph run [OPTION...] PROGRAM [ARG...]       run an unmodified PETSc program with the plugin on
       shellgraph compare [OPTION...] PROGRAM [ARG...]   run it without and with the plugin, and compare the runs
       shellgraph check [OPTION...]                      check PETSc, MPI, the GPUs and MPS, and say what to mend
       shellgraph library                                print the library's path
       shellgraph --help | --version

Options before the program reach it even if it never gives PETSc its command line:
  --view[=:FILE]   say at the end what was recorded, where the time went and what to try
  --multigrid      build algebraic multigrid on the GPU, in place of BoomerAMG, GAMG and ML
  --NAME[=VALUE]   the same as -shellgraph_NAME VALUE, as in --memory-limit=2GB
  -NAME [VALUE]    an option of the plugin's or PETSc's, as in -ksp_type cg
  --               ends the options

On several ranks:
  mpiexec -n 4 shellgraph run --view ./app
  shellgraph compare mpiexec -n 4 ./app
END
}

die() {
  echo "shellgraph: $*" >&2
  exit 2
}

# is_value_of NAME WORD: whether the word after an option is its value. Otherwise it is an option or the program.
is_value_of() {
  [[ $1 =~ ^-shellgraph_(backend|record|transport|timeout|.*_limit|ranks_per_.*|rate_.*)$|_(type|replace)$ ]] ||
    [[ $2 =~ ^(-?[0-9.]+([eE][-+]?[0-9]+)?|true|false|yes|no|on|off|ascii|(ascii)?:.*|.*\.json)$ ]]
}

# add_option NAME VALUE. PETSc splits its variable at blanks, except between double quotes, and has no escapes.
add_option() {
  local value=$2
  [[ $1 =~ ^-[[:alnum:]]+_[[:alnum:]_]+$ ]] || die "there is no option $1; see shellgraph --help"
  # The library holds the names of its options, so a misspelt one is found before the program starts.
  [[ $1 != -shellgraph_* ]] || LC_ALL=C grep -qz -e "$1\$" "$library" || die "there is no option $1; see shellgraph --help"
  [[ $value != -[[:alpha:]-]* && $value != \"* && ($value != *\"* || $value != *' '*) ]] ||
    die "PETSc would misread the value of $1: $value"
  [[ $value != *' '* ]] || value=\"$value\"
  options+=" $1 $value"
}

# read_arguments COMMAND WORD...: sets `options`, in PETSc's syntax, and `program`, with its arguments.
read_arguments() {
  local command=$1 name value
  shift
  options=
  while [[ ${1:-} == -* ]]; do
    name=${1%%=*} value=
    case $1 in
      --) shift && break ;;
      -h | --help) usage && exit ;;
      --*) name=${name#--} && name=-shellgraph_${name//-/_} ;;
    esac
    if [[ $1 == *=* ]]; then
      value=${1#*=}
    elif (($# > 1)) && is_value_of "$name" "$2"; then
      value=$2
      shift
    fi
    add_option "$name" "$value"
    shift
  done
  (($# > 0)) || die "$command needs a program"
  program=("$@")
}

# Has PETSc load the library, in this shell's children.
load_library() {
  local path=$loader
  export SHELLGRAPH_LIB=$library
  # PETSc would split or expand such a path, so the folder is named through a descriptor.
  if [[ $library == *[[:space:],:\"\'\$]* ]]; then
    exec {folder}<"$(dirname "$library")"
    path=/proc/$$/fd/$folder/${loader##*/}
  fi
  # A program's own -dll_append would replace ours, so this uses the other option.
  export PETSC_OPTIONS="-dll_prepend $path -mat_shellgraph ${PETSC_OPTIONS:-}"
}

# timed_run SIDE OPTIONS: leaves the run's journal, with the times of its start and end, in the file $work/SIDE.
timed_run() {
  local options=$2 start=$EPOCHREALTIME status=0
  add_option -shellgraph_journal "$work/$1"
  echo "shellgraph: the run $1 the plugin"
  PETSC_OPTIONS+=$options "${program[@]}" || status=$?
  if ((status != 0)); then
    echo "shellgraph: the run $1 the plugin failed with status $status" >&2
    exit "$status"
  fi
  [[ -f $work/$1 ]] || die "the program did not start PETSc, or its first rank cannot write to $work; set TMPDIR to a shared folder"
  echo "run ${start/,/.} ${EPOCHREALTIME/,/.}" >>"$work/$1"
}

# Fails unless the solves agree. Late Newton steps are mostly rounding errors, so a norm is measured against the largest
# of its solver.
compare_journals() {
  LC_ALL=C awk -v tolerance=1e-4 '
    function say(text) { print "shellgraph: " text }
    function row(name, stock, plugin) {
      say(sprintf("%-10s %14.3f %14.3f %8.2f", name, stock, plugin, plugin > 0 ? stock / plugin : 1))
    }
    function fail(text) { say("the solves differ: " text); exit 1 }
    FNR == 1 { side++ }
    $1 == "run" { run[side] = $3 - $2 }
    $1 == "time" { in_solvers[side] += $2 }
    $1 == "solve" {
      k = ++solves[side]
      reason[side, k] = $2; iterations[side] += $3; norm[side, k] = $4; solver[k] = $5
      is_finite[side, k] = $4 ~ /^[0-9]/
      if (side == 1 && is_finite[1, k] && $4 > largest[$5]) largest[$5] = $4 + 0
    }
    END {
      say(sprintf("%-10s %14s %14s %8s", "seconds", "without plugin", "with plugin", "gain"))
      row("whole run", run[1], run[2])
      row("in solvers", in_solvers[1], in_solvers[2])
      if (solves[1] != solves[2]) fail(sprintf("there are %d without the plugin, and %d with it", solves[1], solves[2]))
      if (solves[1] == 0) { say("the program made no solve with a KSP"); exit }
      for (k = 1; k <= solves[1]; k++) {
        if ((reason[1, k] > 0) != (reason[2, k] > 0) || is_finite[1, k] != is_finite[2, k])
          fail("solve " k " failed in one run only")
        if (!is_finite[1, k]) continue
        difference = (norm[2, k] - norm[1, k]) / (largest[solver[k]] > 0 ? largest[solver[k]] : 1)
        if (difference < 0) difference = -difference
        if (difference > tolerance)
          fail("solution " k " has the norm " norm[1, k] " without the plugin, and " norm[2, k] " with it")
        if (difference > worst) worst = difference
      }
      say(sprintf("the solves agree: %d in each run, with %d and %d iterations; the norms of their solutions differ by %.1e",
                  solves[1], iterations[1], iterations[2], worst))
    }' "$work/without" "$work/with"
}

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
library=$(realpath -ms "$here/@LIBRARY_FROM_LAUNCHER@/libshellgraph.so")
loader=${library%.so}_loader.so
for file in "$library" "$loader"; do [[ -f $file ]] || die "there is no $file; install shellgraph again"; done

case ${1:-} in
  run)
    read_arguments "$@"
    load_library
    PETSC_OPTIONS+=$options
    exec "${program[@]}"
    ;;
  compare)
    read_arguments "$@"
    # MPI does not promise that a rank's process can start a second program.
    ((${OMPI_COMM_WORLD_SIZE:-${PMI_SIZE:-${SLURM_STEP_NUM_TASKS:-1}}} == 1)) ||
      die "compare starts the job twice, so it goes first: shellgraph compare mpiexec -n N ${program[0]}"
    load_library
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    timed_run without " -mat_shellgraph 0"
    timed_run with "$options"
    compare_journals
    ;;
  check) exec "$here/shellgraph-check" "${@:2}" ;;
  library) echo "$library" ;;
  --version) echo "shellgraph @PROJECT_VERSION@" ;;
  -h | --help | help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
