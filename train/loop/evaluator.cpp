#include "lockstep/train/loop/evaluator.hpp"

#include "lockstep/engine/autocast.hpp"
#include "lockstep/train/loop/scorer.hpp"

namespace lockstep {

std::optional<Evaluation> Evaluator::run(const Task& task, int64_t round, Console& console) {
  const NoGrad no_grad;
  const Autocast autocast(options_.step.precision, {}, options_.step.tf32_convolutions);
  task.model.eval();
  std::optional<PictureCollector> collected;
  if (task.picture != nullptr && !options_.out.empty()) collected.emplace(*task.picture, samples_);
  const int64_t stride = options_.evaluation_plan(group_.size()).global_batch;
  Scorer scorer(task.objective(), metric_, samples_.fields(), prefix_);
  for (int64_t i = 0; i < source_.steps_per_epoch(); ++i) {
    const data::Step step = source_.step(round * source_.steps_per_epoch() + i, {.stop = options_.should_stop()});
    if (step.wishes.stop) return std::nullopt;
    if (step.samples == 0) continue;
    for (const data::Batch& batch : step.passes) {
      const BatchScope scope(batch.context);  // A rank without samples still takes part in any sum over the ranks.
      const Tensors inputs = batch.inputs(), outputs = task.model(inputs), targets = batch.targets();
      const ScoredBatch scored{inputs, outputs, targets, outputs[0], targets[scorer.first_target()]};
      scorer.add(batch, scored);
      if (collected && batch.input.size(0) > 0) collected->add(batch, scored, i * stride);
    }
  }
  if (collected) collected->gather(group_.transport(), round);
  group_.transport().sum(scorer.sums(), "the sum of metrics");
  source_.report(console);
  return Evaluation{scorer.loss(), scorer.scores(), scorer.metric_sums(), std::move(collected)};
}

}  // namespace lockstep
