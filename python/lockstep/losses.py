"""The losses that the flag --loss names, in PyTorch, so that an archive can hold them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.nn import functional

from .errors import LockstepError

Criterion = Callable[[Tensor, Tensor], Tensor]
RESHAPES = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "permute", "transpose", "t", "movedim"}
RESHAPES |= {"swapaxes", "contiguous", "clone", "alias", "to", "select", "slice", "narrow"}


def on_amounts(criterion: Criterion) -> Criterion:
    """The target may be of any type, and an output of one number a sample need not have its shape."""

    def loss(output: Tensor, target: Tensor) -> Tensor:
        if [size for size in output.shape[1:] if size != 1] != [size for size in target.shape[1:] if size != 1]:
            raise LockstepError(f"the output is {tuple(output.shape[1:])}, but its target is {tuple(target.shape[1:])}")
        return criterion(output, target.to(output.dtype).reshape(output.shape))

    return loss


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels if labels.shape[1:] == logits.shape[1:] else labels.long())


def multinomial(logits: Tensor, counts: Tensor) -> Tensor:
    logits, counts = logits.flatten(1), counts.flatten(1)
    log_orderings = torch.lgamma(counts.sum(1) + 1) - torch.lgamma(counts + 1).sum(1)
    return -(log_orderings + (counts * logits.log_softmax(1)).sum(1)).mean()


def poisson_multinomial(rates: Tensor, counts: Tensor) -> Tensor:
    rates, counts = rates + 1e-6, counts + 1e-6
    total = rates.sum(-1, keepdim=True)
    profile = -(counts * (rates / total).log()).sum(-1, keepdim=True)
    return (profile + total - counts.sum(-1, keepdim=True) * total.log()).mean() / rates.size(-1)


def dice(logits: Tensor, target: Tensor) -> Tensor:
    if target.dim() == logits.dim():
        chance, truth = logits.sigmoid(), target
    else:
        chance, truth = logits.softmax(1), functional.one_hot(target.long(), logits.size(1)).movedim(-1, 1)
    chance, truth = chance.flatten(2), truth.flatten(2).to(chance.dtype)
    return 1 - ((2 * (chance * truth).sum(2) + 1e-5) / (chance.sum(2) + truth.sum(2) + 1e-5)).mean()


LOSSES: dict[str, Criterion] = {
    "mse": on_amounts(functional.mse_loss),
    "l1": on_amounts(functional.l1_loss),
    "huber": on_amounts(functional.huber_loss),
    "cross-entropy": cross_entropy,
    "bce": on_amounts(functional.binary_cross_entropy_with_logits),
    "poisson": on_amounts(functional.poisson_nll_loss),
    "multinomial": on_amounts(multinomial),
    "poisson-multinomial": on_amounts(lambda log_rates, counts: poisson_multinomial(log_rates.exp(), counts)),
    "dice": dice,
}
OF_RATES: dict[str, Criterion] = {
    "poisson": on_amounts(lambda rates, counts: functional.poisson_nll_loss(rates, counts, log_input=False)),
    "poisson-multinomial": on_amounts(poisson_multinomial),
}
OF_PROBABILITIES: dict[str, Criterion] = {"bce": on_amounts(functional.binary_cross_entropy)}
# An output that has been through one of these ops is no logit, and no log of a rate.
AFTER = dict.fromkeys(["softplus", "exp", "relu"], OF_RATES) | dict.fromkeys(["sigmoid", "softmax"], OF_PROBABILITIES)


def last_ops(program: ExportedProgram) -> list[str]:
    """What each output comes from, but for changes of shape."""

    def op_of(node: torch.fx.Node) -> str:
        name = getattr(node.target, "__name__", "").partition(".")[0].rstrip("_")
        return op_of(node.args[0]) if name in RESHAPES else name

    return [op_of(node) for node in program.graph.output_node().args[0]]


def loss_named(names: str, ops: Sequence[str]) -> Callable[..., Tensor]:
    """NAME[:WEIGHT] for each output, with commas between. It takes the outputs, and then a target for each."""
    parts = [part.strip().partition(":") for part in names.split(",")]
    if unknown := [name for name, _, _ in parts if name not in LOSSES]:
        raise LockstepError(f"there is no loss '{unknown[0]}', but {', '.join(LOSSES)}")

    def loss(*values: Tensor) -> Tensor:
        if len(ops) != len(parts) or len(values) != 2 * len(parts):
            raise LockstepError(f"the loss '{names}' needs an output and a target for each of its names")
        terms = []
        for (name, _, weight), op, output, target in zip(parts, ops, values, values[len(parts) :], strict=False):
            term = (LOSSES | AFTER.get(op, {}))[name](output, target)
            terms.append(float(weight) * term if weight else term)
        return sum(terms[1:], terms[0])

    return loss
