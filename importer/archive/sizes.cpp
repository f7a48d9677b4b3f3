#include "lockstep/importer/archive/sizes.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

using nlohmann::json;

constexpr int64_t kMostValues = int64_t{1} << 36;
constexpr size_t kLongestFormula = 1 << 16;
constexpr int kDeepest = 200;

/// NaN for a function that is not known.
double value_of(std::string_view function, const std::vector<double>& terms) {
  if (function == "Add") return std::accumulate(terms.begin(), terms.end(), 0.0);
  if (function == "Mul") return std::accumulate(terms.begin(), terms.end(), 1.0, std::multiplies());
  const double a = terms.front(), b = terms.back();
  if (function == "Min") return std::ranges::min(terms);
  if (function == "Max") return std::ranges::max(terms);
  if (function == "Integer" || function == "Identity" || function == "ToFloat") return a;
  if (function == "FloorDiv" || function == "CleanDiv") return std::floor(a / b);
  if (function == "Rational" || function.ends_with("TrueDiv")) return a / b;
  if (function.ends_with("Mod")) return a - b * std::floor(a / b);
  if (function.starts_with("Pow")) return std::pow(a, b);
  return kernels::kNaN;
}

/// The first name in quotes.
std::string_view name_in(std::string_view text) {
  text.remove_prefix(text.find('\'') + 1);
  return text.substr(0, text.find('\''));
}

int64_t example_of(const json& size) {
  if (size.contains("as_int")) return size.at("as_int");
  const json& hint = size.at("as_expr").at("hint");
  return hint.is_null() ? 0 : hint.at("as_int").get<int64_t>();
}

}  // namespace

/// Works out text such as "Mul(Integer(24), Symbol('s52', positive=True))" for a batch of so many samples.
class Sizes::Formula {
 public:
  Formula(const Sizes& sizes, std::string_view text, double samples) : sizes_(sizes), rest_(text), samples_(samples) {
    if (text.size() > kLongestFormula) fail("the formula of a size has {} characters", text.size());
    value = term(0);
  }

  double value;
  bool has_batch = false, has_others = false, has_values = false;

 private:
  std::string_view take_until(std::string_view marks) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(marks));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  bool take(std::string_view start) {
    const bool found = rest_.starts_with(start);
    if (found) rest_.remove_prefix(start.size());
    return found;
  }

  double symbol(std::string_view name) {
    const auto found = sizes_.symbols_.find(name);
    const bool is_batch = found != sizes_.symbols_.end() && found->second.is_batch;
    (name.starts_with('u') ? has_values : is_batch ? has_batch : has_others) = true;
    return is_batch ? samples_ : found != sizes_.symbols_.end() ? static_cast<double>(found->second.example) : 2;
  }

  double term(int depth) {
    if (depth > kDeepest) fail("the formula of a size is nested too deeply");
    const std::string_view word = take_until("(,)");
    if (!take("(")) {
      double number = kernels::kNaN;
      std::from_chars(word.data(), word.data() + word.size(), number);
      return number;
    }
    std::vector<double> terms = {word == "Symbol" ? symbol(name_in(take_until(")"))) : term(depth + 1)};
    while (take(", ")) terms.push_back(term(depth + 1));
    take(")");
    return word == "Symbol" ? terms[0] : value_of(word, terms);
  }

  const Sizes& sizes_;
  std::string_view rest_;
  double samples_;
};

void Sizes::add_input(const json& meta) {
  bool is_first = true;
  for (const json& size : meta.at("sizes")) {
    if (size.contains("as_expr")) {
      const auto& text = size.at("as_expr").at("expr_str").get_ref<const std::string&>();
      symbols_.try_emplace(std::string(name_in(text)), Symbol{example_of(size), is_first});
    }
    is_first = false;
  }
}

std::pair<int64_t, Size> Sizes::read_size(const json& size) const {
  const int64_t example = example_of(size);
  if (example < 0) fail("a tensor has a size of {}", example);
  if (size.contains("as_int")) return {example, Size::kFixed};
  const auto& text = size.at("as_expr").at("expr_str").get_ref<const std::string&>();
  constexpr double kFew = 3, kMany = 1009;  // Two primes tell a multiple from what only looks like one.
  const Formula few(*this, text, kFew), many(*this, text, kMany);
  if (few.has_values) return {example, Size::kValues};
  if (!few.has_batch || few.value == many.value) return {example, few.has_others ? Size::kFree : Size::kFixed};
  return {example, few.value * kMany == many.value * kFew ? Size::kBatch : Size::kIrregular};
}

Meta Sizes::read(const json& meta) const {
  Meta result{.is_tensor = true, .dtype = dtype_of(meta.at("dtype"))};
  if (meta.at("sizes").size() > kMaxRank) fail("a tensor has over {} axes", kMaxRank);
  for (const json& size : meta.at("sizes")) {
    const auto [example, kind] = read_size(size);
    result.sizes.at(result.shape.size()) = kind;
    result.strides.push_back(example_of(meta.at("strides").at(result.shape.size())));
    result.shape.push_back(example);
  }
  result.offset = example_of(meta.at("storage_offset"));
  if (result.shape.product() > kMostValues)
    fail("a tensor has shape {}, which is over 2^36 values", result.shape.str());
  return result;
}

DType dtype_of(int64_t code) {
  switch (code) {
    case 1:
      return DType::kUInt8;
    case 2:
    case 3:
    case 4:
      return DType::kInt32;
    case 5:
      return DType::kInt64;
    case 6:
    case 7:
    case 8:
    case 13:
      return DType::kFloat32;
    case 12:
      return DType::kBool;
    default:
      fail("{} are not supported",
           code >= 9 && code <= 11 ? "complex numbers" : "8-bit floats and wide unsigned types");
  }
}

}  // namespace lockstep::importer
