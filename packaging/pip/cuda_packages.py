"""Finds the CUDA compiler for `pip install`, and asks pip for NVIDIA's packages where the machine lacks them.

scikit-build-core calls the three public hooks. CMake runs the file with its C++ compiler, and reads the path of nvcc.
"""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path

OLDEST_CUDA = (12, 4)
# NVIDIA's Python packages have no nvcc before CUDA 13. Every driver for 13 runs what any 13.x compiles for its GPUs.
PACKAGED_MAJOR = 13
PACKAGED_COMPILER = f"cuda-toolkit[nvcc,nvvm,crt,cccl,cudart,nvrtc,nvtx]=={PACKAGED_MAJOR}.*"


def _load(*names: str) -> ctypes.CDLL | None:
    for name in names:
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


def _driver_major() -> int | None:
    driver, version = _load("libcuda.so.1"), ctypes.c_int()
    return version.value // 1000 if driver and driver.cuDriverGetVersion(ctypes.byref(version)) == 0 else None


def _is_turned_off() -> bool:
    return os.environ.get("SHELLGRAPH_CUDA", "ON").upper() in ("OFF", "0", "NO", "FALSE")


def _needs_cuda() -> bool:
    return not _is_turned_off() and (_driver_major() is not None or "CUDAARCHS" in os.environ)


def _candidates() -> Iterator[str]:
    if "CUDACXX" in os.environ:
        places = [os.environ["CUDACXX"]]
    else:
        roots = [os.environ.get("CUDA_HOME"), "/usr/local/cuda"]
        roots += [f"{folder}/nvidia/cu{PACKAGED_MAJOR}" for folder in sys.path if folder]
        places = ["nvcc", *(f"{root}/bin/nvcc" for root in roots if root)]
    return filter(None, dict.fromkeys(map(shutil.which, places)))


def _release(nvcc: str) -> tuple[int, int]:
    text = subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=False).stdout
    numbers = re.search(r"release (\d+)\.(\d+)", text)
    return (int(numbers[1]), int(numbers[2])) if numbers else (0, 0)


def _problem_of(nvcc: str, host_compiler: str) -> str | None:
    major, minor = _release(nvcc)
    if (major, minor) < OLDEST_CUDA:
        return "it is older than CUDA {}.{}".format(*OLDEST_CUDA)
    if major > (driver := _driver_major() or major):
        return f"it is for CUDA {major}, and the driver for CUDA {driver}"
    host_compiler = os.environ.get("CUDAHOSTCXX", host_compiler)
    command = [nvcc, "-ccbin", host_compiler, "-E", "-x", "cu", "-include", "nvrtc.h,cuda/atomic", os.devnull]
    trial = subprocess.run(command, capture_output=True, text=True, check=False)
    return f"it fails with {host_compiler}: {trial.stderr.strip()}" if trial.returncode else None


def _find_nvcc(host_compiler: str | None = None) -> str | None:
    if _is_turned_off():
        return None
    compiler = host_compiler or shlex.split(os.environ.get("CXX") or sysconfig.get_config_var("CXX") or "c++")[0]
    return next((nvcc for nvcc in _candidates() if _problem_of(nvcc, compiler) is None), None)


def get_requires_for_dynamic_metadata(_settings: object) -> list[str]:
    can_use_packages = (_driver_major() or PACKAGED_MAJOR) >= PACKAGED_MAJOR and "CUDACXX" not in os.environ
    return [PACKAGED_COMPILER] if _needs_cuda() and can_use_packages and not _find_nvcc() else []


def dynamic_metadata(_settings: object, _project: object) -> Mapping[str, list[str]]:
    dependencies = ["petsc4py>=3.23"]
    if (nvcc := _find_nvcc()) and not _load("libcudss.so.1", "libcudss.so.0"):
        dependencies.append(f"nvidia-cudss-cu{_release(nvcc)[0]}>=1,<2")
    return {"dependencies": dependencies}


def dynamic_wheel(_settings: object) -> Mapping[str, bool]:
    return {"dependencies": True}


if __name__ == "__main__":
    if found := _find_nvcc(sys.argv[1]):
        print(Path(found).absolute())
    elif _needs_cuda():
        problems = "".join(f"\n  {nvcc}: {_problem_of(nvcc, sys.argv[1])}" for nvcc in _candidates())
        sys.exit(
            f"shellgraph has found no nvcc that it can use.{problems}\n"
            "Install a CUDA toolkit that suits the driver and the C++ compiler, or set SHELLGRAPH_CUDA=OFF."
        )
