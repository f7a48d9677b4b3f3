"""lockstep.fit and lockstep.predict"""

import copy
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy
import pytest
import torch
from torch import nn
from torch.nn import functional

import lockstep
from lockstep import program
from lockstep.losses import LOSSES

SGD = {"optimizer": "sgd", "lr": 0.1, "momentum": 0, "scheduler": "none", "global_batch_size": 8, "no_shuffle": True}


def after_sgd(model, loss, inputs, targets, epochs=1):
    model = copy.deepcopy(model).train()
    sgd = torch.optim.SGD(model.parameters(), SGD["lr"])
    for rows in torch.arange(len(inputs[0])).split(SGD["global_batch_size"]) * epochs:
        sgd.zero_grad()
        outputs = model(*(x[rows] for x in inputs))
        loss(*(outputs if isinstance(outputs, tuple) else [outputs]), *(y[rows] for y in targets)).backward()
        sgd.step()
    return model


def assert_same_weights(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=1e-3, atol=1e-5)


def test_the_lines_of_the_readme(capsys):
    lines = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "README.md").read_text(), re.S)[1]
    assert len(lines.splitlines()) == 5
    names = {}
    exec(lines, names)
    assert names["run"].summary["ranks"] == 4 and names["run"].report.is_file()
    assert (names["model"].eval()(names["x"]).argmax(1) == names["y"]).float().mean() > 0.9
    assert "epoch" in capsys.readouterr().out


def test_the_command_is_installed():
    assert "site-packages" in lockstep.__file__
    usage = subprocess.check_output([Path(sys.executable).with_name("lockstep"), "train", "--help"], text=True)
    assert "--model" in usage


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.kind = nn.Embedding(5, 4), nn.BatchNorm1d(4), nn.Linear(4, 5)
        self.kind.weight = self.embed.weight

    def forward(self, token, pixels):
        x = self.norm(self.embed(token) + pixels / 255)
        return self.kind(x), x.sum(1)


def kind_and_amount(logits, guess, kind, amount):
    return functional.cross_entropy(logits, kind) + 0.1 * functional.mse_loss(guess, amount)


@pytest.mark.parametrize("loss", [kind_and_amount, "cross-entropy,mse:0.1"])
def test_arrays_of_any_type_train_as_in_pytorch_on_three_ranks(loss):
    model, token, pixels = Tied(), torch.randint(5, (20,)), torch.randint(256, (20, 4))
    kind, amount = torch.randint(5, (20,)), torch.randint(3, (20,))
    want = after_sgd(model, kind_and_amount, [token, pixels], [kind, amount.float()], epochs=2)
    data = token.byte(), pixels.numpy().astype("uint8"), kind.numpy().astype("int16"), amount.tolist()
    run = lockstep.fit(model, data, loss=loss, nproc=3, sync_bn=True, epochs=2, **SGD)

    assert_same_weights(model, want)
    assert model.kind.weight is model.embed.weight
    assert list(Path("runs").iterdir()) == [Path("runs/Tied-1")]
    outputs = lockstep.predict(run, data[:2], nproc=2)
    torch.testing.assert_close(tuple(map(torch.from_numpy, outputs.values())), model.eval()(token, pixels))


def test_a_file_with_other_names_and_the_best_weights():
    model, x = nn.Linear(3, 1), torch.randn(16, 3)
    with h5py.File("data.h5", "w") as file:  # Training makes the validation loss worse.
        file.update({"train/signal": x.double(), "train/y": x[:, :1] + 5, "val/signal": x, "val/y": x[:, :1] - 5})
    want = after_sgd(model, functional.mse_loss, [x], [x[:, :1] + 5])
    run = lockstep.fit(model, Path("data.h5"), loss=nn.MSELoss(), input="signal", out="a/b", epochs=3, **SGD)
    assert_same_weights(model, want)
    assert [line["epoch"] for line in run.history] == [1, 2, 3]
    assert run.metrics["val_loss"] > run.history[0]["val_loss"]


def test_npy_files_with_their_samples_last():
    model, x, y = nn.Linear(3, 2), torch.randn(8, 3), torch.randn(8, 2)
    numpy.save("x.npy", x.T.contiguous())
    numpy.save("y.npy", y.T.contiguous())
    want = after_sgd(model, functional.l1_loss, [x], [y])
    lockstep.fit(model, loss=functional.l1_loss, input="x.npy", target="y.npy", sample_axis=1, epochs=1, **SGD)
    assert_same_weights(model, want)


def test_a_crop_of_inputs_and_targets():
    model = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1))
    data = torch.randn(8, 1, 9, 9), torch.randint(2, (8, 9, 9))
    run = lockstep.fit(model, data, loss=nn.CrossEntropyLoss(), augment=["flip", "crop=4x6"], epochs=1)
    assert lockstep.predict(run.folder, {"input": data[0][..., :4, :6]}).shape == (8, 2, 4, 6)


@pytest.mark.parametrize(
    ("name", "last"),
    [
        *((name, nn.Identity) for name in LOSSES),
        ("bce", nn.Sigmoid),
        ("poisson", nn.Softplus),
        ("poisson-multinomial", nn.Softplus),
    ],
)
def test_a_named_loss_is_the_same_in_an_archive_as_in_the_program(name, last):
    model, x = nn.Sequential(nn.Conv2d(2, 3, 1), last(), nn.Flatten(2)), torch.randn(8, 2, 2, 3)
    y = torch.randint(3, (8, 6)) if name in ("cross-entropy", "dice") else torch.randint(2, (8, 3, 6))
    lockstep.export(model, {"input": x}, "model.pt2", loss=name, targets={"y": y}, check=False)
    with h5py.File("data.h5", "w") as file:
        file.update({"train/input": x, "train/y": y})

    def first_loss(out, *flags):
        program.run(["train", "--model", "model.pt2", "--data", "data.h5", "--epochs", 1, "--out", out, *flags])
        return json.loads(Path(out, "metrics.jsonl").read_text())["train_loss"]

    assert first_loss("own") == pytest.approx(first_loss("named", "--loss", name), rel=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"epocs": 1}, "--epocs"),
        ({"freeze": ["bias", "nothing*"], "nproc": 2}, r"nothing\*"),
        ({"input": "z"}, "no dataset 'z'"),
    ],
)
def test_the_programs_message_is_raised(flags, message):
    model = nn.Linear(3, 2)
    before = copy.deepcopy(model)
    with pytest.raises(lockstep.LockstepError, match=message):
        lockstep.fit(model, (torch.randn(8, 3), torch.randn(8, 2)), loss="mse", check=False, **flags)
    assert_same_weights(model, before)


def test_data_that_does_not_fit_the_model_is_named():
    with pytest.raises(lockstep.LockstepError, match=r"input of shape \(4,\).*3x2"):
        lockstep.fit(nn.Linear(3, 2), (torch.randn(8, 4), torch.randn(8, 2)), loss="mse")


def test_a_launcher_starts_the_ranks_and_not_the_script(monkeypatch):
    data = {
        "train": (torch.randn(8, 3), torch.randn(8, 2)),
        "val": {"input": torch.randn(2, 3), "target": torch.randn(2, 2)},
    }
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    run = lockstep.fit(nn.Linear(3, 2), data, loss="mse", epochs=1, launcher="mpirun --oversubscribe -np 2")
    assert (run.summary["ranks"], run.summary["val_samples"]) == (2, 2)
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    with pytest.raises(lockstep.LockstepError, match="one of 4 processes"):
        lockstep.fit(nn.Linear(3, 2), data, loss="mse")


def test_a_notebook_gets_a_bar_without_terminal_codes(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    lockstep.fit(
        nn.Linear(3, 2), (torch.randn(64, 3), torch.randn(64, 2)), loss="mse", nproc=2, epochs=2, check=False, **SGD
    )
    shown = capsys.readouterr().out
    assert re.search(r"\[[= ]+\]  step", shown) and "\033" not in shown


ENDLESS = """
import signal, torch, lockstep
signal.signal(signal.SIGINT, signal.default_int_handler)
data = torch.ones(64, 3), torch.ones(64, 2)
lockstep.fit(torch.nn.Linear(3, 2), data, loss="mse", nproc=2, epochs=10**6, out="run", check=False)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_job_saves_and_stops_with_python(number):
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, start_new_session=True) as script:
        next(line for line in script.stdout if line.startswith(b"epoch"))
        os.killpg(script.pid, number)
        script.communicate()
    assert script.returncode == -number
    deadline = time.monotonic() + 60
    while Path("run/.lock").read_text() and time.monotonic() < deadline:
        time.sleep(0.1)
    stopped = json.loads(Path("run/summary.json").read_text())
    assert stopped["interrupted"]

    data, steps = (torch.ones(64, 3), torch.ones(64, 2)), stopped["steps"] + 1
    run = lockstep.fit(
        nn.Linear(3, 2), data, loss="mse", nproc=2, epochs=10**6, max_steps=steps, out="run", resume=True, check=False
    )
    assert run.summary["steps"] == steps and not run.summary["interrupted"]


def test_a_sweep_leaves_its_winner_in_the_model():
    model, x = nn.Linear(2, 1), torch.randn(64, 2)
    sweep = {"lr": [0, 0.3], "no_shuffle": [True]}
    run = lockstep.fit(model, (x, x.sum(1)), loss="mse", epochs=40, val_fraction=0.25, sweep=sweep, quiet=True)
    assert run.summary["best_trial"] == 1 and len(run.history) == 40
    assert torch.allclose(model.weight, torch.ones(1, 2), atol=0.1)
