#pragma once

#include "lockstep/train/metrics/metric.hpp"
#include "lockstep/train/output/config.hpp"

// The bytes of TensorBoard's event files: Event messages of protocol buffers, each in a checksummed record.
namespace lockstep::tensorboard {

/// One that sorts after those of earlier files.
std::string new_file_name();
/// What a file begins with. It withdraws whatever earlier files have from `first_step` on.
std::string start(int64_t first_step, double unix_seconds);
std::string scalars(int64_t step, const Scores& values, double unix_seconds);
/// A run's settings, for the HParams page.
std::string hparams(std::span<const Setting> settings, double unix_seconds);

double now();

}  // namespace lockstep::tensorboard
