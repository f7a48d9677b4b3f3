target_sources(lockstep_host PRIVATE
  inspect.cpp load.cpp model.cpp
  archive/archive.cpp archive/graph_reader.cpp archive/leaf_names.cpp archive/sizes.cpp archive/stored_tensors.cpp
  archive/zip.cpp
  aten/arithmetic_rows.cpp aten/call.cpp aten/creation_rows.cpp aten/indexing_rows.cpp aten/loss_rows.cpp
  aten/norm_rows.cpp aten/number_rows.cpp aten/product_rows.cpp aten/random_rows.cpp aten/reduction_rows.cpp
  aten/shape_rows.cpp aten/table.cpp aten/window_rows.cpp
  graph/problems.cpp graph/program.cpp graph/value.cpp
  passes/fusion.cpp passes/in_place.cpp passes/lifetimes.cpp passes/modes.cpp passes/samples.cpp
  run/executor.cpp run/rehearsal.cpp)
