#include "lockstep/comm/group/group.hpp"

#include <algorithm>
#include <sstream>

#include "lockstep/engine/compute.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/memory_advice.hpp"

namespace lockstep {
namespace {

std::pair<std::string, std::string> first_differing_lines(const std::string& a, const std::string& b) {
  std::istringstream first(a), second(b);
  std::pair<std::string, std::string> lines;
  while (lines.first == lines.second && (first || second)) {
    if (!std::getline(first, lines.first)) lines.first = "nothing more";
    if (!std::getline(second, lines.second)) lines.second = "nothing more";
  }
  return lines;
}

}  // namespace

Group::Group(std::unique_ptr<Transport> transport, Device device)
    : transport_(std::move(transport)),
      device_(device),
      channel_(choose_channel(*transport_, device, GradientChannel::kAuto)) {
  transport_->set_owner(*this);
}

Group::Group(std::unique_ptr<Transport> transport, Device device, std::unique_ptr<Channel> channel)
    : transport_(std::move(transport)), device_(device), channel_(std::move(channel)) {
  transport_->set_owner(*this);
}

void Group::start_sum(const Tensor& tensor, const char* name) {
  const bool summable = tensor.dtype() == DType::kFloat32 || tensor.dtype() == DType::kFloat16;
  if (tensor.device() != device_ || !summable || !tensor.is_dense(tensor.order())) {
    fail("all_reduce: the tensor must be dense, float32 or float16, and on {}", device_.name());
  }
  if (channel_) channel_->start_sum(tensor, name);
}

void Group::follow_asides() {
  if (channel_) channel_->follow_asides(device_.backend());
}

void Group::finish() {
  if (!channel_) return;
  device_.backend().run(kernels::PressStopwatch{nanoseconds_waited_.data<int64_t>(), /*stops=*/false});
  channel_->finish();
  device_.backend().run(kernels::PressStopwatch{nanoseconds_waited_.data<int64_t>(), /*stops=*/true});
}

double Group::seconds_waited() const { return static_cast<double>(nanoseconds_waited_.item<int64_t>()) / 1e9; }

void Group::all_reduce(const Tensor& tensor) {
  start_sum(tensor);
  channel_ && channel_->capturable() ? channel_->finish() : finish();
}

void Group::broadcast(const StateDict& state) {
  if (size() == 1) return;
  std::string outline;
  for (const auto& [name, tensor] : state) {
    outline += fmt::format("{} {} {}{}\n", name, name_of(tensor.dtype()), tensor.shape().str(),
                           tensor.requires_grad() ? ", trained" : "");
  }
  require_same(outline, "models");
  for (const auto& [name, tensor] : state) {
    const Tensor host = compute::exported(tensor, tensor.dtype());
    transport_->broadcast(std::span(host.data<std::byte>(), host.bytes()), 0, "the broadcast of weights");
    tensor.copy_from(host);
  }
}

std::string Group::on_first_rank(const std::function<std::string()>& job) {
  constexpr std::string_view kWhat = "rank 0's work on the run's files";
  std::string text;
  bool failed = false;
  try {
    if (rank() == 0) text = job();
  } catch (const std::exception& error) {
    text = kernels::message_of(error);
    failed = true;
  }
  std::array<size_t, 2> outcome = {failed ? 1U : 0U, text.size()};
  transport_->broadcast(std::as_writable_bytes(std::span(outcome)), 0, kWhat);
  text.resize(outcome[1]);
  transport_->broadcast(std::as_writable_bytes(std::span(text)), 0, kWhat);
  if (outcome[0] != 0) throw Error(text);
  return text;
}

void Group::require_same(const std::string& text, std::string_view what) {
  // Only hashes go round, unless they differ.
  const std::string step = fmt::format("the comparison of {}", what);
  const auto hashes = transport_->gather(std::to_string(std::hash<std::string>{}(text)), step);
  const auto odd = std::find_if(hashes.begin(), hashes.end(), [&](const auto& hash) { return hash != hashes[0]; });
  if (odd == hashes.end()) return;
  const auto other = odd - hashes.begin();
  const auto texts = transport_->gather(rank() == 0 || rank() == other ? text : "", step);
  const auto [ours, theirs] = first_differing_lines(texts[0], texts[other]);
  fail("the ranks' {} differ: rank 0 has {} where rank {} has {}", what, ours, other, theirs);
}

}  // namespace lockstep
