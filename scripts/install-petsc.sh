#!/usr/bin/env bash
# Builds the pinned PETSc release into the cache, with CUDA where nvcc exists, and prints its prefix.
# Progress goes to standard error.
# usage: scripts/install-petsc.sh [debug], where debug is a debug build in single precision with 64-bit indices, no CUDA
set -euo pipefail

petsc_version=3.25.4
petsc_sha256=12c990fb39a5764ac8311211d09c01ed80fb983136c75bf7b558312b2509dbbd
nvml_version=13.0.87
nvml_sha256=(082871368275cf6620fc900f55d8eaf2563b263a38a00a5168e9650bce963ba1  # x86-64
  f7aaa33d888da151c5902b39efdca16bc8a5535652075c2a02cd948a7a7100be)            # Arm

# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ $* == "" || $* == debug ]] || die "usage: $0 [debug]"
settings=(--with-debugging=0 COPTFLAGS=-O2 CXXOPTFLAGS=-O2)
minutes=10
if [[ $* == debug ]]; then
  flavour=debug
  settings=(--with-debugging=1 --with-precision=single --with-64-bit-indices COPTFLAGS=-O0 CXXOPTFLAGS=-O0)
  minutes=6
elif command -v nvcc >/dev/null; then
  cuda_arch=$(cuda_architecture)
  cuda_root=$(cuda_root)
  flavour=cuda$(nvcc --version | sed -n 's/.*release \([0-9.]*\),.*/\1/p')-sm$cuda_arch
else
  flavour=cpu
fi
prefix=$(cache_dir)/petsc-$petsc_version-$flavour
work=$prefix.work
log=$prefix.log

# download NAME==VERSION SHA256...: pip refuses a file that has none of the checksums.
download() {
  local requirement=$1 sum
  shift
  for sum in "$@"; do requirement+=" --hash=sha256:$sum"; done
  echo "$requirement" >"$work/requirement.txt"
  python3 -m pip download --no-deps --no-binary petsc --require-hashes -r "$work/requirement.txt" -d "$work"
}

# step TITLE COMMAND...: runs the command into the log, with a line of progress every 20 seconds.
step() {
  local title=$1 start=$SECONDS next=20 job
  shift
  say "PETSc: $title"
  "$@" >>"$log" 2>&1 &
  job=$!
  while kill -0 "$job" 2>/dev/null; do
    sleep 1
    if ((SECONDS - start >= next)); then
      say "PETSc: $title, $((SECONDS - start)) s: $(tail -n 1 "$log" | tr -s ' =' | cut -c1-70)"
      next=$((next + 20))
    fi
  done
  wait "$job" || { tail -n 30 "$log" >&2; die "PETSc: $title failed. The whole log is $log"; }
}

# PETSc links to the driver's libraries, which a machine without a GPU lacks, and a slim toolkit has no NVML at all.
# The link name and the run-time name are kept apart, so that no run path ever finds a stand-in before the driver.
make_driver_stand_ins() {
  local header=$cuda_root/include/nvml.h
  mkdir -p "$prefix"/nvml/{include,lib} "$prefix/no-driver"
  if [[ ! -f $header ]]; then
    download "nvidia-nvml-dev==$nvml_version" "${nvml_sha256[@]}"
    python3 -m zipfile -e "$work"/nvidia_nvml_dev-*.whl "$work/nvml"
    header=$(find "$work/nvml" -name nvml.h)
  fi
  cp "$header" "$prefix/nvml/include"
  # 9 is NVML_ERROR_DRIVER_NOT_LOADED.
  sed -n 's/.*DECLDIR[ a-z*]*[ *]\(nvml[A-Za-z0-9_]*\) *(.*/\1/p' "$header" | sort -u | sed 's/.*/int &(void) { return 9; }/' |
    cc -shared -fPIC -x c - -Wl,-soname,libnvidia-ml.so.1 -o "$prefix/nvml/lib/libnvidia-ml.so"
  ln -s "$prefix/nvml/lib/libnvidia-ml.so" "$prefix/no-driver/libnvidia-ml.so.1"
  ln -s "$cuda_root/lib64/stubs/libcuda.so" "$prefix/no-driver/libcuda.so.1"
}

build() {
  local options=(--prefix="$prefix" --with-fc=0 --with-x=0 "${settings[@]}")
  rm -rf "$prefix" "$work" "$log"
  mkdir -p "$work"
  say "Building PETSc $petsc_version ($flavour) into $prefix. This happens once and takes about $minutes minutes."
  step downloading download "petsc==$petsc_version" "$petsc_sha256"
  tar -xzf "$work/petsc-$petsc_version.tar.gz" -C "$work"
  if [[ $flavour == cuda* ]]; then
    step "preparing NVML" make_driver_stand_ins
    local libraries=$cuda_root/lib64/libcudart.so tracing=nvToolsExt name
    [[ -e $cuda_root/lib64/libnvtx3interop.so ]] && tracing=nvtx3interop
    for name in $tracing cufft cublas cusparse cusolver curand; do libraries+=,lib$name.so; done
    libraries+=,$cuda_root/lib64/stubs/libcuda.so,$prefix/nvml/lib/libnvidia-ml.so
    local includes=$cuda_root/include,$prefix/nvml/include
    [[ -d $cuda_root/include/cccl ]] && includes+=,$cuda_root/include/cccl
    options+=(--with-cuda=1 --with-cuda-arch="$cuda_arch" CUDAOPTFLAGS=-O2
      --with-cuda-include="[$includes]" --with-cuda-lib="[$libraries]")
    export LD_LIBRARY_PATH=$prefix/no-driver:$cuda_root/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  fi
  cd "$work/petsc-$petsc_version"
  export PETSC_DIR=$PWD PETSC_ARCH=build
  step configuring python3 ./configure "${options[@]}"
  step compiling make MAKE_NP="$(nproc)" all
  step installing make install
  # PETSc's CUDA header includes this one, so programs must find it too.
  [[ $flavour != cuda* ]] || cp "$prefix/nvml/include/nvml.h" "$prefix/include"
  cd /
  rm -rf "$work"
  touch "$prefix/complete" # Last, so that an interrupted build starts again.
}

mkdir -p "$(cache_dir)"
exec 9>"$prefix.lock"
flock 9
[[ -f $prefix/complete ]] || build
echo "$prefix"
