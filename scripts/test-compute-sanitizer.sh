#!/usr/bin/env bash
# Runs the tests under compute-sanitizer. It needs a GPU that nothing else uses; docs/guarantees.md says why.
# usage: ./bootstrap exec scripts/test-compute-sanitizer.sh BUILD_DIRECTORY [TOOL...]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/common.sh
source "$root/scripts/common.sh"

(($# > 0)) || die "usage: $0 BUILD_DIRECTORY [memcheck] [initcheck] [racecheck]"
tests=$1/tests/petsc_tests
shift
(($# > 0)) || set -- memcheck initcheck racecheck

# check TOOL BACKEND TESTS [OPTION...]
check() {
  say "$1 on the $2 backend: $3"
  compute-sanitizer --tool "$1" --error-exitcode 1 --suppressions "$root/tests/compute-sanitizer.xml" "${@:4}" \
    "$tests" --gtest_brief=1 --gtest_filter="$3" -shellgraph_backend "$2" -sequences 10 -cycles 10 -replays 10
}

repetitive='Faults.Each*'
provoking='Faults.A*:Capture*:CallersGraph*:Robustness.MemoryStaysFlat'
for tool; do
  case $tool in
    memcheck)
      check memcheck graph "-$provoking:$repetitive"
      # These make CUDA calls fail on purpose, or ask whether the legacy stream may be used.
      check memcheck graph 'Faults.A*:Capture*:CallersGraph*' --report-api-errors no
      ;;
    initcheck) check initcheck graph "-$repetitive:Robustness.MemoryStaysFlat" --check-api-memory-access no --kernel-name kns=shellgraph ;;
    racecheck) check racecheck stream 'Methods.EachKernelBriefly:Methods.NullSpaces' --kernel-name kns=shellgraph ;;
    *) die "There is no tool '$tool'. The tools are memcheck, initcheck and racecheck" ;;
  esac
done
