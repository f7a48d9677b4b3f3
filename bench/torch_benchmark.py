"""What allreduce_scaling does, in PyTorch, for bench/compare to start. Under mpirun, the ranks form a DDP job.

It warms up, prints "ready", and waits for a line on standard input before each round of timing.
"""

import argparse
import fcntl
import json
import os
import resource
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import distributed, nn
from torch_archives import workload_of

LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}
WARMUP_STEPS = 2
WARMUP_STEPS_FOR_GRAPH = 11  # What DDP needs before it can be captured.
RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK", "0"))
RANKS = int(os.environ.get("OMPI_COMM_WORLD_SIZE", "1"))


class Trainer:
    """Every mode but eager is channels-last too, where the model has such a layout."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.workload = workload_of(options.model, options.device)
        self.model = self.workload.model.to(options.device)
        self.inputs, self.targets = (
            [x.to(options.device) if torch.is_tensor(x) else x for x in part]
            for part in self.workload.samples(options.batch_size)
        )
        if options.mode != "eager" and (layout := LAYOUTS.get(self.inputs[0].dim())):
            self.model, self.inputs[0] = self.model.to(memory_format=layout), self.inputs[0].to(memory_format=layout)
        weights = self.model.parameters()
        if Path(options.model).name.startswith(("aracena", "autoencoder")):
            self.optimizer = torch.optim.Adam(weights, fused=True, capturable="graph" in options.mode)
        else:
            self.optimizer = torch.optim.SGD(weights, lr=0.01, fused=True)
        if RANKS > 1:
            unknown = options.model.endswith(".pt2")  # It may have parameters that get no gradient.
            self.model = nn.parallel.DistributedDataParallel(
                self.model, gradient_as_bucket_view=True, static_graph=unknown
            )
        self.loss: Callable[[], torch.Tensor] = self.forward

    def forward(self) -> torch.Tensor:
        mixed = self.options.precision == "bf16"
        with torch.autocast(self.options.device, torch.bfloat16, enabled=mixed, cache_enabled=False):
            outputs = self.model(*self.inputs)
            return self.workload.loss(*(outputs if isinstance(outputs, tuple) else [outputs]), *self.targets)

    def step(self) -> None:
        self.optimizer.zero_grad()
        self.loss().backward()
        self.optimizer.step()


def seconds_for(step: Callable[[], None], steps: int, device: str) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        step()
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def warm_up(trainer: Trainer, options: argparse.Namespace) -> tuple[Callable[[], None], float]:
    """Returns the step in its final form, and the time at which a step first ended in this mode."""
    if options.device == "cuda" and RANKS == 1:
        # cuDNN times its algorithms in the first step, so modes that warm up together take turns at it.
        with (options.folder / "turn").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            seconds_for(trainer.step, 1, options.device)
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()  # Timing algorithms takes whatever memory is free.
    if "compile" in options.mode:
        trainer.loss = torch.compile(trainer.forward)
    seconds_for(trainer.step, 1, options.device)
    first_step_ended = time.time()
    if "graph" not in options.mode:
        seconds_for(trainer.step, WARMUP_STEPS, options.device)
        return trainer.step, first_step_ended
    seconds_for(trainer.step, WARMUP_STEPS_FOR_GRAPH, options.device)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        trainer.step()
    return graph.replay, first_step_ended


def steps_in(seconds: float, step: Callable[[], None], device: str) -> int:
    steps = torch.tensor(seconds / (seconds_for(step, 2, device) / 2), device=device)
    if RANKS > 1:
        distributed.broadcast(steps, 0)
    return max(1, round(steps.item()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ["--model", "--mode", "--device", "--precision"]:
        parser.add_argument(flag, required=True)
    parser.add_argument("--batch-size", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True, help="of one timing")
    parser.add_argument("--timings", type=int, required=True, help="in one round, which reports their median")
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--folder", type=Path, required=True, help="where the ranks and the modes meet")
    options = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = options.precision != "fp32"
    torch.backends.cudnn.benchmark = True
    if options.device == "cuda":
        torch.cuda.set_device(RANK % torch.cuda.device_count())
        torch.cuda.set_stream(torch.cuda.Stream())  # The default stream cannot be captured.
    if RANKS > 1:
        backend = "nccl" if options.device == "cuda" else "gloo"
        meeting = f"file://{options.folder}/{Path(options.model).name}-{options.mode}-{RANKS}"
        distributed.init_process_group(backend, meeting, world_size=RANKS, rank=RANK)

    trainer = Trainer(options)
    step, first_step_ended = warm_up(trainer, options)
    if RANK == 0:
        print("ready", flush=True)
    steps = 0
    for _ in range(options.rounds):
        if RANK == 0:
            input()
        if RANKS > 1:
            distributed.barrier()
        steps = steps or steps_in(options.seconds, step, options.device)
        seconds = statistics.median(seconds_for(step, steps, options.device) for _ in range(options.timings))
        result = {
            "samples_per_second": RANKS * options.batch_size * steps / seconds,
            "first_step_ended": first_step_ended,
            "peak_host_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            "peak_device_mb": torch.cuda.max_memory_reserved() / 2**20 if options.device == "cuda" else 0,
            "version": torch.__version__,
        }
        if RANK == 0:
            print(json.dumps(result), flush=True)
    if RANKS > 1:
        distributed.barrier()
    os._exit(0)  # An orderly exit takes seconds, for which the next timing would wait.


if __name__ == "__main__":
    main()
