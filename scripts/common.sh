# shellcheck shell=bash
# Shared by bootstrap and the scripts beside this file.

say() { echo "bootstrap: $*" >&2; }

die() {
  say "$*"
  exit 1
}

cache_dir() { echo "${SHELLGRAPH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/shellgraph}"; }

cuda_root() { dirname "$(dirname "$(readlink -f "$(command -v nvcc)")")"; }

# The first GPU's compute capability, or Hopper's on a machine without one.
cuda_architecture() {
  local found
  found=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | head -n 1 | tr -d .) || true
  [[ $found =~ ^[0-9]+$ ]] || found=90
  echo "${SHELLGRAPH_CUDA_ARCH:-$found}"
}

# Installs Debian packages or, without root, prints the command that does.
install_packages() {
  (($# > 0)) || return 0
  command -v apt-get >/dev/null || die "Install your system's equivalent of these packages first: $*"
  ((EUID == 0)) || die "Some packages are missing. Run this, then try again: sudo apt-get update && sudo apt-get install -y $*"
  say "Installing $*"
  { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"; } >/dev/null || die "apt-get failed"
}
