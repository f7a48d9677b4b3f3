target_sources(lockstep_host PRIVATE
  allocator.cpp breakdown.cpp device.cpp dims.cpp iteration.cpp memory_advice.cpp waiting.cpp
  cpu/arena.cpp cpu/backend.cpp cpu/blocks.cpp cpu/cells.cpp cpu/convolution.cpp cpu/cross_entropy.cpp
  cpu/direct_convolution.cpp cpu/dropout_draws.cpp cpu/folding.cpp cpu/fused.cpp cpu/group_norm.cpp cpu/map.cpp
  cpu/matmul.cpp cpu/moments.cpp cpu/neighbours.cpp cpu/patch_convolution.cpp cpu/pool.cpp cpu/reduce.cpp
  cpu/resample.cpp cpu/row_job.cpp cpu/rows.cpp cpu/signal_shield.cpp cpu/sweep.cpp cpu/update.cpp cpu/widening.cpp)

# Replicas must stay bit-identical even if only some of their nodes have fused multiply-add.
set_source_files_properties(cpu/reduce.cpp cpu/update.cpp TARGET_DIRECTORY lockstep_host
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off SKIP_PRECOMPILE_HEADERS ON)

if(LOCKSTEP_CUDA)
  target_sources(lockstep_gpu PRIVATE
    cuda/backend.cpp cuda/card.cpp cuda/convolution.cpp cuda/convolution_forms.cpp cuda/convolution_plan.cpp
    cuda/convolution_product.cpp cuda/graph_edits.cpp cuda/matmul.cpp cuda/profiler.cpp cuda/survey.cpp cuda/tuning.cpp
    cuda/attention.cu cuda/cells.cu cuda/folding.cu cuda/group_norm.cu cuda/resample.cu cuda/rows.cu
    cuda/cross_entropy.cu cuda/fused.cu cuda/inversion.cu cuda/map.cu cuda/nearest.cu cuda/padded_matrix.cu
    cuda/pool.cu cuda/probe.cu cuda/reduce.cu cuda/row_job.cu cuda/update.cu)
  # Likewise, as ptxas chooses what to fuse for each architecture anew.
  set_source_files_properties(cuda/reduce.cu cuda/update.cu TARGET_DIRECTORY lockstep_gpu
                              PROPERTIES COMPILE_OPTIONS --fmad=false)
else()
  target_sources(lockstep_gpu PRIVATE cuda/absent.cpp)
endif()
