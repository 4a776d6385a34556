# rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: shellgraph
  version: "0.1.0"

source:
  path: ../..

build:
  number: 0
  string: ${{ "cuda" ~ cuda_version | replace(".", "") if cuda_version != "none" else "nocuda" }}_${{ mpi }}_h${{ hash }}_0
  skip: not linux
  script:
    - cmake -S . -B build-package -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX="${PREFIX}" -DCMAKE_INSTALL_LIBDIR=lib
      -DPETSC_DIR="${PREFIX}" -DSHELLGRAPH_PROGRAMS=OFF -DSHELLGRAPH_CUDA=${{ "OFF" if cuda_version == "none" else "ON" }}
      -DCMAKE_CUDA_ARCHITECTURES="${{ cuda_architectures }}" ${{ env.get("SHELLGRAPH_CMAKE_ARGS", default="") }}
    - cmake --build build-package --parallel "${CPU_COUNT}"
    - cmake --install build-package
    - ${PYTHON} -m pip install ./python --no-deps --no-build-isolation

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - cmake >=3.31
    - ninja
    - pkg-config
    - if: cuda_version != "none"
      then:
        - cuda-nvcc ${{ cuda_version }}.*
  host:
    - ${{ mpi }}
    - petsc ${{ petsc }}.* ${{ petsc_build }}*
    - petsc4py
    - python
    - pip
    - setuptools
    - if: cuda_version != "none"
      then:
        - cuda-version ${{ cuda_version }}.*
        - cuda-cudart-dev
        - cuda-nvrtc-dev
    - if: petsc_build is startingwith("cuda")
      then:
        - libcublas-dev
        - libcufft-dev
        - libcusolver-dev
        - libcusparse-dev
  run:
    # The library reads PETSc's private structs, which change with the minor version.
    - petsc ${{ petsc }}.* ${{ petsc_build }}*
    - petsc4py
    - python
    - if: cuda_version != "none"
      then:
        - libcudss 0.7.1.*|1.*

tests:
  - python:
      imports: [shellgraph]
      pip_check: false
  - script:
      - (shellgraph check || true) | grep "gives the right answer"

about:
  summary: PETSc solves and matrix-free operators as CUDA graphs
