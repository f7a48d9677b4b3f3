# The production GPU sources, built by the host's compiler and linked to a simulated device in place of NVIDIA's
# libraries. Only NVIDIA's headers are used.

find_package(Boost CONFIG REQUIRED COMPONENTS context)
set(LOCKSTEP_CUDASIM_SANITIZERS address,undefined CACHE STRING "For the simulated device: address,undefined or thread")
set(sanitize -fsanitize=${LOCKSTEP_CUDASIM_SANITIZERS} -fno-sanitize-recover=all)

get_target_property(gpu_sources lockstep_gpu SOURCES)
set(kernel_sources ${gpu_sources} simulator_test.cu)
list(FILTER kernel_sources INCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX
                            COMPILE_OPTIONS "-include;${CMAKE_CURRENT_SOURCE_DIR}/tensor_cores.hpp")

lockstep_test_objects(cudasim ${gpu_sources}
  cards.cpp convolution.cpp cublaslt.cpp cudasim.cpp cudnn.cpp graph_nodes.cpp grid.cpp memory.cpp nccl.cpp
  runtime.cpp streams.cpp traffic.cpp)
target_include_directories(cudasim SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})
target_compile_options(cudasim PUBLIC ${sanitize} -g1 -fno-strict-aliasing)
target_link_options(cudasim PUBLIC ${sanitize})
target_link_libraries(cudasim PUBLIC Boost::context MPI::MPI_CXX ${CMAKE_DL_LIBS})
# Its arrays have been checked as wholes before it loops over them.
set_source_files_properties(convolution.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

function(lockstep_simulated_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;OBJECTS")
  add_executable(${name} ${arg_SOURCES})
  lockstep_configure(${name})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE cudasim lockstep_host ${arg_OBJECTS})
  if(name MATCHES _tests$)
    target_link_libraries(${name} PRIVATE test_support GTest::gtest_main)
  endif()
endfunction()

lockstep_simulated_program(sim_unit_tests OBJECTS unit_test_objects gpu_test_objects)
lockstep_simulated_program(sim_rank_tests SOURCES nccl_overhead_test.cpp OBJECTS rank_test_objects)
lockstep_simulated_program(simulator_tests SOURCES jobs_test.cpp memory_test.cpp overhead_test.cpp refusals_test.cpp
                           imported_test.cpp simulator_test.cu two_heads_test.cpp)
target_sources(simulator_tests PRIVATE examples_test.cpp)
foreach(example transformer two_heads unet)
  lockstep_simulated_program(sim_${example} SOURCES ${PROJECT_SOURCE_DIR}/examples/${example}.cpp)
endforeach()
lockstep_simulated_program(sim_aracena_cnn SOURCES ${PROJECT_SOURCE_DIR}/apps/aracena_cnn.cpp)
lockstep_simulated_program(sim_lockstep SOURCES ${PROJECT_SOURCE_DIR}/apps/lockstep.cpp)
lockstep_simulated_program(sim_faulty_job SOURCES ${PROJECT_SOURCE_DIR}/tests/apps/faulty_job.cpp)
lockstep_simulated_program(nccl_misuse SOURCES nccl_misuse.cpp)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/tests/golden ${CMAKE_CURRENT_BINARY_DIR}/golden SYMBOLIC)

# OpenMP's threads are beyond the sanitizers' sight, and exact sizes put a fence right after each tensor.
set(on_gpu LOCKSTEP_TEST_GPU=1 LOCKSTEP_EXACT_ALLOCATIONS=1 OMP_NUM_THREADS=1)
lockstep_test(cudasim_ops cudasim ENVIRONMENT ${on_gpu} COMMAND sim_unit_tests --gtest_filter=OpTable.*_cuda)
if(LOCKSTEP_CUDASIM_SANITIZERS STREQUAL thread)
  # The host's code is not instrumented, so TSan would take the loader's thread for a race.
  lockstep_test(cudasim_itself cudasim ENVIRONMENT ${on_gpu} COMMAND simulator_tests --gtest_filter=Simulator.*)
  return()
endif()
lockstep_test(cudasim_itself cudasim ENVIRONMENT ${on_gpu} COMMAND simulator_tests)
foreach(half 0 1)  # As one test, it would run on alone while the other cores idle.
  lockstep_test(cudasim_training_${half} cudasim ENVIRONMENT ${on_gpu} GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=${half}
                COMMAND sim_unit_tests --gtest_filter=*/cuda:Gpu.*:LongAxes.*)
endforeach()
lockstep_test(cudasim_nccl cudasim RANKS 2 ENVIRONMENT ${on_gpu} CUDASIM_DEVICES=2 COMMAND sim_rank_tests)
lockstep_test(cudasim_folds cudasim RANKS 4 ENVIRONMENT ${on_gpu} CUDASIM_DEVICES=4 NCCL_GRAPH_MIXING_SUPPORT=0
              COMMAND sim_rank_tests --gtest_filter=Ranks.*Folds*:Ranks.Split*)
lockstep_test(cudasim_shared_gpu cudasim RANKS 2 ENVIRONMENT ${on_gpu} COMMAND sim_rank_tests --gtest_filter=Ranks.*)
