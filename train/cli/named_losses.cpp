#include "lockstep/train/cli/named_losses.hpp"

#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/losses.hpp"

namespace lockstep {
namespace {

using enum OutputKind;
using enum NamedLoss::Targets;
using In = const Tensor&;

Tensor huber(In output, In target) { return huber_terms(output, target); }
Tensor bce_of_logits(In logits, In target) { return bce_with_logits_terms(logits, target); }
Tensor dice(In logits, In target) { return dice_loss(logits, target); }

/// Against probabilities, the terms are so scaled that their mean is that of their sums over the classes.
Tensor class_terms(In logits, In target) {
  if (target.dim() < logits.dim()) return cross_entropy_terms(logits, target);
  return log_softmax(cast(logits, DType::kFloat32), 1) * target * -static_cast<double>(logits.size(1));
}

/// As PyTorch's, with log_input=False.
Tensor poisson_of_rates(In rates, In counts) {
  const Tensor wide = cast(rates, DType::kFloat32);
  return wide - counts * log(wide + 1e-8);
}

Tensor profile_of_rates(In rates, In counts) { return poisson_multinomial_loss(rates, counts); }
Tensor profile_of_log_rates(In x, In counts) { return profile_of_rates(exp(cast(x, DType::kFloat32)), counts); }

/// Where a name has two rows, the first is the usual one.
const std::vector<NamedLoss> kLosses = {
    {"mse", kValues, kAny, mse_terms, nullptr, {"pearson", "r2"}},
    {"l1", kValues, kAny, l1_terms, nullptr, {"pearson", "r2"}},
    {"huber", kValues, kAny, huber, nullptr, {"pearson", "r2"}},
    {"cross-entropy", kClassLogits, kFractions, class_terms, nullptr, {"accuracy"}},
    {"bce", kLogits, kFractions, bce_of_logits, nullptr, {"auroc", "auprc", "accuracy"}},
    {"bce", kProbabilities, kFractions, bce_terms, nullptr, {"auroc", "auprc", "accuracy"}},
    {"poisson", kLogRates, kCounts, poisson_nll_terms, nullptr, {"pearson"}},
    {"poisson", kValues, kCounts, poisson_of_rates, nullptr, {"pearson"}},
    {"multinomial", kProfileLogits, kCounts, nullptr, multinomial_loss, {"pearson"}},
    {"poisson-multinomial", kLogRates, kCounts, nullptr, profile_of_log_rates, {"pearson"}},
    {"poisson-multinomial", kValues, kCounts, nullptr, profile_of_rates, {"pearson"}},
    {"dice", kClassLogits, kFractions, nullptr, dice, {"dice", "iou"}},
};

}  // namespace

const NamedLoss& named_loss(std::string_view name, std::string_view activation) {
  const NamedLoss* found = nullptr;
  for (const NamedLoss& loss : kLosses) {
    if (loss.name == name && (found == nullptr || loss.output == kind_after(activation))) found = &loss;
  }
  if (found == nullptr) {
    fail("--loss takes mse, l1, huber, cross-entropy, bce, poisson, multinomial, poisson-multinomial or dice, not '{}'",
         name);
  }
  return *found;
}

OutputKind kind_after(std::string_view activation) {
  if (activation == "sigmoid" || activation == "softmax") return kProbabilities;
  return activation == "softplus" || activation == "exp" || activation == "relu" ? kValues : kUnknown;
}

}  // namespace lockstep
