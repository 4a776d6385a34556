# What the recipe is built for. Override one with, for example, --variant cuda_version=none.
petsc: ["3.26"]
petsc_build: [real]
mpi: [openmpi]
cuda_version: ["12.9"]
cuda_architectures: ["80;90"]
c_compiler_version: ["14"]
cxx_compiler_version: ["14"]
