#include "lockstep/comm/job/world.hpp"

#include <algorithm>

#include "lockstep/engine/batch_context.hpp"
#include "lockstep/kernels/environment.hpp"

namespace lockstep {
namespace {

Device choose_device(DeviceChoice choice, int turn) {
  if (choice == DeviceChoice::kCpu) return Device::cpu();
  const GpuSurvey& gpus = survey_gpus();
  if (choice == DeviceChoice::kAuto && gpus.usable == 0 && !gpus.broken) return Device::cpu();
  return Device::cuda(turn % std::max(gpus.usable, 1));
}

std::shared_ptr<Group> make_group(std::unique_ptr<Transport> transport, Device device, GradientChannel choice) {
  auto channel = choose_channel(*transport, device, choice);
  return std::make_shared<Group>(std::move(transport), device, std::move(channel));
}

}  // namespace

World World::join(int& argc, char**& argv, const WorldOptions& options) {
  return {std::make_shared<Session>(argc, argv, WatchOptions{Seconds(options.timeout_seconds)}), options};
}

World::World(std::shared_ptr<Session> session, const WorldOptions& options)
    : session_(std::move(session)), gradient_channel_(options.gradient_channel) {
  auto transport = session_->connect();
  node_ = NodeShare::discover(*transport);
  if (!environment_number("OMP_NUM_THREADS")) set_cpu_threads(node_.cores);
  set_unplanned_stream(transport->rank());
  const Device device = choose_device(options.device, node_.gpu_turn);
  group_ = make_group(std::move(transport), device, gradient_channel_);
}

std::shared_ptr<Group> World::split(int part) const {
  return make_group(transport().split(part), device(), gradient_channel_);
}

World World::subworld(int part) const {
  World smaller = *this;
  smaller.group_ = split(part);
  return smaller;
}

}  // namespace lockstep
