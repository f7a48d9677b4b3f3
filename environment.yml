# All that a build needs, without root. scripts/build makes this environment when it cannot install packages.
# For the GPU, load the cluster's CUDA, cuDNN and NCCL beside it.
name: lockstep
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc_linux-64=13 # CUDA 12.4 and later take it as their host compiler.
  - gxx_linux-64=13
  - sysroot_linux-64=2.28 # RHEL 8's C library, the oldest that will do.
  - cmake>=3.22
  - ninja
  - ccache
  - onednn=3
  - openmpi=5
  - hdf5=*=nompi_*
  - fmt
  - cli11
  - tomlplusplus
  - nlohmann_json
  - libprotobuf
  - utfcpp
  - xxhash
  - zlib
  - libdeflate
  - liblzf
  - libjpeg-turbo
  - libpng
  - libtiff
  - libzip
  - laszip
  - gtest
  - benchmark
  - libboost-devel
