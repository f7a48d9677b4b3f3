#include "lockstep/train/loop/observers.hpp"

#include <utility>

#include "lockstep/kernels/text.hpp"
#include "lockstep/train/output/log.hpp"

namespace lockstep {
namespace {

std::string format_scores(const Scores& scores, size_t most = 20) {
  std::string text;
  for (size_t i = 0; i < std::min(scores.size(), most); ++i) {
    text += fmt::format("  {} {:.4f}", scores[i].first, scores[i].second);
  }
  return text;
}

std::string epoch_label(const Trainer& trainer) {
  return fmt::format("epoch {}/{}", trainer.progress().epochs, trainer.options().epochs);
}

}  // namespace

void UnusedParametersObserver::after_round(Trainer& trainer, const EpochRecord& /*record*/, bool /*is_best*/) {
  if (std::exchange(done_, true)) return;
  StateDict trained = trainer.task().model.state_dict();
  std::erase_if(trained, [](const auto& entry) { return !entry.second.requires_grad(); });
  std::vector<double> reached;
  for (const auto& [name, tensor] : trained) reached.push_back(tensor.node()->reached ? 1 : 0);
  group_.transport().sum(std::span(reached), "the survey of unused parameters");
  std::vector<std::string> unused;
  for (size_t i = 0; const auto& [name, tensor] : trained) {
    if (reached[i++] == 0) unused.push_back(name);
  }
  // If all are, no step was taken: the run has resumed at the end of a round.
  if (unused.empty() || unused.size() == trained.size() || group_.rank() != 0) return;
  write_log(Severity::kWarning,
            fmt::format("no gradient has reached {} so far; any weight decay still shrinks such parameters, where "
                        "PyTorch leaves them alone, so `freeze` those that the model never uses",
                        list_some(unused)));
}

void ConsoleObserver::after_step(Trainer& trainer) {
  const int64_t first = (trainer.progress().epochs - 1) * steps_.per_epoch();
  const int64_t end = std::min(first + steps_.per_epoch(), trainer.last_step());
  console_.progress(epoch_label(trainer), trainer.progress().steps - first, end - first, steps_.meter.mean());
}

void ConsoleObserver::after_evaluation(Trainer& trainer, const std::string& role, const Evaluation& result) {
  if (role == "test") console_.line("with the best weights" + format_scores(result.scores));
  if (role != "test" && trainer.progress().steps == 0) console_.line("without training" + format_scores(result.scores));
}

void ConsoleObserver::after_round(Trainer& trainer, const EpochRecord& record, bool /*is_best*/) {
  std::string text = epoch_label(trainer);
  if (trainer.options().eval_every) text += fmt::format("  step {}", record.step);
  text += fmt::format("  loss {:.4f}", record.train_loss) + format_scores(record.validation, 2);
  if (record.train_accuracy) text += format_scores({{"train_accuracy", *record.train_accuracy}});
  text += fmt::format("  {:.0f} samples/s", record.samples_per_second);
  if (const double whole = record.time.total(); whole > 0) {
    text += fmt::format("  {:.0f}% waiting for data", 100 * record.time.data / whole);
  }
  const int64_t skipped = steps_.skipped();
  if (const int64_t more = skipped - std::exchange(skipped_, skipped); more > 0) {
    text += fmt::format("  ({} skipped as not finite)", counted(more, "step"));
  }
  console_.line(text);
}

void ConsoleObserver::at_end(Trainer& trainer, const Summary& summary) {
  const std::string& out = trainer.options().out;
  if (const BestRound& best = summary.best; !summary.interrupted && best.step > 0 && best.step < summary.steps) {
    console_.line(fmt::format(
        "the best weights are from {}, with {} {:.4f}",
        trainer.options().eval_every ? fmt::format("step {}", best.step) : fmt::format("epoch {}", best.epoch),
        summary.monitor, score_of(best.scores, summary.monitor)));
  }
  if (out.empty()) return;
  console_.line(summary.interrupted ? fmt::format("saved step {} in {}", summary.steps, out)
                                    : fmt::format("the weights, the metrics and report.html are in {}", out));
}

}  // namespace lockstep
