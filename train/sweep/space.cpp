#include "lockstep/train/sweep/space.hpp"

#include <boost/algorithm/string/trim.hpp>

#include <algorithm>
#include <cmath>
#include <set>

#include "lockstep/data/text/number.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::sweep {
namespace {

constexpr uint64_t kStream = 3;  // After those of Generator.

/// At the commas that are in no brackets. `whole` is for messages.
std::vector<std::string> split(const std::string& text, const std::string& whole) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (const char letter : text) {
    depth += letter == '[' || letter == '(' ? 1 : letter == ']' || letter == ')' ? -1 : 0;
    if (letter == ',' && depth == 0) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  if (depth != 0) fail("`sweep` {:.80}: its brackets do not pair up", whole);
  for (std::string& item : items) {
    boost::trim(item);
    if (item.empty()) fail("`sweep` {:.80}: a value is missing", whole);
  }
  return items;
}

std::optional<Axis::Range> range_in(const std::string& item, const std::string& whole) {
  const bool is_logarithmic = item.starts_with("log(");
  if (!(is_logarithmic || item.starts_with("uniform(")) || !item.ends_with(')')) return std::nullopt;
  const size_t start = item.find('(') + 1;
  const std::vector<std::string> ends = split(item.substr(start, item.size() - start - 1), whole);
  const auto least = data::plain_number(ends.front()), most = data::plain_number(ends.back());
  if (ends.size() != 2 || !least || !most || !(*least < *most) || !std::isfinite(*most - *least)) {
    fail("`sweep` {:.80}: a range takes two numbers, the lower first, as in log(1e-5,1e-1)", whole);
  }
  if (is_logarithmic && *least <= 0) fail("`sweep` {:.80}: a logarithmic range must start above 0", whole);
  return {{*least, *most, is_logarithmic}};
}

std::string draw_value(const Axis& axis, Generator& random) {
  if (!axis.range) return axis.values[random.below(std::ssize(axis.values))];
  const auto [least, most, is_logarithmic] = *axis.range;
  const double end = axis.is_whole ? most + 1 : most, part = random.uniform();
  const double value =
      is_logarithmic ? std::exp(std::lerp(std::log(least), std::log(end), part)) : std::lerp(least, end, part);
  if (axis.is_whole) return fmt::format("{:.0f}", std::clamp(std::floor(value), least, most));
  // Rounding keeps values short, and the same on nodes whose libraries differ. A narrow range needs more digits.
  const double narrowness = std::max(std::abs(least), std::abs(most)) / (most - least);
  const int digits = 4 + std::max(0, static_cast<int>(std::log10(narrowness)));
  return fmt::format(
      "{}", std::clamp(data::plain_number(fmt::format("{:.{}g}", value, digits)).value_or(value), least, most));
}

}  // namespace

Axis Axis::parse(const std::string& text) {
  const size_t equals = text.find('=');
  Axis axis{
      boost::trim_left_copy_if(boost::trim_copy(text.substr(0, equals)), [](char letter) { return letter == '-'; })};
  if (equals == std::string::npos || axis.name.empty())
    fail("`sweep` takes a name and its values, as in lr=0.01,0.1 or lr=log(1e-5,1e-1), not '{:.80}'", text);
  std::ranges::replace(axis.name, '_', '-');
  const std::vector<std::string> items = split(text.substr(equals + 1), text);
  for (const std::string& item : items) {
    axis.range = range_in(item, text);
    if (axis.range && items.size() > 1) fail("`sweep` {:.80}: give either values or one range", text);
    const bool is_bracketed = item.starts_with('[') && item.ends_with(']');
    if (!axis.range) axis.values.push_back(is_bracketed ? item.substr(1, item.size() - 2) : item);
  }
  return axis;
}

std::vector<Choice> grid(const std::vector<Axis>& axes) {
  std::vector<Choice> choices(1);
  for (const Axis& axis : axes) {
    if (axis.range) fail("{} is swept over a range, so give `trials`, the number to draw", axis.name);
    if (std::ssize(choices) * std::ssize(axis.values) > kMostTrials)
      fail("the grid has over the {} trials that a sweep can have; `trials` draws some of them", kMostTrials);
    std::vector<Choice> longer;
    for (const Choice& choice : choices) {
      for (const std::string& value : axis.values) longer.emplace_back(choice).push_back(value);
    }
    choices = std::move(longer);
  }
  return choices;
}

std::vector<Choice> draw(const std::vector<Axis>& axes, int64_t count, uint64_t seed) {
  Generator random(seed, kStream);
  std::vector<Choice> choices;
  std::set<Choice> seen;
  // The last of n is missed in 50 n draws with a chance of e^-50.
  for (int64_t draws = 0; std::ssize(choices) < count && draws < 50 * count; ++draws) {
    Choice choice;
    for (const Axis& axis : axes) choice.push_back(draw_value(axis, random));
    if (seen.insert(choice).second) choices.push_back(std::move(choice));
  }
  return choices;
}

}  // namespace lockstep::sweep
