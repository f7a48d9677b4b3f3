#include "lockstep/train/cli/execution.hpp"

#include "lockstep/kernels/text.hpp"

namespace lockstep {

void add_world_flags(Flags& flags, WorldOptions& world) {
  flags.choice("--device", world.device, {"auto", "cpu", "cuda"}, "Where to compute");
  flags.choice("--gradient-channel", world.gradient_channel, {"auto", "nccl", "host"}, "How GPUs sum their gradients");
  flags.number("--timeout", world.timeout_seconds, {0.1, 1e9}, "Seconds that a rank may be silent or stuck");
}

void add_execution_flags(Flags& flags, WorldOptions& world, StepperOptions& step) {
  flags.group("Execution");
  add_world_flags(flags, world);
  using enum Precision;
  step.tf32_convolutions = step.precision == kFp32;
  flags.choice("--precision", step.precision, step.tf32_convolutions, {"auto", "fp32", "tf32", "bf16", "fp16"},
               {{kFp32, true}, {kFp32, false}, {kTf32, false}, {kBf16, false}, {kFp16, false}},
               "auto is fp32, but for convolutions in tf32 on a GPU, as in PyTorch");
  flags.number("--bucket-mb", step.parallel.reducer.bucket_mb, {}, "The size of a bucket of gradients");
  flags.toggle("--fp16-allreduce", step.parallel.reducer.fp16, true, "Send gradients in half the bytes");
  flags.toggle("--no-graph", step.graph, false, "Launch each kernel by itself on a GPU");
  flags.toggle("--autotune", step.autotune, true, "Time a GPU's algorithms; runs then differ by rounding");
  flags.path("--trace", world.trace, "Write a timeline of the first 50 steps, for Perfetto");
}

std::string describe_hardware(const World& world) {
  std::string text = fmt::format("{} on {}", counted(world.size(), "rank"), world.device().backend().description());
  if (world.size() > 1) text += fmt::format(", summing through {}", world.group()->channel_name());
  return text;
}

}  // namespace lockstep
