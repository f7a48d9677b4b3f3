target_sources(lockstep_host PRIVATE
  ops/ranks.cpp recompute.cpp
  accumulator.cpp autocast.cpp autograd.cpp batch_context.cpp checksum.cpp compute.cpp files.cpp layout.cpp
  spatial.cpp ops/pad.cpp ops/resize.cpp
  dropout_key.cpp product.cpp ops/attention.cpp ops/einsum.cpp ops/embedding.cpp ops/norms.cpp ops/recurrent.cpp
  ops/softmax.cpp attention/blocks.cpp attention/one_kernel.cpp
  optimizer.cpp parameters.cpp random.cpp safetensors.cpp schedule.cpp state_dict.cpp tensor.cpp tensors.cpp
  ops/along.cpp ops/noise.cpp ops/patterns.cpp ops/scatter.cpp
  trace.cpp indexing.cpp normalization.cpp octree.cpp ops/indexed.cpp ops/masks.cpp ops/operand.cpp ops/points.cpp
  ops/elementwise.cpp ops/fused.cpp ops/matmul.cpp ops/reduce.cpp ops/shape.cpp ops/window.cpp
  pending_file.cpp)
