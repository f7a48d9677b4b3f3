#pragma once

#include "lockstep/data/genome/regions.hpp"
#include "lockstep/train/loop/predict.hpp"

namespace lockstep {

/// As `predict`, for an output of (tracks, bins) over each of the samples' regions, into a bigWig file for each track.
/// A chromosome that is not among `known` is taken to end with its last region.
void predict_bigwig(const Prediction& job, std::span<const data::genome::Region> regions,
                    data::genome::Chromosomes known, const std::filesystem::path& file, Group& group,
                    const TrainOptions& options);

}  // namespace lockstep
