#include "lockstep/kernels/device.hpp"

#include "lockstep/kernels/backend.hpp"
#include "lockstep/kernels/backends.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {

Device Device::cuda(int index) {
  const GpuSurvey& gpus = survey_gpus();
  if (gpus.usable == 0) fail("cannot use a GPU: {}", gpus.reason);
  if (index < 0 || index >= gpus.usable) fail("there is no GPU {}: this process sees {}", index, gpus.usable);
  Device device;
  device.index_ = index;
  return device;
}

std::string Device::name() const { return is_cuda() ? fmt::format("cuda:{}", index_) : "cpu"; }

void kernels::Backend::lacks(const char* kernel) const { fail("{} has no kernel for {}", description(), kernel); }

kernels::Backend& Device::backend() const { return is_cuda() ? kernels::cuda_backend(index_) : kernels::cpu_backend(); }

}  // namespace lockstep
