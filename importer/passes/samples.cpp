// The archive's formulas say which axis of each tensor grows with the batch. An op keeps the samples apart if that axis
// comes through it whole, and it does not work along it.

#include <algorithm>
#include <ranges>
#include <utility>

#include "lockstep/importer/passes/passes.hpp"
#include "lockstep/kernels/format.hpp"

namespace lockstep::importer {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// Whether all operands that have samples give that axis one letter.
bool pairs_samples_alike(const Program& program, const Node& einsum) {
  std::string rest = einsum["equation"].text();
  std::erase(rest, ' ');
  std::set<char> letters;
  for (const Id id : references_in(einsum["tensors"])) {
    std::string term = rest.substr(0, rest.find_first_of(",-"));
    rest.erase(0, term.size() + 1);
    const Meta& meta = program.values[id];
    if (const size_t dots = term.find("..."); dots != std::string::npos) {  // Those axes are numbered from the right.
      term.replace(dots, 3, std::string("76543210").substr(kMaxRank - (meta.shape.size() + 3 - term.size())));
    }
    if (const auto axis = meta.batch_axis()) letters.insert(term.at(*axis));
  }
  return letters.size() <= 1;
}

class Follower {
 public:
  Follower(Program& program, int ranks) : program_(program), ranks_(ranks), facts_(program.values.size()) {}

  /// Adds the node to the program, and says whether it is the first to mix its samples.
  bool add(Node node) {
    const bool follows_mixing = std::ranges::any_of(node.inputs(), [&](Id id) { return facts_[id].is_mixed; });
    const bool is_known =
        node.row != nullptr && std::ranges::none_of(node.outputs, [&](Id id) { return meta(id).has(Size::kValues); });
    const bool mixes = is_known && !follows_mixing && !keeps_apart(node);
    for (const Id id : node.outputs) facts_[id].is_mixed = mixes || follows_mixing || !is_known;
    node.across_ranks = node.across_ranks && ranks_ > 1;
    program_.nodes.push_back(std::move(node));
    return mixes;
  }

 private:
  struct Facts {
    /// In an axis that is the batch joined with others, the product of those that come before it.
    int64_t outer = 1;
    std::optional<size_t> counter;  ///< For a number made from the size of the batch: the node that makes it.
    bool numbers_samples = false;   ///< Whether it is arange(batch), with which each sample picks from its own row.
    bool is_mixed = false;
  };

  const Meta& meta(Id id) const { return program_.values[id]; }
  int64_t batch_size(Id id) const { return meta(id).shape[meta(id).batch_axis().value_or(0)]; }
  int64_t before_batch(Id id) const { return meta(id).shape.slice(0, meta(id).batch_axis().value_or(0)).product(); }
  bool has_samples(Id id) const { return meta(id).batch_axis().has_value(); }
  bool is_regular(Id id) const {
    return has_samples(id) || !(meta(id).has(Size::kBatch) || meta(id).has(Size::kIrregular));
  }

  bool keeps_apart(Node& node) {
    if (node.kind() == Kind::kNumber) return note_count(node);
    if (!std::ranges::all_of(node.outputs, [&](Id id) { return is_regular(id); }) || !takes_counts_well(node))
      return false;
    if (node.kind() == Kind::kFill) return true;
    std::vector<Id> sources = node.inputs();
    if (std::ranges::any_of(sources, [&](Id id) { return facts_[id].numbers_samples; }))
      return takes_numbering_well(node);
    if (node.kind() == Kind::kReshape)
      return !has_samples(sources.at(0)) || reshapes_well(sources[0], node.outputs.at(0));
    std::erase_if(sources, [&](Id id) { return !has_samples(id); });
    if (sources.empty() || node.kind() == Kind::kVmap) return true;

    const int64_t outer = facts_[sources[0]].outer;
    const auto is_alike = [&](Id id) { return batch_size(id) == batch_size(sources[0]) && facts_[id].outer == outer; };
    if (!std::ranges::all_of(sources, is_alike) || works_along_batch(node)) return false;
    if (node.name == "einsum" && !pairs_samples_alike(program_, node)) return false;
    if ((node.kind() == Kind::kRandom || node.is_on("dropout_p")) && outer != 1) return false;
    if ((node.kind() == Kind::kReduction || node.kind() == Kind::kMean) && !has_samples(node.outputs.at(0))) {
      return node.across_ranks = true;
    }
    for (const Id id : node.outputs) facts_[id].outer = outer;
    return std::ranges::all_of(node.outputs, [&](Id id) { return has_samples(id) && is_alike(id); });
  }

  bool note_count(const Node& node) {
    bool counts = std::ranges::any_of(node.inputs(), [&](Id id) { return facts_[id].counter.has_value(); });
    if (const auto self = node.id_of("self")) {
      counts = has_samples(*self) && (node["dim"].is_none() || names_batch_axis(node["dim"], *self));
    }
    if (counts) facts_[node.outputs.at(0)].counter = program_.nodes.size();
    return true;
  }

  /// As a size, the number of samples is this rank's. As an operand, it becomes that of all ranks.
  bool takes_counts_well(Node& node) {
    const auto self = node.id_of("self");
    for (Node::Argument& argument : node.arguments) {
      const std::vector<Id> ids = references_in(argument.value);
      if (std::ranges::none_of(ids, [&](Id id) { return facts_[id].counter.has_value(); })) continue;
      if (node.name == "arange" && argument.name == "end" && !node.is_on("start") && node["step"].is(1)) {
        facts_[node.outputs.at(0)].numbers_samples = true;
      } else if (is_one_of(argument.name, {"self", "other"})) {
        if (ranks_ > 1) argument.value = Reference{global_count(ids[0])};
      } else if (argument.name == "end" ? !self || !has_samples(*self)
                                        : !is_one_of(argument.name, {"size", "sizes", "shape", "repeats", "dims"})) {
        return false;
      }
    }
    return true;
  }

  /// Repeats the arithmetic that made a number, on the size of the global batch.
  Id global_count(Id id) {
    const std::optional<size_t> counter = facts_[id].counter;
    if (!counter) return id;
    Node again = program_.nodes[*counter];
    again.across_ranks = again.id_of("self").has_value();
    for (const char* operand : {"a", "b"}) {
      if (const auto from = again.id_of(operand)) again.set(operand, Reference{global_count(*from)});
    }
    again.outputs = {program_.add_value()};
    facts_.emplace_back();
    return program_.nodes.emplace_back(std::move(again)).outputs[0];
  }

  bool takes_numbering_well(const Node& node) {
    if (node.kind() == Kind::kReshape || node.kind() == Kind::kView || node.kind() == Kind::kVmap) {
      for (const Id id : node.outputs) facts_[id].numbers_samples = true;
      return node.kind() == Kind::kVmap || has_samples(node.outputs.at(0));
    }
    const auto self = node.id_of("self");
    if (!is_one_of(node.name, {"index", "index_put"}) || !self || facts_[*self].numbers_samples) return false;
    const List indices = node["indices"].list();
    for (int axis = 0; axis < std::ssize(indices); ++axis) {
      const auto* index = indices[axis].as<Reference>();
      const bool numbers = index != nullptr && facts_[index->id].numbers_samples;
      if (numbers != (meta(*self).batch_axis() == axis)) return false;
    }
    return true;
  }

  /// Each sample must stay in the same place among the elements.
  bool reshapes_well(Id from, Id to) {
    if (!has_samples(to) || before_batch(to) == 0) return false;
    const int64_t before = before_batch(from) * facts_[from].outer, outer = before / before_batch(to);
    facts_[to].outer = outer;
    return outer > 0 && before % before_batch(to) == 0 && batch_size(to) / program_.example_batch % outer == 0;
  }

  bool names_batch_axis(const Value& axes, Id id) const {
    return std::ranges::any_of(axes.list(), [&](const Value& axis) {
      return !axis.is_number() ||
             meta(id).batch_axis() == axis.integer() + (axis.integer() < 0 ? meta(id).shape.size() : 0);
    });
  }

  bool works_along_batch(const Node& node) const {
    const std::string along(node.row->along);
    const std::vector<Id> first = references_in(node.arguments.at(0).value);
    const std::optional<int> axis = first.empty() ? std::nullopt : meta(first[0]).batch_axis();
    if (along.empty() || !axis) return false;
    const List listed = node[along].list();
    if (along == "indices") return *axis < std::ssize(listed) && !listed[*axis].is_none();
    if (along.starts_with("dim")) return listed.empty() || names_batch_axis(listed, first[0]);
    const int from = std::stoi(along);
    return *axis >= (from < 0 ? from + meta(first[0]).shape.size() : from);
  }

  Program& program_;
  int ranks_;
  std::vector<Facts> facts_;
};

bool is_linear(const Node& node) {
  if (is_one_of(node.name, {"mul", "div"})) return node["other"].is_number() && node["rounding_mode"].is_none();
  return is_one_of(node.name, {"add", "sub", "rsub", "neg", "alias"});
}

}  // namespace

bool follow_samples(Program& program, int ranks, Problems& problems) {
  Follower follower(program, ranks);
  bool any_mixes = false;
  for (const Node& node : std::exchange(program.nodes, {})) {
    if (!follower.add(node)) continue;
    any_mixes = true;
    if (ranks == 1) continue;
    problems.add(
        node,
        fmt::format("{} mixes the samples of a batch, so its result would depend on the number of ranks", node.name),
        "use one rank, or combine samples only by sums, means and maxima");
  }
  return any_mixes;
}

void keep_plain_means_local(Program& loss) {
  std::vector<bool> is_only_added(loss.values.size(), true);
  for (Node& node : loss.nodes | std::views::reverse) {
    const bool added = std::ranges::all_of(node.outputs, [&](Id id) { return is_only_added[id]; });
    const bool is_mean = node.kind() == Kind::kMean && (node["reduction"].is_none() || node["reduction"].is(1));
    if (added && is_mean) node.across_ranks = false;
    for (const Id id : node.inputs()) is_only_added[id] = is_only_added[id] && added && is_linear(node);
  }
}

}  // namespace lockstep::importer
