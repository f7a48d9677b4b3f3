find_package(GTest REQUIRED)

# Tests are compiled once, and linked both to the library and, in cudasim/, to the simulated device.
function(lockstep_test_objects name)
  add_library(${name} OBJECT ${ARGN})
  lockstep_configure(${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PUBLIC GTest::gtest nlohmann_json::nlohmann_json lockstep::zip)
endfunction()

lockstep_test_objects(test_support support/support.cpp support/hdf5_edits.cpp support/hdf5_files.cpp)
target_link_libraries(test_support PRIVATE HDF5::HDF5)
lockstep_test_objects(unit_test_objects
  ops/function_cases.cpp ops/fused_cases.cpp ops/general_cases.cpp ops/layer_cases.cpp ops/loss_cases.cpp
  ops/op_table_test.cpp
  ops/pattern_cases.cpp ops/point_cases.cpp ops/reference.cpp ops/row_cases.cpp ops/sequence_cases.cpp
  ops/window_cases.cpp
  unit/aracena_test.cpp unit/cache_test.cpp unit/embedding_test.cpp unit/engine_test.cpp unit/files_test.cpp
  unit/fine_tuning_test.cpp unit/flags_test.cpp unit/folds_test.cpp unit/functions_test.cpp unit/hdf5_meaning_test.cpp
  unit/hdf5_test.cpp unit/heads_test.cpp unit/images_test.cpp unit/importer_test.cpp unit/integers_test.cpp
  unit/kernels_test.cpp unit/las_meaning_test.cpp unit/launch_test.cpp unit/layers_test.cpp unit/loader_test.cpp
  unit/losses_test.cpp unit/metrics_test.cpp unit/models_test.cpp unit/own_arrays_test.cpp unit/plots_test.cpp
  unit/points_test.cpp unit/pytorch_test.cpp unit/rasters_test.cpp unit/recompute_test.cpp unit/report_test.cpp
  unit/resume_test.cpp unit/schedule_test.cpp unit/sequences_test.cpp unit/signals_test.cpp unit/sweep_test.cpp
  unit/table_test.cpp unit/trainer_test.cpp unit/training_test.cpp unit/window_test.cpp)
if(TARGET lockstep::laszip)
  target_sources(unit_test_objects PRIVATE unit/laz_test.cpp)
  target_link_libraries(unit_test_objects PRIVATE lockstep::laszip)
else()
  target_sources(unit_test_objects PRIVATE unit/laz_absent_test.cpp)
endif()
lockstep_test_objects(rank_test_objects ranks/cache_test.cpp ranks/losses_test.cpp ranks/ranks_test.cpp)
lockstep_test_objects(app_test_objects
  apps/aracena_cnn_test.cpp apps/aracena_mlp_test.cpp apps/benchmarks_test.cpp apps/biomass_test.cpp apps/data_test.cpp
  apps/doubtful_data_test.cpp apps/examples_test.cpp apps/image_apps_test.cpp apps/imported_test.cpp
  apps/lidar_cnn_test.cpp apps/limits_test.cpp apps/report_test.cpp apps/sweep_test.cpp apps/two_heads_test.cpp
  apps/weights_test.cpp)
if(TARGET lockstep::hts AND TARGET lockstep::BigWig)
  target_sources(unit_test_objects PRIVATE unit/genome_test.cpp)
  target_sources(app_test_objects PRIVATE apps/genome_test.cpp)
  lockstep_test_objects(stand_in_objects ../data/genome/bigwig_absent.cpp ../data/genome/fasta_absent.cpp)  # To compile.
else()
  message(NOTICE "htslib or libBigWig was not found, so the tests of genomics files are left out.")
endif()
lockstep_test_objects(cluster_test_objects apps/failures_test.cpp apps/folder_lock_test.cpp apps/rendezvous_test.cpp
                                           apps/stopping_test.cpp)
lockstep_precompile(unit_test_objects <gtest/gtest.h>)
lockstep_precompile(app_test_objects <gtest/gtest.h> <nlohmann/json.hpp>)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/apps/start_ranks ${CMAKE_CURRENT_BINARY_DIR}/start_ranks SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/golden ${CMAKE_CURRENT_BINARY_DIR}/golden SYMBOLIC)

foreach(kind unit rank app cluster)
  lockstep_add_program(${kind}_tests)
  target_link_libraries(${kind}_tests PRIVATE ${kind}_test_objects test_support GTest::gtest_main)
endforeach()
lockstep_add_program(faulty_job apps/faulty_job.cpp)
foreach(example transformer two_heads unet)
  lockstep_add_program(${example} ../examples/${example}.cpp)
endforeach()

lockstep_test_objects(fuzz_objects fuzz/parsers.cpp)  # Only the build of scripts/fuzz links it.
if(CMAKE_BUILD_TYPE STREQUAL Sanitized)
  # The parsers once more, in place of the library's, with the coverage that guides libFuzzer.
  file(GLOB_RECURSE importer_sources ../importer/*.cpp)
  add_executable(fuzz_parsers EXCLUDE_FROM_ALL ${importer_sources}
    ../data/aracena/pairing.cpp ../data/images/file_bytes.cpp ../data/images/records.cpp ../data/points/las.cpp
    ../data/hdf5/npy.cpp ../data/points/plot_table.cpp ../data/points/units.cpp
    ../data/text/table.cpp ../data/text/table_cell.cpp ../engine/safetensors.cpp
    ../train/checkpoint/file.cpp)
  lockstep_configure(fuzz_parsers)
  target_compile_options(fuzz_parsers PRIVATE -fsanitize=fuzzer-no-link)
  target_link_libraries(fuzz_parsers PRIVATE fuzz_objects lockstep -fsanitize=fuzzer)
endif()

# lockstep_test(name label [RANKS n] [ENVIRONMENT ...] COMMAND program arguments...)
function(lockstep_test name label)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" RANKS "ENVIRONMENT;COMMAND")
  list(POP_FRONT arg_COMMAND program)
  if(arg_RANKS)
    set(launcher ${MPIEXEC_EXECUTABLE} --oversubscribe -np ${arg_RANKS})
  endif()
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:${program}> --gtest_brief=1 ${arg_COMMAND})
  list(APPEND arg_ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
  set_tests_properties(${name} PROPERTIES LABELS ${label} ENVIRONMENT "${arg_ENVIRONMENT}" TIMEOUT 900
                                          FAIL_REGULAR_EXPRESSION " 0 tests from ")
  if(arg_RANKS OR label STREQUAL apps)
    set_tests_properties(${name} PROPERTIES PROCESSORS 4)  # Ranks that wait for a core keep the others spinning.
  endif()
endfunction()

lockstep_test(unit unit COMMAND unit_tests)
foreach(bits 128 256)
  lockstep_test(ops_${bits}_bit_vectors unit ENVIRONMENT LOCKSTEP_VECTOR_BITS=${bits}
                COMMAND unit_tests --gtest_filter=OpTable.*_cpu:PyTorch.*cpu)
endforeach()
foreach(ranks 2 3 4)
  lockstep_test(ranks_${ranks} ranks RANKS ${ranks} COMMAND rank_tests)
endforeach()
if(NOT CMAKE_CXX_FLAGS MATCHES sanitize=thread)  # OpenMP's threads are beyond its sight.
  lockstep_test(ranks_with_threads ranks RANKS 2 ENVIRONMENT OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive COMMAND rank_tests)
  set(clipping $<TARGET_FILE:rank_tests> --gtest_brief=1 --gtest_filter=Ranks.Clip*)
  add_test(NAME ranks_unlike COMMAND ${MPIEXEC_EXECUTABLE} --oversubscribe -np 1 env OMP_NUM_THREADS=3 ${clipping}
                                     : -np 1 env OMP_NUM_THREADS=1 LOCKSTEP_VECTOR_BITS=128 ${clipping})
  set_tests_properties(ranks_unlike PROPERTIES LABELS ranks TIMEOUT 900 PROCESSORS 4
                       ENVIRONMENT "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
endif()
if(LOCKSTEP_GLOO)
  add_test(NAME ranks_gloo COMMAND ${CMAKE_CURRENT_BINARY_DIR}/start_ranks 3 $<TARGET_FILE:rank_tests> --gtest_brief=1)
  set_tests_properties(ranks_gloo PROPERTIES LABELS ranks TIMEOUT 900 PROCESSORS 4)
endif()
add_test(NAME ranks_tcp COMMAND ${CMAKE_CURRENT_BINARY_DIR}/start_ranks 3 $<TARGET_FILE:rank_tests> --gtest_brief=1)
set_tests_properties(ranks_tcp PROPERTIES LABELS ranks ENVIRONMENT LOCKSTEP_GLOO=0 TIMEOUT 900 PROCESSORS 4)
lockstep_test(failures_tcp apps ENVIRONMENT LOCKSTEP_GLOO=0
              COMMAND cluster_tests --gtest_filter=Failures.ARankThatDies*/TCP:Failures.ARankThatFreezes*/TCP)
lockstep_test(apps apps COMMAND app_tests)
lockstep_test(cluster apps COMMAND cluster_tests)
add_test(NAME installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/embedding/installed ${PROJECT_BINARY_DIR}
                                ${CMAKE_CXX_COMPILER} "${CMAKE_CXX_FLAGS}")
set_tests_properties(installed PROPERTIES LABELS embedding TIMEOUT 900 PROCESSORS 4
                     ENVIRONMENT "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
file(GLOB examples ${PROJECT_SOURCE_DIR}/examples/*.cpp)
lockstep_test_objects(example_objects ${examples})  # For our warnings, and for clang-tidy.
target_link_libraries(example_objects PRIVATE MPI::MPI_CXX)
if(TARGET kernel_rates)
  target_sources(app_test_objects PRIVATE apps/rates_test.cpp)
endif()

if(LOCKSTEP_CUDA)
  lockstep_test_objects(gpu_test_objects gpu/gpu_test.cpp gpu/long_axes_test.cpp)
  lockstep_add_program(gpu_tests gpu/two_heads_test.cpp)  # Only scripts/gpu-check runs it.
  target_link_libraries(gpu_tests PRIVATE gpu_test_objects test_support GTest::gtest_main)
  add_custom_target(gpu_check_programs DEPENDS programs kernel_rates unit_tests rank_tests gpu_tests two_heads)

  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_INCLUDES ${CUDNN_INCLUDE_DIR})
  check_cxx_source_compiles("#include <cudnn_version.h>\nint main() { static_assert(CUDNN_VERSION >= 90800); }"
                            CUDNN_PLANS_WITHOUT_A_GPU)
  if(CUDNN_PLANS_WITHOUT_A_GPU)
    lockstep_add_program(cudnn_plan_tests gpu/cudnn_plans_test.cpp)
    target_link_libraries(cudnn_plan_tests PRIVATE test_support GTest::gtest_main lockstep::cudnn CUDA::cudart)
    lockstep_test(cudnn_plans cudnn COMMAND cudnn_plan_tests)
  endif()

  # The same objects with the stand-ins of a build without CUDA, so that this build checks those too.
  add_executable(aracena_cnn_without_cuda ../apps/aracena_cnn.cpp ../comm/group/nccl_absent.cpp ../kernels/cuda/absent.cpp)
  lockstep_configure(aracena_cnn_without_cuda)
  target_link_libraries(aracena_cnn_without_cuda PRIVATE lockstep_host)
  add_test(NAME without_cuda COMMAND aracena_cnn_without_cuda --device cuda)
  set_tests_properties(without_cuda PROPERTIES LABELS apps PASS_REGULAR_EXPRESSION "this build has no CUDA")

  add_subdirectory(cudasim)
endif()
