#include <algorithm>
#include <ranges>

#include "lockstep/importer/passes/passes.hpp"

namespace lockstep::importer {
namespace {

/// For each value, the last node that makes or reads it. An output is read after them all.
std::vector<size_t> last_readers(const Program& program) {
  std::vector<size_t> last(program.values.size(), SIZE_MAX);
  for (size_t index = 0; index < program.nodes.size(); ++index) {
    for (const Id id : program.nodes[index].inputs()) last[id] = index;
    for (const Id id : program.nodes[index].outputs) last[id] = index;
  }
  for (const Program::Named& output : program.outputs) last[output.id] = program.nodes.size();
  return last;
}

/// Estimates, in values of the example, the memory that a choice of stretches takes.
class Planner {
 public:
  explicit Planner(const Program& program) : program_(program), last_(last_readers(program)), made_before_{0} {
    for (const Node& node : program.nodes) {
      const bool is_view = node.kind() == Kind::kView || node.kind() == Kind::kReshape;
      made_before_.push_back(made_before_.back() + (is_view ? 0 : size_of_results(node, 0)));
    }
  }

  struct Plan {
    std::vector<size_t> ends;
    int64_t peak = 0;
  };

  /// Each stretch ends where it hands on the least for what it has made. The last runs only once.
  Plan in_parts(int64_t parts) const {
    const int64_t budget = made_before_.back() / parts;
    const size_t count = program_.nodes.size();
    Plan plan;
    int64_t kept = 0;
    for (size_t begin = 0; begin < count;) {
      const size_t end = made(begin, count) <= budget ? count : best_end(begin, budget);
      plan.peak = std::max(plan.peak, kept + made(begin, end));
      kept += handed_on(begin, end);
      if (end < count) plan.ends.push_back(end);
      begin = end;
    }
    return plan;
  }

 private:
  int64_t size_of_results(const Node& node, size_t read_from) const {
    int64_t size = 0;
    for (const Id id : node.outputs) size += last_[id] >= read_from ? program_.values[id].shape.product() : 0;
    return size;
  }
  int64_t made(size_t begin, size_t end) const { return made_before_[end] - made_before_[begin]; }
  int64_t handed_on(size_t begin, size_t end) const {
    int64_t size = 0;
    for (size_t index = begin; index < end; ++index) size += size_of_results(program_.nodes[index], end);
    return size;
  }

  size_t best_end(size_t begin, int64_t budget) const {
    size_t best = begin + 1;
    double least = kernels::kInfinity;
    for (size_t end = begin + 1; end <= program_.nodes.size() && made(begin, end) <= budget; ++end) {
      const double share = static_cast<double>(handed_on(begin, end)) / static_cast<double>(made(begin, end) + 1);
      if (share <= least) std::tie(best, least) = std::pair(end, share);
    }
    return best;
  }

  const Program& program_;
  std::vector<size_t> last_;
  std::vector<int64_t> made_before_;
};

}  // namespace

void remove_dead_nodes(Program& program) {
  std::vector<bool> is_read(program.values.size());
  for (const Program::Named& output : program.outputs) is_read[output.id] = true;
  std::vector<Node> live;
  for (Node& node : program.nodes | std::views::reverse) {
    const bool learns_statistics = node.name == "batch_norm" && node.is_on("training");
    if (!learns_statistics && std::ranges::none_of(node.outputs, [&](Id id) { return is_read[id]; })) continue;
    for (const Id id : node.inputs()) is_read[id] = true;
    live.push_back(std::move(node));
  }
  program.nodes.assign(std::make_move_iterator(live.rbegin()), std::make_move_iterator(live.rend()));
}

void plan_recomputation(Program& program) {
  const Planner planner(program);
  Planner::Plan best = planner.in_parts(1);
  for (const int64_t parts : {2, 3, 4, 6, 8, 12, 16, 24, 32}) {
    if (Planner::Plan plan = planner.in_parts(parts); plan.peak < best.peak) best = std::move(plan);
  }
  program.recomputed = best.ends;
}

void mark_last_uses(Program& program) {
  const std::vector<size_t> last = last_readers(program);
  for (Id id = 0; id < last.size(); ++id) {
    if (last[id] < program.nodes.size()) program.nodes[last[id]].last_uses.push_back(id);
  }
}

}  // namespace lockstep::importer
