#include "lockstep/engine/ops/einsum.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

/// A letter for each axis. Those under an ellipsis get digits, counted from the last, so that they line up.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

template <class Test>
Labels those(Labels labels, const Test& test) {
  std::erase_if(labels, std::not_fn(test));
  return labels;
}

struct Equation {
  Equation(std::string_view given, const std::vector<Tensor>& operands) : text(given), tensors(operands) {
    const std::string bare = those(std::string(given), [](char c) { return c != ' '; });
    const size_t arrow = bare.find("->");
    const std::string left = bare.substr(0, arrow) + ",";
    if (std::ranges::count(left, ',') != std::ssize(operands)) refuse("it needs one term for each tensor");
    Labels all;
    int most_unnamed = 0;
    for (size_t start = 0; start < left.size(); start = left.find(',', start) + 1) {
      const std::string term = left.substr(start, left.find(',', start) - start);
      const int rank = operands[inputs.size()].dim(), unnamed = rank - std::ranges::count_if(term, is_letter);
      all += inputs.emplace_back(spell_out(term, unnamed));
      if (std::ssize(inputs.back()) != rank) refuse(fmt::format("'{}' does not name {} axes", term, rank));
      most_unnamed = std::max(most_unnamed, unnamed);
    }
    Labels single = those(all, [&](char c) { return is_letter(c) && std::ranges::count(all, c) == 1; });
    std::ranges::sort(single);
    output = spell_out(arrow != std::string::npos ? bare.substr(arrow + 2) : "..." + single, most_unnamed);
    for (const char label : output) {
      if (!has(all, label)) refuse(fmt::format("no tensor has the output's '{}'", label));
      if (std::ranges::count(output, label) > 1) refuse(fmt::format("the output has '{}' twice", label));
    }
    find_sizes();
  }

  Labels spell_out(std::string term, int unnamed) const {
    const size_t ellipsis = term.find("...");
    if (ellipsis != std::string::npos) term.erase(ellipsis, 3);
    if (!std::ranges::all_of(term, is_letter)) refuse("a term is letters, with at most one '...'");
    for (int i = 0; ellipsis != std::string::npos && i < unnamed; ++i)
      term.insert(ellipsis, 1, static_cast<char>('0' + i));
    return term;
  }

  void find_sizes() {
    sizes.fill(1);
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (int axis = 0; axis < tensors[i].dim(); ++axis) {
        const char label = inputs[i][axis];
        const int64_t own = tensors[i].size(axis), first = tensors[i].size(static_cast<int>(inputs[i].find(label)));
        int64_t& size = sizes[static_cast<unsigned char>(label)];
        if (size == 1) size = own;
        if (own != first || (own != 1 && own != size)) {
          refuse(fmt::format("the sizes of '{}' differ", is_letter(label) ? std::string(1, label) : "..."));
        }
      }
    }
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    std::string shapes;
    for (const Tensor& tensor : tensors) shapes += (shapes.empty() ? "" : ", ") + tensor.shape().str();
    fail("einsum: \"{}\" does not fit shapes {}: {}", text, shapes, reason);
  }

  std::string_view text;
  const std::vector<Tensor>& tensors;
  std::vector<Labels> inputs;
  Labels output;
  std::array<int64_t, 256> sizes{};
};

/// A tensor with a different label on each axis.
struct Term {
  Tensor tensor;
  Labels labels;

  Dims axes_of(const Labels& some) const {
    Dims axes;
    for (const char label : some) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }
  Shape shape_of(const Labels& some) const { return tensor.shape().pick(axes_of(some)); }

  /// Sums over the axes that are not `needed`.
  Term keeping(const Labels& needed) const {
    const Labels others = those(labels, [&](char c) { return !has(needed, c); });
    if (others.empty()) return *this;
    return {sum(tensor, axes_of(others)), those(labels, [&](char c) { return has(needed, c); })};
  }

  /// As (batch..., rows, columns).
  Tensor as_matrices(const Labels& batch, const Labels& rows, const Labels& columns) const {
    return reshape(permute(tensor, axes_of(batch + rows + columns)),
                   shape_of(batch).joined({shape_of(rows).product(), shape_of(columns).product()}));
  }

  /// To broadcast to the axes of `all`.
  Tensor among(const Labels& all) const {
    Shape shape;
    for (const char label : all) shape.push_back(has(labels, label) ? shape_of({label})[0] : 1);
    return reshape(permute(tensor, axes_of(those(all, [&](char c) { return has(labels, c); }))), shape);
  }
};

/// Takes the diagonal where a label is repeated, and drops the axes that broadcast.
Term term_of(const Equation& equation, size_t index) {
  const Tensor& x = equation.tensors[index];
  const Labels& given = equation.inputs[index];
  Labels labels;
  Shape shape;
  for (int axis = 0; axis < x.dim(); ++axis) {
    if (has(labels, given[axis]) || x.size(axis) != equation.sizes[static_cast<unsigned char>(given[axis])]) continue;
    labels += given[axis];
    shape.push_back(x.size(axis));
  }
  if (shape.product() == x.numel()) return {reshape(x, shape), labels};
  const auto diagonal = [=](const Tensor& whole) {
    Dims strides = Dims::filled(shape.size(), 0);
    for (int axis = 0; axis < whole.dim(); ++axis) {
      if (has(labels, given[axis])) strides[static_cast<int64_t>(labels.find(given[axis]))] += whole.strides()[axis];
    }
    return whole.view(shape, strides);
  };
  const auto backward = [=](const Tensor& dy, autograd::Gradients d) {
    const Tensor dx = d[0].buffer();
    dx.fill(0);
    diagonal(dx).copy_from(dy);
  };
  return {autograd::record(diagonal(x), {x}, backward), labels};
}

/// Multiplies two terms, and sums over the axes that are not `needed`.
Term contract(const Term& first, const Term& second, const Labels& needed) {
  const Term a = first.keeping(needed + second.labels), b = second.keeping(needed + first.labels);
  const Labels batch = those(a.labels, [&](char c) { return has(b.labels, c) && has(needed, c); });
  const Labels inner = those(a.labels, [&](char c) { return !has(needed, c); });
  const Labels rows = those(a.labels, [&](char c) { return !has(b.labels, c); });
  const Labels columns = those(b.labels, [&](char c) { return !has(a.labels, c); });
  if (inner.empty() || (rows.empty() && columns.empty())) {  // Products of single numbers or vectors are slow.
    const Labels all = a.labels + columns;
    return Term{a.among(all) * b.among(all), all}.keeping(needed);
  }
  const Tensor product = matmul(a.as_matrices(batch, rows, inner), b.as_matrices(batch, inner, columns));
  return {reshape(product, a.shape_of(batch + rows).joined(b.shape_of(columns))), batch + rows + columns};
}

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  const Equation parsed(equation, operands);
  Term result = term_of(parsed, 0);
  for (size_t next = 1; next < operands.size(); ++next) {
    Labels needed = parsed.output;
    for (size_t later = next + 1; later < operands.size(); ++later) needed += parsed.inputs[later];
    result = contract(result, term_of(parsed, next), needed);
  }
  return result.keeping(parsed.output).among(parsed.output);
}

}  // namespace lockstep
