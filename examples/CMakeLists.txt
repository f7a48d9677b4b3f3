# A project of its own, which uses an installed Lockstep:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.22)
project(lockstep_examples LANGUAGES CXX)

find_package(lockstep 0.1 REQUIRED)
foreach(example custom_op custom_task mpi_host own_loop split_batch transformer two_heads unet)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE lockstep::lockstep)
endforeach()

find_package(MPI REQUIRED COMPONENTS CXX)  # Only this one calls MPI itself.
target_link_libraries(mpi_host PRIVATE MPI::MPI_CXX)
