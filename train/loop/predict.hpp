#pragma once

#include "lockstep/train/loop/trainer.hpp"

namespace lockstep {

/// What is to be predicted.
struct Prediction {
  nn::Module& model;
  /// Their targets are ignored.
  data::Dataset& samples;
  /// Turns each of the model's outputs into what is written, if that differs.
  std::function<Tensor(const Tensor&)> transform = {};
};

/// Gives `take`, on the first rank, the outputs of each global batch in turn, as float32 on the host. A sample that is
/// left out gets NaN. Of `options` it heeds the batch size, the precision, `init` and `quiet`. All ranks must call it.
void predict_batches(const Prediction& job, Group& group, const TrainOptions& options,
                     const std::function<void(const Tensors&)>& take);

/// Likewise, but writes an HDF5 file with `predictions`, a row for each sample in order, and what the data set
/// identifies them by. With several outputs it is a group, which has each under its name, or else its number. All are
/// float32. Names of classes or tracks that `init` has are written too.
void predict(const Prediction& job, const std::filesystem::path& file, Group& group, const TrainOptions& options);

}  // namespace lockstep
