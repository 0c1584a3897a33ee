"""Checks drivernet on an NVIDIA GPU, and times it in f16 beside PyTorch with cuDNN.

It needs a program built with `--features cuda`, and PyTorch and torchvision for CUDA.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import torch
from torchvision.models.video import r3d_18

PATHS = {"composed": "0", "kernels": "1"}
WARM_UP, SECONDS = 20, 3


def ours_ms(program: Path, device: str, kernels: str, *case: str) -> float:
    options = ["--device", device, "--precision", "f16", "--seconds", str(SECONDS), "--format", "jsonl"]
    environment = os.environ | {"DRIVERNET_GPU_KERNELS": kernels}
    result = subprocess.run(
        [str(program), "bench", *case, *options], check=True, stdout=subprocess.PIPE, env=environment
    )
    return float(json.loads(result.stdout)["median_ms"])


def pytorch_ms(device: str, clips: int) -> float:
    """Eager, in whichever memory format cuDNN is faster with."""
    medians = []
    for layout in (torch.contiguous_format, torch.channels_last_3d):
        network = r3d_18().eval().to(device, torch.half, memory_format=layout)
        example = torch.rand(clips, 3, 16, 112, 112).to(device, torch.half, memory_format=layout)
        times: list[float] = []
        while sum(times[WARM_UP:]) < SECONDS:
            start = time.perf_counter()
            network(example)
            torch.cuda.synchronize(device)
            times.append(time.perf_counter() - start)
        medians.append(1e3 * statistics.median(times[WARM_UP:]))
    return min(medians)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--device", default="cuda:0")
    arguments = parser.parse_args()
    program, device = arguments.program.resolve(), arguments.device
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)

    subprocess.run([str(program), "bench", "--check", "--device", device], check=True)
    versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    print(f"\nMedian milliseconds in f16, on {torch.cuda.get_device_name(device)}. {versions}\n")
    print("| Case |", " | ".join(PATHS), "| PyTorch |\n|---|--:|--:|--:|")
    for clips in (1, 3):
        ours = (ours_ms(program, device, kernels, "r3d_18", "--clips", str(clips)) for kernels in PATHS.values())
        print(f"| `r3d_18`, batch {clips} |", *(f"{ms:.2f} |" for ms in (*ours, pytorch_ms(device, clips))), flush=True)
    print("| `tick` |", *(f"{ours_ms(program, device, kernels, 'tick'):.2f} |" for kernels in PATHS.values()), "|")


if __name__ == "__main__":
    main()
