#include "lockstep/train/loop/trainer.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <list>

#include "lockstep/kernels/text.hpp"
#include "lockstep/train/checkpoint/checkpointer.hpp"
#include "lockstep/train/loop/monitor.hpp"
#include "lockstep/train/loop/observers.hpp"
#include "lockstep/train/loop/start.hpp"

namespace lockstep {
namespace {

/// Calls `body` while the model has the moving average of its weights, if this run keeps one.
void with_average(nn::Module& model, const TrainOptions& options, const std::function<void()>& body) {
  if (!options.step.ema) return body();
  const std::shared_ptr<Parameters> parameters = model.parameters();
  parameters->swap_with_average();
  try {
    body();
  } catch (...) {
    parameters->swap_with_average();
    throw;
  }
  parameters->swap_with_average();
}

}  // namespace

/// Calls that return a bool return false if they were told to stop.
class Trainer::Parts {
 public:
  enum class State { kGoing, kInterrupted, kStopped, kFinished };

  Parts(Trainer& owner, const Task& its_task, const std::shared_ptr<Group>& group, TrainOptions chosen)
      : task(its_task),
        options(settled(std::move(chosen), task, *group)),
        first_weights_note(load_first_weights(task.model, options)),
        steps(task, group, options),
        trainer_(owner),
        group_(group),
        console_(group->rank() == 0 && !options.quiet, options.label),
        monitor_(task, options.monitor) {
    if (task.validation != nullptr) validation_.emplace(*task.validation, task.metric, *group, options, "validation");
  }

  /// The rest of the constructor, for which the trainer must have its parts.
  void start() {
    std::vector<std::string> notes =
        outline(trainer_, summary_at_start(task, options, *group_), steps.stepper.uses_graph());
    group_->require_same(fmt::format("{}\n{}\n{}\nseed {}", notes[0], notes[1], notes[2], options.seed),
                         "data or settings");
    group_->on_first_rank([&] {
      if (options.out.empty()) return "";
      folder_.emplace(options.out, options.config, options.resume).describe_weights(options.metadata);
      if (!options.resume) folder_->begin("");
      return "";
    });
    for (const std::string& line : notes) console_.line(line);
    checkpoints_.emplace(task, options, *group_, folder_ ? &*folder_ : nullptr);
    if (options.resume) restore();
    if (steps.progress.steps == 0 && !first_weights_note.empty()) console_.line(first_weights_note);
    if (group_->rank() == 0) check_warmup(trainer_);

    notes.insert(notes.begin(), options.headline);
    watch_with<HealthObserver>(trainer_, steps, *group_);
    watch_with<UnusedParametersObserver>(*group_);
    if (folder_ || task.test != nullptr) watch_with<BestWeightsObserver>(best_, folder_ ? &*folder_ : nullptr);
    if (folder_) {
      watch_with<TensorBoardObserver>(*folder_);
      watch_with<MetricsObserver>(*folder_);
      watch_with<ReportObserver>(*folder_, notes);
    }
    watch_with<ConsoleObserver>(console_, steps);
  }

  bool advance(int64_t count) {
    if (state == State::kFinished) fail("the run has finished, and can take no more steps");
    if (state == State::kInterrupted) state = State::kGoing;
    bool going = close_round_if_due();
    for (; going && count > 0 && has_steps_left() && !is_at_pause(); --count)
      going = take_step() && close_round_if_due();
    paused_ = going && has_steps_left() && is_at_pause();
    if (!going || paused_) {
      state = State::kInterrupted;
      steps.source.report(console_);
      save();
    }
    steps.pause();
    return has_steps_left();
  }

  std::optional<Evaluation> evaluate() {
    if (!validation_) fail("the task has no validation data to evaluate on");
    steps.pause();
    const int64_t round = std::max<int64_t>(steps.progress.steps - 1, 0) / round_length();
    std::optional<Evaluation> result;
    with_average(task.model, options, [&] { result = score(*validation_, round); });
    return result;
  }

  void save() {
    if (options.out.empty()) return;
    steps.settle();
    if (validation_) steps.progress.left_out_of_validation = validation_->source().left_out_indices();
    notify(&Observer::before_using_weights);
    checkpoints_->save(run_state());
  }

  void wait_for_checkpoint() { checkpoints_->finish(); }

  Summary finish() {
    if (state == State::kFinished) fail("the run has finished already");
    Summary summary = summary_at_start(task, options, *group_);
    summary.interrupted = std::exchange(state, State::kFinished) == State::kInterrupted || !end_training();
    wait_for_checkpoint();
    if (folder_) folder_->save_last(task.model.state_dict());
    summary.paused = paused_;
    summary.metrics = steps.progress.validation;
    summary.best = steps.progress.steps > 0 ? best_round_ : BestRound{.scores = summary.metrics};
    summary.monitor = monitor_.score();
    summary.goal = monitor_.goal();
    if (task.test != nullptr && !summary.interrupted) summary.interrupted = !test(summary);
    summary.steps = steps.progress.steps;
    summary.epochs = steps.progress.epochs;
    summary.skipped_steps = steps.skipped();
    summary.skipped_samples = list_left_out();
    summary.samples_per_second = steps.progress.run.rate();
    notify(&Observer::at_end, summary);
    return summary;
  }

  const Task task;
  const TrainOptions options;
  const std::string first_weights_note;
  TrainingSteps steps;
  std::list<Observer*> observers;  ///< One may add another while it is being called.
  State state = State::kGoing;

 private:
  template <class Kind, class... Arguments>
  void watch_with(Arguments&&... arguments) {
    observers.push_back(
        own_observers_.emplace_back(std::make_unique<Kind>(std::forward<Arguments>(arguments)...)).get());
  }

  template <class Event, class... Arguments>
  void notify(Event event, const Arguments&... arguments) {
    for (Observer* observer : observers) (observer->*event)(trainer_, arguments...);
  }

  int64_t round_length() const { return options.eval_every.value_or(steps.per_epoch()); }

  bool stops_early() const {
    return !steps.progress.epoch_open && options.early_stop && monitor_.waited() >= *options.early_stop;
  }

  bool has_steps_left() const {
    return state == State::kGoing && steps.progress.steps < trainer_.last_step() && !stops_early();
  }

  bool is_at_pause() const {
    const int64_t rounds = kernels::ceil_div(trainer_.last_step(), round_length());
    return steps.progress.steps / round_length() >= kernels::ceil_div(rounds, options.pause_divisor);
  }

  bool take_step() {
    const data::SaveOrStop agreed = steps.take({checkpoints_->is_due(), options.should_stop()});
    notify(&Observer::after_step);
    if (agreed.save || (options.checkpoint_every && steps.progress.steps % *options.checkpoint_every == 0)) save();
    return !agreed.stop;
  }

  bool close_round_if_due() {
    return !steps.progress.epoch_open || steps.progress.steps % round_length() != 0 || close_round();
  }

  bool close_round() {
    EpochRecord record = steps.record();
    steps.source.report(console_);
    notify(&Observer::before_using_weights);
    if (!validate()) return false;
    record.validation = steps.progress.validation;
    steps.close_round(validation_ ? record.validation[0].second : record.train_loss);
    const bool is_best = monitor_.observe(record);
    if (is_best) best_round_ = BestRound::of(record);
    notify(&Observer::after_round, record, is_best);
    return true;
  }

  bool validate() {
    if (!validation_) return true;
    const std::optional<Evaluation> result = evaluate();
    if (!result) return false;
    steps.progress.validation = result->scores;
    notify(&Observer::after_evaluation, "validation", *result);
    return true;
  }

  /// With the loss in front of the scores.
  std::optional<Evaluation> score(Evaluator& evaluator, int64_t round) {
    steps.stepper.make_room();
    std::optional<Evaluation> result = evaluator.run(task, round, console_);
    if (result) result->scores.emplace(result->scores.begin(), evaluator.prefix() + "_loss", result->loss);
    return result;
  }

  bool end_training() {
    // A round that is cut short is validated too, but a run that resumes it must not know of that.
    save();
    if (steps.progress.epoch_open) return close_round();
    if (stops_early() && steps.progress.steps < trainer_.last_step()) {
      console_.line(fmt::format("stopped early, after {} without a better {}",
                                counted(monitor_.waited(), options.eval_every ? "round" : "epoch"),
                                options.monitor.empty() ? "loss" : monitor_.score()));
    }
    return steps.progress.steps > 0 || validate();
  }

  bool test(Summary& summary) {
    if (!best_.empty()) task.model.load_state_dict(best_);
    std::optional<Evaluation> result = score(test_.emplace(*task.test, task.test_metric, *group_, options, "test"), 0);
    if (!result) return false;
    notify(&Observer::after_evaluation, "test", *result);
    summary.metrics.insert(summary.metrics.end(), result->scores.begin(), result->scores.end());
    summary.test_sums = std::move(result->sums);
    return true;
  }

  /// Writes left_out.txt, and returns its number of lines.
  int64_t list_left_out() {
    std::vector<std::string> samples = steps.source.left_out();
    for (std::optional<Evaluator>* part : {&validation_, &test_}) {
      if (*part) std::ranges::copy((*part)->source().left_out(), std::back_inserter(samples));
    }
    std::string lines;
    for (const std::string& sample : samples) {
      lines += boost::replace_all_copy(boost::replace_all_copy(sample, "\n", "\\n"), "\r", "\\r") + "\n";
    }
    if (folder_ && !lines.empty()) folder_->write("left_out.txt", lines);
    return std::ssize(samples);
  }

  RunState run_state() {
    StateDict others = {{"patience", monitor_.state()}};
    for (const auto& [name, tensor] : steps.schedule.state_dict()) others["schedule." + name] = tensor;
    return {task.model, steps.stepper.optimizer(), others, best_, steps.progress};
  }

  void restore() {
    checkpoints_->restore(run_state(), console_);
    steps.restore();
    best_round_ = BestRound::in(group_->on_first_rank([&] { return folder_->metrics(); }), monitor_.waited());
    if (validation_) validation_->source().leave_out(steps.progress.left_out_of_validation);
  }

  Trainer& trainer_;
  std::shared_ptr<Group> group_;
  Console console_;
  Monitor monitor_;
  BestRound best_round_;
  bool paused_ = false;
  StateDict best_;  ///< On the host, and only where there is a folder or test data.
  std::optional<Evaluator> validation_, test_;
  std::optional<RunFolder> folder_;
  std::optional<Checkpointer> checkpoints_;
  std::vector<std::unique_ptr<Observer>> own_observers_;
};

Trainer::Trainer(const Task& task, const std::shared_ptr<Group>& group, TrainOptions options)
    : parts_(std::make_unique<Parts>(*this, task, group, std::move(options))) {
  parts_->start();
}

Trainer::~Trainer() = default;

void Trainer::add(Observer& observer) { parts_->observers.push_back(&observer); }
bool Trainer::advance(int64_t steps) { return parts_->advance(steps); }
Summary Trainer::finish() { return parts_->finish(); }

void Trainer::stop() {
  if (parts_->state == Parts::State::kGoing) parts_->state = Parts::State::kStopped;
}

Scores Trainer::evaluate() {
  const std::optional<Evaluation> result = parts_->evaluate();
  return result ? result->scores : Scores();
}

void Trainer::save() {
  if (options().out.empty()) fail("a run needs `out`, a folder, to be saved");
  if (parts_->state == Parts::State::kFinished) return;  // Finishing begins with a checkpoint.
  parts_->save();
  parts_->wait_for_checkpoint();
}

const Task& Trainer::task() const { return parts_->task; }
const TrainOptions& Trainer::options() const { return parts_->options; }
const Progress& Trainer::progress() const { return parts_->steps.progress; }
int64_t Trainer::steps_per_epoch() const { return parts_->steps.per_epoch(); }
double Trainer::loss() const { return parts_->steps.stepper.loss().item(); }

int64_t Trainer::last_step() const {
  const int64_t planned = Dims{options().epochs, steps_per_epoch()}.product();
  return std::min(planned, options().max_steps.value_or(planned));
}

StateDict Trainer::weights() const {
  StateDict copy;
  with_average(task().model, options(), [&] {
    for (const auto& [name, tensor] : task().model.state_dict()) copy[name] = tensor.to(Device::cpu()).clone();
  });
  return copy;
}

Summary train(const Task& task, const std::shared_ptr<Group>& group, TrainOptions options) {
  Trainer trainer(task, group, std::move(options));
  trainer.advance();
  return trainer.finish();
}

}  // namespace lockstep
