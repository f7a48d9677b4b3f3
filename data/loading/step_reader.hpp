#pragma once

#include <deque>

#include "lockstep/data/datasets/dataset.hpp"
#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/data/loading/read_ahead.hpp"
#include "lockstep/data/loading/step.hpp"
#include "lockstep/engine/transport.hpp"

namespace lockstep::data {

/// Reads this rank's part of a step into one block of host memory, and agrees with the other ranks on which samples
/// count and what they weigh. All that a step needs is in the block, so it reaches a GPU in one copy.
class StepReader {
 public:
  StepReader(Dataset& dataset, const PlanOptions& options, std::unique_ptr<Transport> transport);

  int64_t steps_per_epoch() const { return plan_.steps_per_epoch(); }
  /// In one pass on this rank.
  int64_t most_rows() const { return most_rows_; }
  /// The size of a block, in 4-byte words.
  int64_t block_size() const { return block_bytes_ / 4; }

  /// Steps that follow each other, and that the ranks have agreed on in one sum.
  struct Run {
    std::deque<Step> steps;
    /// If any rank could not read the step after those, its error.
    std::string failure;
    /// The most steps that all ranks want in a run, and have room for.
    int64_t later_length = 1;
  };
  /// A step for each block, whose tensors are views of it. The first step has the wishes.
  Run read(int64_t first_step, std::span<const Tensor> blocks, SaveOrStop wishes, int64_t wanted_length);

 private:
  int64_t longest_run() const;
  Step read_step(int64_t step, const Tensor& block, std::span<const int64_t> samples, std::span<double> weights);
  /// Views for `count` samples, in the part of the block that belongs to one pass.
  Rows rows_in(const Tensor& pass, int64_t count) const;
  /// `weights` has a row for each of the step's samples, with a column for each target.
  Batch read_pass(int64_t step, const Tensor& pass, Places places, std::span<const int64_t> samples,
                  std::span<double> weights);
  std::vector<Tensor> read_structure(const Tensor& pass, const Tensor& inputs);
  /// From the weights of all ranks' samples.
  void weigh(Step& result, std::span<const int64_t> samples, std::span<const double> weights) const;

  Dataset& dataset_;
  std::shared_ptr<const Fields> fields_;
  Plan plan_;
  std::unique_ptr<Transport> transport_;
  ReadAhead read_ahead_;
  int64_t most_rows_;
  // Where the parts of a pass start, in bytes. Its share is at zero, and its targets' weights follow that.
  std::vector<std::pair<Field, int64_t>> fields_at_;
  int64_t random_at_, structure_at_, pass_bytes_, block_bytes_;
};

}  // namespace lockstep::data
