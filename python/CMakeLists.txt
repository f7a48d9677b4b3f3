# What pip builds: the `lockstep` program alone, which goes inside the Python package. See pyproject.toml.
cmake_minimum_required(VERSION 3.22)
project(lockstep_python NONE)

if(NOT "$ENV{LOCKSTEP_PROGRAM}" STREQUAL "")
  if(NOT IS_ABSOLUTE "$ENV{LOCKSTEP_PROGRAM}" OR NOT EXISTS "$ENV{LOCKSTEP_PROGRAM}")
    message(FATAL_ERROR "LOCKSTEP_PROGRAM is $ENV{LOCKSTEP_PROGRAM}. It must be the whole path of build/apps/lockstep.")
  endif()
  file(REAL_PATH "$ENV{LOCKSTEP_PROGRAM}" program)
  install(PROGRAMS ${program} DESTINATION lockstep/bin RENAME lockstep)
else()
  enable_language(C CXX)
  set(LOCKSTEP_PROGRAMS ON CACHE BOOL "")
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # It then finds the libraries of modules and environments.
  add_subdirectory(.. lockstep EXCLUDE_FROM_ALL)
  set_target_properties(lockstep_utility PROPERTIES EXCLUDE_FROM_ALL OFF)
  install(TARGETS lockstep_utility DESTINATION lockstep/bin)
endif()
install(PROGRAMS command DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME lockstep)
