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

# in_shards COUNT COMMAND...: runs a GoogleTest program on one rank, with its tests spread over that many processes.
in_shards() {
  seq 0 $(($1 - 1)) | GTEST_TOTAL_SHARDS=$1 xargs -P "$1" -I{} env GTEST_SHARD_INDEX={} "${@:2}"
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

installation_page=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../docs/install.md")

# manual_block TEXT: prints the one fenced block of the installation page that contains the text.
manual_block() {
  awk -v text="$1" '/^```/ { if (index(block, text)) { printf "%s", block; ++found } inside = !inside; block = ""; next }
    inside { block = block $0 "\n" } END { exit found != 1 }' "$installation_page" ||
    fail "The manual does not have exactly one block with '$1'"
}

# run_manual_block TEXT [PATTERN]: runs that block, whose output must match the pattern.
run_manual_block() {
  local commands output
  commands=$(manual_block "$1")
  output=$(bash -ec "$commands" 2>&1) || fail "$commands"$'\n'"$output"
  grep -Eq -- "${2:-}" <<<"$output" || fail "$commands did not print '$2'"$'\n'"$output"
}
