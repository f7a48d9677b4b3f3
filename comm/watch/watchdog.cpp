#include "lockstep/comm/watch/watchdog.hpp"

#include <csignal>

#include "lockstep/comm/launch/stop_signal.hpp"

namespace lockstep {
namespace {

using Clock = std::chrono::steady_clock;
using State = Pulse::State;
using namespace std::chrono_literals;

constexpr char kVerdictMark = '!';  // Then the kind, as a digit, and the message. Anything else is a pulse.
constexpr Seconds kStartAfterSignal = 5s;

/// One rank's view of the job, and its part in the exchange of pulses.
class Watch {
 public:
  Watch(ControlChannel& channel, const Rules& rules) : channel_(channel), rules_(rules) {
    for (int rank = 0; rank < std::ssize(channel.links); ++rank) ranks_.push_back({rank, channel.hosts[rank]});
    if (channel.rank > 0) ranks_.push_back({channel.rank, channel.hosts[channel.rank]});
  }

  std::optional<Verdict> exchange(const Pulse& own, Seconds elapsed, bool sends) {
    for (Witness& witness : ranks_) {
      witness.silent += elapsed;
      if (witness.pulse.state >= State::kFailed) witness.down += elapsed;
      if (witness.rank == channel_.rank) {
        hear(witness, own);
        continue;
      }
      Socket& link = channel_.links[witness.rank];
      if (sends) link.send(own.encode());
      while (const auto message = link.receive()) {
        if (message->size() < 2 || message->front() != kVerdictMark) {
          hear(witness, Pulse::decode(*message));
        } else {
          return Verdict{static_cast<Verdict::Kind>((*message)[1] - '0'), message->substr(2)};
        }
      }
      if (!link.is_open()) witness.pulse.state = State::kGone;
    }
    return channel_.rank == 0 ? judge_all() : judge_rank_zero();
  }

 private:
  static void hear(Witness& witness, const Pulse& pulse) {
    witness.pulse = pulse;
    witness.silent = {};
    note_stop_signal(pulse.signal);
  }

  std::optional<Verdict> judge_all() const {
    std::optional<Verdict> verdict = judge(ranks_, rules_);
    if (verdict) verdict->speaks = true;
    return verdict;
  }

  /// The speaker is then the first rank on another host, if there is one, since rank 0's may have gone with it.
  std::optional<Verdict> judge_rank_zero() const {
    const Witness& zero = ranks_[0];
    if (zero.pulse.state != State::kGone && zero.silent < rules_.timeout - 2 * rules_.period) return std::nullopt;
    std::optional<Verdict> verdict = judge(ranks_, rules_);
    if (!verdict) return verdict;
    const auto& hosts = channel_.hosts;
    const auto afar = std::find_if(hosts.begin(), hosts.end(), [&](const auto& host) { return host != hosts[0]; });
    verdict->speaks = channel_.rank == (afar == hosts.end() ? 1 : afar - hosts.begin());
    if (!verdict->speaks) std::this_thread::sleep_for(3 * rules_.period);  // Our exit could get the speaker killed.
    return verdict;
  }

  ControlChannel& channel_;
  Rules rules_;
  std::vector<Witness> ranks_;
};

}  // namespace

Watchdog::Watchdog(WatchOptions options)
    : options_(std::move(options)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Watchdog::watch(ControlChannel channel) {
  const std::lock_guard lock(mutex_);
  handed_over_ = std::move(channel);
  changed_.notify_all();
}

Verdict Watchdog::leave(const std::optional<std::string>& failure) {
  std::unique_lock lock(mutex_);
  if (!farewell_) farewell_ = {failure ? State::kFailed : State::kFinished, {}, 0, failure.value_or("the job's end")};
  changed_.notify_all();
  changed_.wait(lock, [this] { return verdict_.has_value(); });
  return *verdict_;
}

void Watchdog::check(Seconds patience) {
  if (patience == Seconds() && !given_up_) return;
  std::unique_lock lock(mutex_);
  if (changed_.wait_for(lock, patience, [this] { return has_given_up(); })) throw Error(verdict_->message);
}

void Watchdog::run(const std::stop_token& stop) {
  // Setting up the control channel has shorter limits, with better messages. MPI's own start-up has none.
  const Seconds limit = 2 * options_.start_up() + 20s;
  Verdict verdict{Verdict::Kind::kFrozen, fmt::format("not all ranks had started after {} seconds", limit.count()),
                  true};
  ControlChannel channel;
  Seconds waited{}, since_signal{};
  for (constexpr Seconds kNap = 200ms; waited < limit && !stop.stop_requested(); waited += kNap) {
    if (std::unique_lock lock(mutex_);
        changed_.wait_for(lock, stop, kNap, [this] { return handed_over_.has_value(); })) {
      channel = std::move(*handed_over_);
      lock.unlock();
      verdict = keep_watch(stop, channel);
      break;
    }
    // SIGUSR1 only warns. The others must end a rank whose fellows never come.
    if (stop_signal() != 0 && stop_signal() != SIGUSR1) since_signal += kNap;
    if (since_signal > kStartAfterSignal) {
      verdict = {Verdict::Kind::kFrozen, "stopped by a signal before all ranks had started", true};
      break;
    }
  }
  if (stop.stop_requested()) return;  // The others see the links close.

  if (options_.on_verdict) options_.on_verdict(verdict);
  // A verdict on rank 0 goes to it too, so that it keeps quiet if it ever wakes up.
  for (Socket& link : channel.links) {
    link.send(fmt::format("{}{}{}", kVerdictMark, static_cast<int>(verdict.kind), verdict.message));
  }
  {
    const std::lock_guard lock(mutex_);
    verdict_ = verdict;
    given_up_ = !verdict.is_orderly();
    changed_.notify_all();
  }
  if (given_up_) abandoned_.request_stop();
}

Verdict Watchdog::keep_watch(const std::stop_token& stop, ControlChannel& channel) {
  const Rules rules{options_.timeout, std::min<Seconds>(options_.timeout / 10, 200ms), options_.demands_work};
  Watch watch(channel, rules);
  PulseMeter meter;
  Pulse own;
  std::optional<Pulse> farewell;
  Seconds unsent{}, since_farewell{};
  for (auto last = Clock::now(); !stop.stop_requested();) {
    std::unique_lock lock(mutex_);
    // A rank that is leaving looks for its answer more often.
    const Seconds nap = farewell ? std::min<Seconds>(since_farewell / 8 + 1ms, rules.period) : rules.period;
    const bool news = changed_.wait_for(lock, stop, nap, [&] { return farewell_ && !farewell; });
    farewell = farewell_;
    lock.unlock();

    // Time in which this process did not run, as when Slurm suspends the whole job, is held against nobody.
    const auto now = Clock::now();
    const Seconds elapsed = std::min<Seconds>(now - std::exchange(last, now), 2 * rules.period);
    const bool sends = (unsent += elapsed) >= rules.period || news;
    if (sends) own = meter.take(std::exchange(unsent, {}));
    if (farewell) own = {farewell->state, since_farewell += elapsed, own.signal, farewell->text};
    if (auto verdict = watch.exchange(own, elapsed, sends)) return *verdict;
  }
  return {};
}

}  // namespace lockstep
