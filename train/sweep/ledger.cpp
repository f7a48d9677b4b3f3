#include "lockstep/train/sweep/ledger.hpp"

#include <numeric>

#include "lockstep/kernels/text.hpp"
#include "lockstep/train/sweep/outcome_json.hpp"

namespace lockstep::sweep {
namespace {

using nlohmann::json;

std::string dump(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

json parse(const std::string& text) {
  return json::parse(text, [](int /*depth*/, json::parse_event_t event, json& value) {
    if (event == json::parse_event_t::value && value.is_null()) value = kernels::kNaN;  // As it was before writing.
    return true;
  });
}

/// Empty if there is none. More trials may be added, unless halving has to choose among them.
std::string difference(const json& then, const Plan& now) {
  const json& trials = then.at("trials");
  if (dump(then.at("names")) != dump(now.names)) return "it varied " + list_some(then["names"].get<Choice>());
  if (then.at("halving") != now.halving)
    return then["halving"] == 1 ? "it had no `halving`" : "`halving` was " + dump(then["halving"]);
  if (trials.size() > now.trials.size() || (now.halving > 1 && trials.size() < now.trials.size()))
    return "it had " + counted(std::ssize(trials), "trial");
  for (size_t i = 0; i < trials.size(); ++i) {
    if (dump(trials[i]) == dump(now.trials[i])) continue;
    return fmt::format("trial {} had {}, and would have {}", i, list_some(trials[i].get<Choice>()),
                       list_some(now.trials[i]));
  }
  return "";
}

}  // namespace

Ledger::Ledger(Plan plan, int group_size)
    : plan_(std::move(plan)), group_size_(group_size), outcomes_(plan_.trials.size()) {
  for (int64_t left = std::ssize(outcomes_); plan_.halving > 1 && left >= plan_.halving; left /= plan_.halving)
    ++stages_;
}

void Ledger::restore(const std::string& text, const std::string& origin) {
  try {
    const json then = parse(text);
    if (const std::string why = difference(then, plan_); !why.empty())
      fail("{} is from another sweep: {}; to start a new one, choose another `out`", origin, why);
    group_size_ = std::max(1, then.at("group_size").get<int>());
    outcomes_ = then.at("outcomes").get<std::vector<Outcome>>();
  } catch (const json::exception& error) {
    fail("{} is damaged ({}); has it been edited?", origin, error.what());
  }
  outcomes_.resize(plan_.trials.size());
  // The cause of a failure may have been mended. Once trials have been stopped, it is too late to compete.
  if (std::ranges::any_of(outcomes_, [](const Outcome& each) { return each.stages > 1; })) return;
  for (Outcome& each : outcomes_) {
    if (each.stages == 0 && each.failure != "diverged") each = {};
  }
}

std::string Ledger::text() const {
  return dump({{"names", plan_.names},
               {"trials", plan_.trials},
               {"halving", plan_.halving},
               {"group_size", group_size_},
               {"outcomes", outcomes_}}) +
         "\n";
}

int64_t Ledger::divisor(int64_t stage) const { return stage < stages_ ? plan_.halving * divisor(stage + 1) : 1; }

std::vector<size_t> Ledger::field(int64_t stage) const {
  std::vector<size_t> trials = ranking();
  trials.resize(trials.size() / (divisor(1) / divisor(stage)));
  std::erase_if(trials, [&](size_t trial) { return !outcomes_[trial].failure.empty(); });
  std::ranges::sort(trials);
  return trials;
}

const Summary& Ledger::judge() const {
  const auto first = std::ranges::find_if(outcomes_, [](const Outcome& each) { return each.stages > 0; });
  return (first != outcomes_.end() ? *first : outcomes_[0]).summary;
}

std::vector<size_t> Ledger::ranking() const {
  const Summary& rules = judge();
  std::vector<std::tuple<bool, int64_t, double, size_t>> keys;
  for (const Outcome& each : outcomes_) {
    const double score = report::value_in(each.summary.best.scores, rules.monitor);
    keys.emplace_back(!each.failure.empty(), -each.stages, report::badness(score, rules.goal), keys.size());
  }
  std::ranges::sort(keys);
  std::vector<size_t> trials(keys.size());
  std::ranges::transform(keys, trials.begin(), [](const auto& key) { return std::get<3>(key); });
  return trials;
}

report::Standings Ledger::standings() const {
  report::Standings all{"trial", plan_.names, judge().monitor};
  // A trial that is out of a stage is out for good only once all in that stage have come through it.
  int64_t settled = 0;
  const auto is_through = [&](size_t trial) { return outcomes_[trial].stages > settled; };
  while (settled < stages_ && std::ranges::all_of(field(settled + 1), is_through)) ++settled;
  for (const size_t trial : ranking()) {
    const auto& [stages, summary, failure, message] = outcomes_[trial];
    report::Standings::Row& row = all.rows.emplace_back();
    row = {.name = std::to_string(trial), .settings = plan_.trials[trial], .state = failure, .note = message};
    if (!failure.empty()) continue;
    row.state = stages > 0 && !summary.paused ? "finished" : stages < settled ? "halved" : "unfinished";
    if (stages > 0)
      row.take_results(summary.best.epoch, summary.best.scores, summary.metrics, summary.epochs / summary.folds);
  }
  return all;
}

}  // namespace lockstep::sweep
