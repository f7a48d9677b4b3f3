# The library is made of two sets of objects: lockstep_host, and lockstep_gpu, which holds all that calls NVIDIA's
# libraries, or else the stand-ins of a build without CUDA. The tests link lockstep_host to a simulated device too.

# From the bottom up: a folder includes only those before it.
set(LOCKSTEP_FOLDERS kernels engine data comm layers importer train)

# Headers are included as "lockstep/<folder>/<name>.hpp", in the tree as when installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/lockstep)
foreach(folder IN LISTS LOCKSTEP_FOLDERS)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/include/lockstep/${folder} SYMBOLIC)
endforeach()

add_library(lockstep_headers INTERFACE)
target_include_directories(lockstep_headers INTERFACE ${PROJECT_BINARY_DIR}/include)
target_compile_features(lockstep_headers INTERFACE cxx_std_20)
target_link_libraries(lockstep_headers INTERFACE fmt::fmt)

# Gives one of our own targets the project's language level and warnings.
function(lockstep_configure target)
  set(cxx_flags -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    list(APPEND cxx_flags -Wno-restrict)  # It fires falsely on "text" + std::string.
  endif()
  # A spilled register or a double in a kernel costs more than any tuning wins back. But another compiler may spill
  # where ours does not, and its user would rather have a slower kernel than none.
  set(cuda_flags -std=c++20 --expt-relaxed-constexpr -Xcompiler=-Wall,-Wextra
                 -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warn-on-double-precision-use)
  if(LOCKSTEP_WERROR)
    list(APPEND cxx_flags -Werror)
    list(APPEND cuda_flags --Werror=all-warnings -Xptxas=--warning-as-error)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>"
                                           "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_link_libraries(${target} PUBLIC lockstep_headers)
endfunction()

# Parses once, and not for each of the target's files, the standard headers that most include, and any that are given.
# Only for GCC, since Clang refuses a precompiled header that ccache has kept while the system's headers were touched.
function(lockstep_precompile target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory>
                              <optional> <set> <span> <string> <variant> <vector> <fmt/core.h> ${ARGN})
    # A precompiled <string> loses the pragmas that silence these false warnings.
    target_compile_options(${target} PRIVATE -Wno-stringop-overflow -Wno-stringop-overread -Wno-array-bounds)
  endif()
endfunction()

add_library(lockstep_host OBJECT)
lockstep_configure(lockstep_host)
lockstep_precompile(lockstep_host)
# Without the first two, the compiler keeps loops with a square root or a comparison scalar. Neither changes a result.
target_compile_options(lockstep_host PRIVATE -fno-math-errno -fno-trapping-math)
target_compile_definitions(lockstep_host PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
target_link_libraries(lockstep_host PRIVATE lockstep::dnnl OpenMP::OpenMP_CXX MPI::MPI_CXX HDF5::HDF5 Threads::Threads
                                            nlohmann_json::nlohmann_json CLI11::CLI11 lockstep::xxhash)
target_link_libraries(lockstep_host PRIVATE tomlplusplus::tomlplusplus JPEG::JPEG PNG::PNG TIFF::TIFF ZLIB::ZLIB)
target_link_libraries(lockstep_host PRIVATE lockstep::deflate lockstep::lzf lockstep::zip Boost::headers
                                            $<TARGET_NAME_IF_EXISTS:lockstep::iconv>)
target_include_directories(lockstep_host SYSTEM PRIVATE ${UTF8CPP_INCLUDE_DIR})

add_library(lockstep_gpu OBJECT)
lockstep_configure(lockstep_gpu)
if(LOCKSTEP_CUDA)
  target_link_libraries(lockstep_gpu PRIVATE CUDA::cudart CUDA::cublasLt lockstep::cudnn lockstep::nccl ${CMAKE_DL_LIBS})
endif()

add_library(lockstep STATIC)
add_library(lockstep::lockstep ALIAS lockstep)
target_link_libraries(lockstep PUBLIC lockstep_headers PRIVATE lockstep_host lockstep_gpu)
if(NOT PROJECT_IS_TOP_LEVEL)  # The parent may use a header's old path. Our own code may not.
  include(${CMAKE_CURRENT_LIST_DIR}/Headers.cmake)
  lockstep_write_forwarding_headers(${PROJECT_BINARY_DIR}/forwarding/lockstep)
  target_include_directories(lockstep INTERFACE ${PROJECT_BINARY_DIR}/forwarding)
endif()

function(lockstep_add_program name)
  add_executable(${name} ${ARGN})
  lockstep_configure(${name})
  target_link_libraries(${name} PRIVATE lockstep)
endfunction()
