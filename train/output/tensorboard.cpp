#include "lockstep/train/output/tensorboard.hpp"

#include <boost/crc.hpp>
#include <tensorboard.pb.h>
#include <utf8.h>

#include <bit>
#include <chrono>
#include <cmath>

#include "lockstep/data/text/number.hpp"
#include "lockstep/kernels/format.hpp"

namespace lockstep::tensorboard {
namespace {

template <class T>
std::string bytes_of(T value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Followed by their CRC-32C, which the format rotates and offsets.
std::string checked(const std::string& bytes) {
  const uint32_t crc = boost::crc<32, 0x1edc6f41, ~0U, ~0U, true, true>(bytes.data(), bytes.size());
  return bytes + bytes_of<uint32_t>(std::rotr(crc, 15) + 0xa282ead8);
}

std::string record(double unix_seconds, int64_t step, proto::Event event) {
  event.set_wall_time(unix_seconds);
  event.set_step(step);
  const std::string message = event.SerializeAsString();
  return checked(bytes_of<uint64_t>(message.size())) + checked(message);
}

}  // namespace

std::string new_file_name() { return fmt::format("events.out.tfevents.{:.6f}.lockstep", now()); }

std::string start(int64_t first_step, double unix_seconds) {
  proto::Event version, restart;
  version.set_file_version("brain.Event:2");
  restart.mutable_session_log()->set_status(proto::SessionLog::START);
  return record(unix_seconds, 0, version) + record(unix_seconds, first_step, restart);
}

std::string scalars(int64_t step, const Scores& values, double unix_seconds) {
  proto::Event event;
  for (const auto& [name, value] : values) {
    proto::Scalar& scalar = *event.mutable_summary()->add_scalars();
    scalar.set_tag(name);
    scalar.set_value(static_cast<float>(value));
  }
  return record(unix_seconds, step, std::move(event));
}

std::string hparams(std::span<const Setting> settings, double unix_seconds) {
  proto::HParams content;
  for (const Setting& setting : settings) {
    proto::HParams::Entry& entry = *content.mutable_session_start()->add_entries();
    entry.set_name(setting.name);
    if (const auto number = data::plain_number(setting.value); number && std::isfinite(*number)) {
      entry.mutable_value()->set_number(*number);
    } else {
      entry.mutable_value()->set_text(utf8::replace_invalid(setting.value));
    }
  }
  proto::Event event;
  proto::Scalar& carrier = *event.mutable_summary()->add_scalars();
  carrier.set_tag("_hparams_/session_start_info");
  carrier.mutable_metadata()->mutable_plugin()->set_name("hparams");
  carrier.mutable_metadata()->mutable_plugin()->set_content(content.SerializeAsString());
  return record(unix_seconds, 0, std::move(event));
}

double now() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

}  // namespace lockstep::tensorboard
