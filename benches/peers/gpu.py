"""Checks drivernet on an NVIDIA GPU, and times its default and fused paths beside PyTorch with cuDNN.

It needs a program built with `--features cudnn` or `cuda`, and PyTorch and torchvision for CUDA.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torchvision.models.video import r3d_18

WARM_UP, SECONDS = 10, 2
TICK_MS = 100
STREAMS = (1, 4, 16, 50, 100, 200)
LAYOUT = torch.channels_last_3d


@dataclass
class Ours:
    program: Path
    device: str
    fused: bool

    def ms(self, *case: str) -> float:
        """A path that fails must not hide how the other does."""
        options = ["--device", self.device, "--precision", "f16", "--seconds", str(SECONDS), "--format", "jsonl"]
        environment = os.environ | {"DRIVERNET_GPU_FUSED": str(int(self.fused))}
        result = subprocess.run([self.program, "bench", *case, *options], stdout=subprocess.PIPE, env=environment)
        return float("nan") if result.returncode else float(json.loads(result.stdout)["median_ms"])

    def streams(self) -> int:
        """The most of those tried whose ticks, all together, fit into one."""
        kept = 0
        for count in STREAMS:
            if not self.ms("tick", "--streams", str(count)) <= TICK_MS:
                break
            kept = count
        return kept


def median_ms(work: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times[WARM_UP:]) < SECONDS:
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[WARM_UP:])


@torch.no_grad()
def pytorch_replay_ms(device: str, clips: int) -> float:
    network = r3d_18().eval().to(device, torch.half, memory_format=LAYOUT)
    example = torch.rand(clips, 3, 16, 112, 112).to(device, torch.half, memory_format=LAYOUT)
    eager_ms = median_ms(lambda: network(example))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        network(example)
    return min(eager_ms, median_ms(graph.replay))


def pytorch_training_ms(device: str) -> float:
    network = r3d_18(num_classes=2).to(device, memory_format=LAYOUT)
    example, labels = torch.rand(2, 3, 16, 112, 112).to(device, memory_format=LAYOUT), torch.arange(2, device=device)
    optimiser = torch.optim.AdamW(network.parameters(), lr=1e-7, fused=True)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.half):
            loss = torch.nn.functional.cross_entropy(network(example), labels)
        loss.backward()
        optimiser.step()

    return median_ms(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--device", default="cuda:0")
    arguments = parser.parse_args()
    program, device = arguments.program.resolve(), arguments.device
    paths = [Ours(program, device, fused) for fused in (False, True)]
    torch.backends.cudnn.benchmark = True
    torch.cuda.set_device(device)

    def show(name: str, measure: Callable[[Ours], float], peer: float | None = None) -> None:
        cells = [f"{round(value, 2):g}" if value is not None else "" for value in (*map(measure, paths), peer)]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)

    check = subprocess.run([program, "bench", "--check", "--device", device])
    versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    print(f"\nMedians in f16, on {torch.cuda.get_device_name(device)}. {versions}\n")
    print("| Work | Default | Fused | PyTorch |\n|---|--:|--:|--:|")
    show("A tick of three cameras, ms", lambda ours: ours.ms("tick"))
    show("Three-camera streams kept in real time", Ours.streams)
    show("`r3d_18`, one clip, ms", lambda ours: ours.ms("r3d_18"), pytorch_replay_ms(device, 1))
    show("The same, three clips, ms", lambda ours: ours.ms("r3d_18", "--clips", "3"), pytorch_replay_ms(device, 3))
    show("A training step of `r3d_18`, ms", lambda ours: ours.ms("train-r3d_18"), pytorch_training_ms(device))
    check.check_returncode()


if __name__ == "__main__":
    main()
