#include "lockstep/train/cli/sweep_flags.hpp"

#include <cmath>

#include "lockstep/kernels/error.hpp"
#include "lockstep/train/sweep/ledger.hpp"

namespace lockstep {
namespace {

/// They are settled before any trial starts.
const std::set<std::string> kOfTheJob = {"--out",    "--resume",  "--requeue", "--predict",         "--cache-mb",
                                         "--device", "--timeout", "--trace",   "--gradient-channel"};

void try_values(sweep::Axis& axis, Flags& flags) {
  const std::string flag = "--" + axis.name;
  if (kOfTheJob.contains(flag) || SweepFlags::of_the_whole_sweep().contains(flag))
    fail("{} is the same for the whole job, so it cannot be swept", flag);
  if (!flags.has(flag)) fail("there is no setting {} to sweep; --help lists the flags", axis.name);
  flags.require_no_rival(flag);
  for (const std::string& value : axis.values) flags.set(flag, value);
  if (!axis.range) return;
  axis.is_whole = flags.is_whole(flag);
  for (const double end : {axis.range->least, axis.range->most}) {
    flags.set(flag, axis.is_whole && end == std::floor(end) ? fmt::format("{:.0f}", end) : fmt::format("{}", end));
  }
}

}  // namespace

void SweepFlags::add_to(Flags& flags) {
  flags.group("Sweeps and folds");
  flags.repeated("--sweep", axes, "FLAG=VALUES",
                 "Try these, like lr=0.01,0.1 or 'lr=log(1e-5,0.1)'; once for each flag");
  flags.number("--trials", trials, {1, sweep::kMostTrials}, "Draw so many at random; otherwise try all combinations");
  flags.number("--halving", halving, {2, sweep::kMostTrials}, "At each stage, only one in so many trials goes on");
  flags.number("--cross-validate", folds, {2, sweep::kMostTrials},
               "Hold out each of so many parts of the training data");
  flags.number("--ranks-per-trial", ranks_per_trial, {1}, "Or for a fold; otherwise the ranks over their number");
}

void SweepFlags::validate(const Flags& flags) const {
  if (!axes.empty() && flags.given("--predict")) fail("--predict takes one model, so it cannot go with --sweep");
  if (!axes.empty()) return;
  if (trials || halving) fail("{} needs --sweep, as in --sweep lr=0.001,0.01,0.1", trials ? "--trials" : "--halving");
  if (ranks_per_trial && !folds && !flags.has("--ranks-per-fold"))
    fail("--ranks-per-trial needs --sweep or --cross-validate");
}

sweep::Plan SweepFlags::plan(Flags& flags, uint64_t seed) const {
  const std::function<void()> restore = flags.snapshot();
  sweep::Plan plan{.halving = halving.value_or(1)};
  std::vector<sweep::Axis> parsed;
  for (const std::string& text : axes) {
    sweep::Axis& axis = parsed.emplace_back(sweep::Axis::parse(text));
    if (std::ranges::count(plan.names, axis.name) > 0) fail("--sweep has {} twice; list its values once", axis.name);
    plan.names.push_back(axis.name);
    try {
      try_values(axis, flags);
    } catch (const Error& error) {
      fail("--sweep {:.80}: {}", text, error.what());
    }
  }
  restore();
  plan.trials = trials ? sweep::draw(parsed, *trials, seed) : sweep::grid(parsed);
  return plan;
}

std::set<std::string> SweepFlags::of_the_whole_sweep() {
  return {"--sweep", "--trials", "--halving", "--ranks-per-trial", "--nproc"};
}

}  // namespace lockstep
