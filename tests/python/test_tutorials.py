"""Follows the tutorials: it saves each block that starts with a file's name, and runs each one of `sh`."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import h5py
import pyBigWig
import pytest

TUTORIALS = Path(__file__).parents[2] / "docs/tutorials"


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """The package's commands, and a Slurm that runs a job at once, as one task."""
    Path("bin").mkdir()
    for name, script in {"sbatch": 'exec bash "$@"', "srun": 'shift; exec "$@"'}.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([f"{Path.cwd()}/bin", str(Path(sys.executable).parent), os.environ["PATH"]])
    )


def follow(page):
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (TUTORIALS / page).read_text(), re.S):
        if language == "sh":
            subprocess.run(["bash", "-ec", block], check=True)
        elif language != "console":
            Path(re.search(r"^# (\S+)$", block, re.M)[1]).write_text(block)


def test_your_model_and_then_slurm():
    follow("your-model.md")
    with h5py.File("predictions.h5") as predicted, h5py.File("data.h5") as data:
        assert (predicted["predictions"][:].argmax(1) == data["val/bound"][:]).mean() > 0.9
    assert ">bound<" in Path("runs/motif/validation.svg").read_text()

    follow("slurm.md")
    assert Path("runs/rehearsal/model.safetensors").read_bytes() == Path("runs/cluster/model.safetensors").read_bytes()


def test_genome_browser():
    follow("genome-browser.md")
    assert json.loads(Path("runs/reads/summary.json").read_text())["metrics"]["val_pearson"] > 0.8
    with open("scores.tsv") as file:
        [row] = csv.DictReader(file, delimiter="\t")
    assert float(row["reads_diff"]) < 0
    with pyBigWig.open("predicted.bw") as track:
        at = int(row["pos"])
        assert track.stats("chr2", at - 4, at + 4, exact=True)[0] > 3 * track.stats("chr2", 0, 40000, exact=True)[0]
