set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)  # Only headers.
find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_package(Protobuf CONFIG QUIET)  # From version 22 on, only its own package knows what it links to.
if(Protobuf_FOUND)
  set(LOCKSTEP_PROTOBUF_SEARCH "CONFIG HINTS \"${Protobuf_DIR}\"")
else()
  find_package(Protobuf 3.15 MODULE REQUIRED)
endif()

# The installed package looks for these by name. The find modules of HDF5 and CUDA would need more compilers.
set(LOCKSTEP_LIBRARY_FILES ${HDF5_C_LIBRARIES} JPEG::JPEG PNG::PNG ${TIFF_LIBRARIES} ZLIB::ZLIB)

# Sets <variable>_INCLUDE_DIR and <variable>_LIBRARY, or leaves them false. Further arguments are hints.
function(lockstep_look_for variable header library)
  set(hints ${${variable}_ROOT} $ENV{${variable}_ROOT} ${ARGN})
  find_path(${variable}_INCLUDE_DIR ${header} HINTS ${hints} PATH_SUFFIXES include)
  find_library(${variable}_LIBRARY ${library} HINTS ${hints} PATH_SUFFIXES lib lib64)
endfunction()

# Defines the imported target `name` for a library that has no usable CMake package.
function(lockstep_find_library name header library)
  string(MAKE_C_IDENTIFIER ${library} variable)
  string(TOUPPER ${variable} variable)
  lockstep_look_for(${variable} ${header} ${library} ${ARGN})
  if(NOT ${variable}_INCLUDE_DIR OR NOT ${variable}_LIBRARY)
    message(FATAL_ERROR "Cannot find ${header} and lib${library}. Set ${variable}_ROOT to where they are installed."
                        " cuDNN and NCCL are not needed with -DLOCKSTEP_CUDA=OFF.")
  endif()
  set(LOCKSTEP_LIBRARY_FILES ${LOCKSTEP_LIBRARY_FILES} ${${variable}_LIBRARY} PARENT_SCOPE)
  add_library(${name} UNKNOWN IMPORTED)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${${variable}_LIBRARY}
                                           INTERFACE_INCLUDE_DIRECTORIES ${${variable}_INCLUDE_DIR})
endfunction()

# oneDNN's own package would demand OpenCL's headers on Debian, for a GPU runtime that we don't use.
lockstep_find_library(lockstep::dnnl oneapi/dnnl/dnnl.hpp dnnl)
lockstep_find_library(lockstep::xxhash xxhash.h xxhash)
lockstep_find_library(lockstep::deflate libdeflate.h deflate)
lockstep_find_library(lockstep::lzf liblzf/lzf.h lzf)
lockstep_find_library(lockstep::zip zip.h zip)  # Its package on Debian demands its programs too.

# iconv is in the C library, but where GNU libiconv is installed, as under conda, its header renames the functions.
lockstep_look_for(ICONV iconv.h iconv)
if(ICONV_LIBRARY)
  lockstep_find_library(lockstep::iconv iconv.h iconv)
endif()

lockstep_look_for(GLOO gloo/allreduce.h gloo)
cmake_dependent_option(LOCKSTEP_GLOO "Connect ranks that MPI does not" ON "GLOO_INCLUDE_DIR;GLOO_LIBRARY" OFF)
if(LOCKSTEP_GLOO)
  lockstep_find_library(lockstep::gloo gloo/allreduce.h gloo)
endif()

# Defines lockstep::<library> if it is there. It must be, if <variable>_ROOT is set.
macro(lockstep_find_optional variable header library)
  lockstep_look_for(${variable} ${header} ${library})
  if(${variable}_INCLUDE_DIR AND ${variable}_LIBRARY OR ${variable}_ROOT)
    lockstep_find_library(lockstep::${library} ${header} ${library})
  endif()
endmacro()
lockstep_find_optional(LASZIP laszip/laszip_api.h laszip)
option(LOCKSTEP_GENOMICS "Read FASTA and bigWig files, if htslib and libBigWig are found" ON)
if(LOCKSTEP_GENOMICS)
  lockstep_find_optional(HTS htslib/faidx.h hts)
  lockstep_find_optional(BIGWIG bigWig.h BigWig)
endif()

if(LOCKSTEP_CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  # Not "native": programs are built on login nodes, and run on whichever cards the queue gives them.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    if(CUDAToolkit_VERSION VERSION_LESS 13)
      set(CMAKE_CUDA_ARCHITECTURES 70-real 80-real 90)
    else()
      set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
    endif()
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
    endif()
  endif()
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # CUDA::cudart is linked by name, for C++ sources too.
  enable_language(CUDA)
  list(APPEND LOCKSTEP_LIBRARY_FILES CUDA::cudart CUDA::cublasLt)
  lockstep_find_library(lockstep::cudnn cudnn.h cudnn ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_BIN_DIR}/..)
  lockstep_find_library(lockstep::nccl nccl.h nccl ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_BIN_DIR}/..)
endif()
