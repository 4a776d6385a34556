from pathlib import Path

from spack.package import conflicts, depends_on, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Shellgraph(CMakePackage, CudaPackage):
    """PETSc solves and matrix-free operators as CUDA graphs."""

    # The clone that this file lies in.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.24:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("mpi")
    depends_on("petsc@3.23:+mpi+shared")
    depends_on("cuda@12.4:", when="+cuda")
    conflicts("cuda_arch=none", when="+cuda", msg="name the GPU, as in cuda_arch=90")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define("PETSC_DIR", self.spec["petsc"].prefix),
            self.define("SHELLGRAPH_PROGRAMS", False),
            self.define_from_variant("SHELLGRAPH_CUDA", "cuda"),
        ]
        if self.spec.satisfies("+cuda"):
            arguments.append(self.define("CMAKE_CUDA_ARCHITECTURES", self.spec.variants["cuda_arch"].value))
        return arguments
