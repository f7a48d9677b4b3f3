"""lockstep.export. Each export also compares Lockstep with PyTorch, so one that returns has passed that."""

import collections
import copy
import json
import random
import zipfile
from pathlib import Path

import numpy
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import lockstep

pytestmark = pytest.mark.filterwarnings("error::UserWarning:lockstep", "error::UserWarning:test_export")


class Around(nn.Module):
    """Two layers, with `middle(self, x)` between them."""

    def __init__(self, middle):
        super().__init__()
        self.first, self.last, self.middle, self.steps = nn.Linear(3, 4), nn.Linear(4, 2), middle, 0
        self.inner = nn.Linear(4, 4)
        self.inner.register_buffer("mean", torch.zeros(4))

    def forward(self, x):
        return self.last(self.middle(self, self.first(x)))


def export(model, **options):
    return lockstep.export(model, {"x": torch.randn(3, 3)}, "model.pt2", **options)


def arguments_in(path):
    with zipfile.ZipFile(path) as archive:
        graphs = {Path(name).stem: json.loads(archive.read(name)) for name in archive.namelist() if "/models/" in name}
    return {
        name: x["graph_module"]["module_call_graph"][0]["signature"]["forward_arg_names"] for name, x in graphs.items()
    }


def test_one_sample_is_enough_and_nothing_of_the_users_changes():
    model = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 2)).eval()
    x, y = torch.tensor([[-1.0, 2, 3]]), numpy.array([1])
    before, generator = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    with torch.no_grad():
        lockstep.export(
            model, {"input": x}, "model.pt2", loss=nn.CrossEntropyLoss(torch.tensor([1.0, 2])), targets={"y": y}
        )

    names = arguments_in("model.pt2")
    assert names["train"] == names["eval"] == ["input"] and names["loss"][1:] == ["y"]
    assert [path.name for path in Path().iterdir()] == ["model.pt2"]
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert not model.training and model[1].weight.grad is None and x[0, 0] == -1
    assert torch.equal(torch.get_rng_state(), generator)


def test_norms_that_other_ops_take_over_keep_their_own_tensors():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.leading, self.first = nn.BatchNorm1d(3), nn.Linear(3, 36)
            self.stem, self.main, self.shortcut, self.shared = (nn.BatchNorm1d(4) for _ in range(4))
            for norm in (self.leading, self.stem, self.main, self.shortcut, self.shared):
                for tensor in (norm.weight, norm.bias, norm.running_mean):
                    nn.init.normal_(tensor)

        def forward(self, x):
            x = functional.max_pool1d(self.stem(self.first(self.leading(x)).view(-1, 4, 9)).relu(), 3, 2, 1)
            x = self.shared((self.main(x.sin()) + self.shortcut(x)).relu())
            return functional.max_pool1d(x, 5) + x

    export(Net())


def test_dropout_of_every_kind_raises_no_alarm():
    class Noisy(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.3, batch_first=True)
            self.lstm, self.channels = nn.LSTM(8, 4, 2, dropout=0.3, batch_first=True), nn.Dropout1d(0.3)

        def forward(self, x):
            branch = self.layer(x)
            if self.training:
                branch = branch * x.new_empty(x.shape[0], 1, 1).bernoulli_(0.7).div_(0.7)
            return self.channels(self.lstm(x + branch)[0])

    lockstep.export(Noisy(), {"x": torch.randn(4, 5, 8)}, "model.pt2")
    assert set(arguments_in("model.pt2")) == {"train", "eval"}
    assert b"bernoulli_" in Path("model.pt2").read_bytes()


def test_outputs_of_a_class_of_the_users_and_arguments_by_name():
    Pair = collections.namedtuple("Pair", ["kind", "nothing", "amount"])

    class Heads(nn.Linear):
        def forward(self, x, unused=None, *, shift, side="left"):
            y = super().forward(x + shift)
            return Pair(y[:, :2] if side == "left" else y[:, 1:], None, y[:, 2])

    def loss(logits, guess, kind, amount):
        return functional.cross_entropy(logits, kind) + functional.l1_loss(guess, amount)

    inputs = {"shift": torch.randn(2, 3), "side": "right", "x": torch.randn(2, 3)}
    targets = {"amount": torch.randn(2), "kind": torch.tensor([0, 1])}
    lockstep.export(Heads(3, 3), inputs, "model.pt2", loss=loss, targets=targets)
    assert arguments_in("model.pt2")["loss"][2:] == ["amount", "kind"]


def test_a_causal_model_of_transformers():
    from transformers import GPT2Config, GPT2ForSequenceClassification

    config = GPT2Config(vocab_size=9, n_embd=8, n_layer=1, n_head=2, pad_token_id=0, use_cache=False)
    tokens = torch.tensor([[1, 2, 3, 4], [5, 6, 0, 0]])
    lockstep.export(
        GPT2ForSequenceClassification(config), {"input_ids": tokens, "attention_mask": (tokens > 0).long()}, "model.pt2"
    )
    assert b"vmap" not in Path("model.pt2").read_bytes().replace(b"without_vmap", b"")


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.clone()

    @staticmethod
    def backward(_, gradient):
        return -gradient


def with_hook():
    model = Around(lambda _, x: x)
    model.first.weight.register_hook(lambda gradient: gradient.tril())
    return model


def assign_buffer(model, x):
    if model.training:
        model.inner.mean = 0.5 * model.inner.mean + x.detach().mean(0)
    return x


@pytest.mark.filterwarnings("ignore:.*requires_grad=True")
@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Around(lambda _, x: Reverse.apply(x)), r"(?s)gradient differs: first.weight.*autograd.Function"),
        (with_hook, r"(?s)gradient differs: first.weight by [\d.]+%\n.*hooks"),
        (
            lambda: Around(lambda m, x: checkpoint(m.inner, x, use_reentrant=True)),
            r"(?s)gradient.*use_reentrant=False",
        ),
        (lambda: Around(assign_buffer), r"(?s)buffer differs: inner.mean.*copy_"),
        (lambda: Around(lambda _, x: x if x.sum() > 0 else -x), r"(?s)cannot trace the model in training.*torch.where"),
        (lambda: Around(lambda _, x: torch.special.bessel_j0(x)), r"special_bessel_j0"),
        (lambda: Around(lambda _, x: x.mean(0)), r"samples first"),
    ],
    ids=["function", "hook", "checkpoint", "buffer", "branch", "op", "no batch"],
)
def test_what_an_export_loses_is_caught(build, message):
    with pytest.raises(lockstep.LockstepError, match=message):
        export(build())
    assert not list(Path().iterdir())


def test_python_state_gets_a_warning():
    def count(model, x):
        model.steps += 1
        return x if random.random() < 2 else -x

    with pytest.warns(UserWarning, match="Python's random numbers, steps"):
        export(Around(count))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "msee", "targets": {"y": torch.zeros(3, 2)}}, "no loss 'msee', but mse"),
        ({"loss": "mse", "targets": {"y": torch.zeros(3, 5)}}, r"output is \(2,\), but its target is \(5,\)"),
        ({"loss": "mse", "targets": {"y": torch.zeros(2, 2)}}, "same number of samples"),
        ({"loss": nn.MSELoss(reduction="none"), "targets": {"y": torch.zeros(3, 2)}}, "one number"),
        ({"loss": nn.Bilinear(2, 2, 1), "targets": {"y": torch.zeros(3, 2)}}, "move them into the model"),
    ],
)
def test_a_loss_that_does_not_fit_is_refused(options, message):
    with pytest.raises(lockstep.LockstepError, match=message):
        export(Around(lambda _, x: x), check=False, **options)


def test_inputs_are_named_as_forward_names_them():
    with pytest.raises(lockstep.LockstepError, match="named x, but forward takes input"):
        export(nn.Linear(3, 2))
