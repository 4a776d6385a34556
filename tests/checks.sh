# shellcheck shell=bash
# Assertions for the tests that are shell scripts.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

passed() { echo "ok ($SECONDS s): $*"; }

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$*"$'\n'"$output"
}

# expect_solves PATTERN COMMAND...: the number of recorded solves matches PATTERN, and none was left to PETSc.
expect_solves() {
  local pattern=$1 output
  shift
  output=$("$@" -mat_type shellgraph -shellgraph_backend host -shellgraph_strict -shellgraph_view 2>&1) ||
    fail "$*"$'\n'"$output"
  grep -Eq "^shellgraph: backend=host solves=$pattern stock_solves=0 " <<<"$output" ||
    fail "$* did not report solves=$pattern"$'\n'"$output"
}
