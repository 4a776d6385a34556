#!/usr/bin/env bash
# Takes the figures of the README and of docs/performance.md. Without a GPU, it only tries some parts on a small size.
# usage: run.sh BUILD_DIRECTORY RESULT_DIRECTORY [PART...]
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$1
results=$2
shift 2
mkdir -p "$results"

parts=(solves memory multigrid) sizes=22 backend=host
if nvidia-smi --query-gpu=name,driver_version --format=csv,noheader >"$results/gpu.txt" 2>/dev/null; then
  parts+=(libraries) sizes=22,46,100 backend=auto
  [[ ! -x $build/bench/bench_assembly ]] || parts+=(many shells)
  [[ ! -x $build/examples/ex19 ]] || parts+=(programs)
fi
(($# > 0)) || set -- "${parts[@]}"

for part; do
  json=$results/$part.jsonl
  rm -f "$json"
  solve=("$build/bench/bench_solve" -json "$json" -backends "$backend")
  case $part in
    programs) python3 "$here/programs.py" "$build/examples" >"$json" ;;
    solves) "${solve[@]}" -sizes "$sizes" -cases cg:jacobi,bcgs:jacobi,gmres:jacobi,cg:gamg,gmres:ilu ;;
    libraries) python3 "$here/peers.py" 22 46 100 >"$json" ;;
    multigrid) "$build/bench/bench_first_solve" -sizes "$sizes" ;;
    many) "$build/bench/bench_many_solves" ;;
    shells) "$build/bench/bench_assembly" ;;
    # GMRES's basis is whole after 31 iterations.
    memory) "${solve[@]}" -sizes "${sizes##*,}" -cases cg:jacobi,gmres:jacobi,gmres:ilu,cg:gamg -host_objects -repeats 1 \
      -ksp_max_it 31 -shellgraph_cache_limit 0 ;;
    *) echo "There is no part '$part'. This machine has: ${parts[*]}" >&2 && exit 2 ;;
  esac | tee "$results/$part.txt"
done
python3 -B "$here/tables.py" "$results" | tee "$results/tables.md"
echo "The tables, the JSON and the plots are in $results"
