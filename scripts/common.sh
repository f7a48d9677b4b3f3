# shellcheck shell=bash
# What the scripts in this folder share. Sourcing it moves to the project's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Open MPI refuses root without these, and containers run as root.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# Without this, ccache keeps nothing that uses a precompiled header.
export CCACHE_SLOPPINESS=pch_defines,time_macros

# The first of these programs that is there. Nothing if LOCKSTEP_CONDA=0.
conda_program() { [[ ${LOCKSTEP_CONDA-} == 0 ]] || type -P micromamba mamba "${CONDA_EXE-conda}" | head -n 1 || true; }

# Puts environment.yml's compilers, libraries and mpirun first, once scripts/build has fetched them.
use_conda() {
  [[ -d build/conda/conda-meta ]] || return
  local prefix=$PWD/build/conda
  export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  export CC=$prefix/bin/x86_64-conda-linux-gnu-gcc CXX=$prefix/bin/x86_64-conda-linux-gnu-g++
  export CUDAHOSTCXX=$CXX
}
use_conda || true

# Runs scripts/build, and takes up the environment that it may just have made.
build() { scripts/build "$@" && { use_conda || true; }; }

# Installs whichever of the given Debian packages are missing. Where it can't, it names them and fails.
install_packages() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so it needs the equivalents of: $*" >&2
    return 1
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  ((EUID == 0)) || [[ -z $(conda_program) ]] || as_root+=(--non-interactive) # With conda at hand, it asks for no password.
  echo "Installing ${missing[*]}"
  if ! { "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"; }; then
    echo "Could not install these packages: ${missing[*]}" >&2
    return 1
  fi
}

# The same, but it carries on, since a cluster may offer the software as modules.
need_packages() { install_packages "$@" || true; }

# Sets up build/address, which has UBSan too, or build/thread.
configure_sanitized() {
  need_packages clang libclang-rt-dev libomp-dev
  cmake -S . -B "build/$1" -G Ninja --log-level=WARNING -DLOCKSTEP_CUDA=OFF -DCMAKE_BUILD_TYPE=Sanitized \
    -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -fsanitize=${1/address/address,undefined} -fno-sanitize-recover=all"
}
