"""Holds the importer's table of ops, and its passes, to PyTorch's results."""

import copy
import json
import subprocess

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import lockstep
from lockstep import program

SHAPE = (4, 4, 6)
ORDER = torch.tensor([2, 0, 2])


class Cases(nn.Module):
    """Each case has a weight and an output of its own, so that a difference names it."""

    def __init__(self, cases):
        super().__init__()
        self.cases = cases
        self.weights = nn.ParameterDict({f"case_{name}": torch.randn(SHAPE) for name in cases})

    def forward(self, x):
        return {name: case(x * self.weights[f"case_{name}"]).float() + 0 for name, case in self.cases.items()}


def loss(*outputs):
    """It weighs each place differently."""
    rows = [y.reshape(y.shape[0], -1) for y in outputs]
    return sum((row * torch.arange(1, row.shape[1] + 1).cos()).mean() for row in rows)


def written(change):
    """Gives a tensor and an older view of it, after `change` has written to it."""

    def case(x):
        older = x.transpose(1, 2)
        change(x)
        return torch.cat([x.flatten(1), older.flatten(1)], 1)

    return case


def assign(index, value):
    return written(lambda x: x.__setitem__(index, value(x)))


def without_gradient(x):
    with torch.no_grad():
        x.clamp_(-0.5, 0.5)


def whole(x):
    return (x * 9).long()


def labels(x):
    return x.detach().argmax(1)


def through_joined_heads(x):
    """As MultiheadAttention parts its heads."""
    rows = x.flatten(2).transpose(0, 1).contiguous()
    return rows.view(4, x.shape[0] * 3, 8).transpose(0, 1).view(x.shape[0], 3, 4, 8).cumsum(1)


def attend(x, **options):
    return F.scaled_dot_product_attention(x, x[:, :2].sin(), x[:, 2:], enable_gqa=True, **options)


ARITHMETIC = {
    "exponents": lambda x: x.exp2() + x.expm1() + x.sinh() + x.cosh() + 2**x + x.abs() ** x,
    "logarithms": lambda x: (x.abs() + 1).log2() + (x.abs() + 1).log10() + (x.square() + 1).rsqrt(),
    "angles": lambda x: (x.tanh() * 0.9).asin() + 2 * (x.tanh() * 0.9).acos() + x.tanh().tan() + x.atan(),
    "rounded": lambda x: x + x.floor() + 2 * x.ceil() + 3 * x.round() + 4 * x.trunc() + x.sign(),
    "bounds": lambda x: x.clamp(max=0.3) + x.clamp(x.sin(), x.cos() + 2) + torch.max(x, -x) + x.minimum(x.sin()),
    "finite": lambda x: torch.where(x > 1, torch.nan, x).nan_to_num(2) + x.isfinite() + x.isnan() + x.isinf(),
    "units": lambda x: F.selu(x) + F.celu(x, 0.5) + F.mish(x) + F.relu6(9 * x) + F.logsigmoid(x) + F.hardtanh(x),
    "shrunk": lambda x: F.softshrink(x) + F.hardshrink(x) + F.threshold(x, 0.1, 2) + F.softplus(x, 2, 1),
    "gated": lambda x: F.glu(x) + F.gelu(x, approximate="tanh")[..., :3],
    "scaled": lambda x: torch.add(x, x.sin(), alpha=2).sub(1, alpha=3).addcmul(x, x, value=2).addcdiv(x, x.exp()),
    "between": lambda x: x.lerp(x.sin(), 0.3) + torch.logaddexp(x, 2 * x) + x % 0.7 + torch.rsub(x, 2, alpha=3),
    "quotients": lambda x: x + whole(x) // 4 + whole(x).div(-3, rounding_mode="trunc") + whole(x) % 5 + whole(x) / 2,
    "integers": lambda x: x
    + whole(x).abs()
    + whole(x).clamp(-2, 3)
    + whole(x) ** 2
    + ~whole(x)
    + whole(x).sum(1, True),
    "logic": lambda x: x * ((x > 0) & (x < 1) | (x < -1) ^ (x <= -2)) + ((x > 0) + (x > 1)) + x.logical_not(),
}

SHAPES = {
    "moved": lambda x: x.movedim((1, 2), (3, 1)).mT.swapaxes(1, 2).narrow(1, -3, 2).tile(2, 1),
    "pieces": lambda x: torch.cat([*x.chunk(4, -1)[::-1], x.split([1, 5], -1)[0], torch.empty(0)], -1),
    "squeezed": lambda x: x[:, :1, :, 2:3].squeeze() + x[:, None, 0, :, 0].squeeze((1, 2)),
    "windows": lambda x: x.unfold(-1, 3, 2).flatten(1) * x.diagonal(1, 2, 3).sum((1, 2))[:, None],
    "repeated": lambda x: x.repeat_interleave(2, -1).flip(1, 3).roll((1, -2), (2, 3)).tril(1).triu(-1),
    "grid": lambda x: x * sum(torch.meshgrid(torch.linspace(0, 1, 6), torch.arange(1, 3, 0.5), indexing="xy")),
    "filled": lambda x: x * torch.eye(4, 6) + x.new_full((6,), 2) + torch.logspace(0, 1, 6) + torch.ones_like(x),
    "indexed": lambda x: x[:, ORDER, :, ORDER - 3].transpose(0, 1) + x[:, :, ORDER, ORDER].transpose(1, 2),
    "own_rows": lambda x: x[torch.arange(x.shape[0]), labels(x)[:, 0, 0]],
    "gathered": lambda x: x.gather(1, labels(x)[:, None])
    + x.index_select(1, ORDER)
    + x.index_add(1, ORDER, x[:, 1:])[:, 1:],
    "scattered": lambda x: x.scatter(1, labels(x)[:, None], 2.0) + x.scatter_add(1, labels(x)[:, None], x[:, :1]),
    "ordered": lambda x: x.sort(-1, True)[0] + x.argsort(1) + x.topk(1, 2, largest=False)[0] + x.max(1, True)[0],
    "spread": lambda x: x.var(1) + x.std(1, correction=0) + sum(torch.var_mean(x, 1)) + x.norm(3, 1) + x.logsumexp(1),
    "counted": lambda x: x.prod(1) + (x > 1).any(1) + (x > -1).all(1) + x.argmin(1) + x.amin(1) + x.nansum(1),
    "running": lambda x: x.cumsum(2).diff(2),
    "products": lambda x: torch.baddbmm(x[:, 0, :, :1], x[:, 1], x[:, 2].mT, beta=2, alpha=3) + (x @ x.mT)[:, 0],
    "mapped": lambda x: torch.vmap(lambda row: row @ row[0].T + row.sum())(x),
}

WRITES = {
    "column": assign((..., 1), lambda x: x[..., 0] * 2),
    "block": assign((slice(None), slice(1, 3), 0), lambda x: 3),
    "by_mask": written(lambda x: x.__setitem__(x > 0.5, -1.0)),
    "by_index": assign((slice(None), ORDER[:2]), lambda x: x[:, :2] * 3),
    "to_a_chunk": written(lambda x: x[:, 2:].flatten(2)[..., ::2].mul_(3).add_(1)),
    "to_a_copy": written(lambda x: x.transpose(1, 3).reshape(x.shape[0], -1).zero_()),
    "to_an_alias": written(lambda x: x.float().contiguous().view(x.shape[0], -1).sub_(1)),
    "no_gradient": written(without_gradient),
}

LAYERS = {
    "pools": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True) + F.avg_pool2d(x, 3, 2, 1, True, False),
    "rectified_pools": lambda x: F.max_pool2d(x.relu(), 3, 2, 1) + F.max_pool2d(F.leaky_relu(x, 0.2), 2),
    "pool_of_a_falling_rectifier": lambda x: F.max_pool2d(F.leaky_relu(x, -2.0), 2),
    "pool_of_a_shared_rectifier": lambda x: F.max_pool2d(y := x.relu(), 3, 1, 1) + y,
    "adaptive": lambda x: F.adaptive_max_pool2d(x, (3, 4)) + F.adaptive_avg_pool2d(x, (3, 4)),
    "resized": lambda x: sum(F.interpolate(x, (5, 9), mode=m) for m in ("nearest", "nearest-exact", "bicubic", "area")),
    "padded": lambda x: sum(F.pad(x, (1, 2, 0, 1), mode) for mode in ("constant", "reflect", "replicate", "circular")),
    "shuffled": lambda x: F.pixel_unshuffle(F.pixel_shuffle(x, 2).roll(1, 3), 2) + F.channel_shuffle(x, 2),
    "patches": lambda x: F.unfold(x, (2, 3), (2, 1), 1, (1, 2)),
    "norms": lambda x: F.rms_norm(x, (6,)) + F.normalize(x) + F.cosine_similarity(x, x.sin())[:, None],
    "responses": lambda x: F.local_response_norm(x, 2, alpha=1) + F.batch_norm(x, None, None, training=True),
    "heads": through_joined_heads,
    "attention": lambda x: attend(x, is_causal=True) + attend(x, attn_mask=x[..., :4].cos(), scale=0.3),
}


def every_sample(value):
    return lambda x: x[:, 0, 0, 0] * value(x)


WEIGHTS = torch.tensor([1, 0.5, 2, 0])
OVER_SAMPLES = {
    "centred": lambda x: (x - x.mean(0)) / x.std((0, 1)) + x.amax(0) + x.logsumexp(0) + x.norm() + x.min(),
    "by_count": every_sample(lambda x: x.sum() / (x.shape[0] - 1) + x.square().sum() / x.numel()),
    "joined": every_sample(lambda x: x.transpose(0, 1).reshape(-1, 6).tanh().mean(0)[2]),
    "covariance": every_sample(lambda x: (x[:, 0, 0].T @ x[:, 1, 1]).sum() + torch.einsum("bcde,bcde->", x, x) / 99),
    "classes": every_sample(
        lambda x: F.cross_entropy(x, labels(x.sin()), WEIGHTS, ignore_index=2, label_smoothing=0.1)
    ),
    "soft_classes": every_sample(lambda x: F.cross_entropy(x, x.cos().softmax(1), WEIGHTS, label_smoothing=0.1)),
    "logarithms": every_sample(lambda x: F.nll_loss(x, labels(x.sin()), WEIGHTS, ignore_index=1)),
    "divergence": every_sample(lambda x: F.kl_div(x, x.detach().softmax(1), reduction="batchmean") / 9),
    "distances": every_sample(lambda x: F.smooth_l1_loss(x, x.cos(), beta=0.5) + F.huber_loss(x, x.sin(), "sum") / 99),
    "binary": every_sample(lambda x: F.binary_cross_entropy_with_logits(x, (x > 0.5).float(), x.detach().abs())),
    "counts": every_sample(lambda x: F.poisson_nll_loss(x.tanh(), whole(x).abs().float(), full=True)),
    "margins": every_sample(
        lambda x: F.soft_margin_loss(x, x.detach().sign()) + F.margin_ranking_loss(x, x.sin(), -x.detach().sign(), 1)
    ),
}

MIXING = {
    "softmax": lambda x: x.softmax(0),
    "roll": lambda x: x.roll(1, 0),
    "select": lambda x: x - x[0],
    "cumsum": lambda x: x.cumsum(-4),
    "view": lambda x: x.flatten().view(96, x.shape[0]).sum(0),
    "matmul": lambda x: (x.flatten(1) @ x.flatten(1).T).sum(1),
    "einsum": lambda x: torch.einsum("aijk,bijk->a", x, x),
    "mul": lambda x: x[:, 0, 0, 0] * torch.arange(x.shape[0]),
    "scaled_dot_product_attention": lambda x: F.scaled_dot_product_attention(*[x.permute(1, 2, 0, 3)] * 3).permute(
        2, 0, 1, 3
    ),
}


@pytest.mark.parametrize(
    "cases", [ARITHMETIC, SHAPES, WRITES, LAYERS], ids=["arithmetic", "shapes", "writes", "layers"]
)
def test_outputs_and_gradients_are_pytorchs(cases):
    lockstep.export(Cases(cases), {"x": torch.randn(3, *SHAPE)}, "model.pt2", loss=loss)


@pytest.mark.parametrize("cases, ranks, samples", [(OVER_SAMPLES, 3, 5), (OVER_SAMPLES, 3, 2), (MIXING, 1, 5)])
def test_ops_over_the_samples_see_the_global_batch(cases, ranks, samples):
    model, x = Cases(cases), torch.randn(samples, *SHAPE)
    want = copy.deepcopy(model)
    loss(*want(x).values()).backward()
    flags = {"epochs": 1, "optimizer": "sgd", "lr": 1, "global_batch_size": samples, "no_shuffle": True}
    lockstep.fit(model, {"x": x}, loss=loss, nproc=ranks, check=False, **flags)
    for name, start in want.weights.items():
        torch.testing.assert_close(start - model.weights[name], start.grad, rtol=1e-3, atol=1e-5, msg=name)


def test_each_op_that_mixes_samples_is_named():
    lockstep.export(Cases(MIXING), {"x": torch.randn(5, *SHAPE)}, "model.pt2", loss=loss, check=False)
    report = subprocess.run([program.find(), "inspect", "--json", "model.pt2"], capture_output=True, check=True)
    assert {line.split()[0] for line in json.loads(report.stdout)["warnings"]} == set(MIXING)
