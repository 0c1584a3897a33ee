"""Times drivernet beside OpenVINO, ONNX Runtime and PyTorch, after checking that they agree.

The engines take turns, several times over, so that a busy moment cannot favour one of them.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import nncf
import numpy as np
import onnxruntime
import openvino
import torch
from networks import CASES, prepared
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torchvision.models.video import r3d_18

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests/fixtures"))
from twins import STREAMS, DriverNet  # noqa: E402

BUILD = ROOT / "target/release"
TRAINING = ["train-blocks", "train-r3d_18"]
Engines = dict[str, Callable[[], Any]]


def median_ms(work: Callable[[], Any], seconds: int) -> float:
    work(), work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def ours_ms(case: str, threads: int, precision: str, seconds: int, composed: bool = False) -> float:
    options = ["--format", "jsonl", "--threads", str(threads), "--seconds", str(seconds), "--precision", precision]
    environment = os.environ | {"DRIVERNET_COMPOSED": str(int(composed)), "RAYON_NUM_THREADS": str(threads)}
    result = subprocess.run(
        [str(BUILD / "drivernet"), "bench", case, *options], check=True, capture_output=True, env=environment
    )
    return float(json.loads(result.stdout)["median_ms"])


def our_outputs(case: str, network: nn.Module, example: Tensor, folder: Path) -> dict[str, Tensor]:
    """In each precision."""
    paths = [folder / f"{name}.safetensors" for name in ("weights", "input", "output")]
    save_file({name: tensor.contiguous() for name, tensor in network.state_dict().items()}, paths[0])
    save_file({"input": example.movedim(1, -1).contiguous()}, paths[1])
    subprocess.run([BUILD / "examples/forward", case, *paths], check=True)
    return dict(load_file(paths[2]))


def in_openvino(model: openvino.Model, threads: int, array: Any, **settings: str) -> Callable[[], Any]:
    usual = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(model, "CPU", usual | settings).create_infer_request()
    return lambda: request.infer([array], share_inputs=True, share_outputs=True)[0]


def inference(case: str, threads: int, folder: Path) -> Engines:
    """Those in f32 must agree with ours. How far the narrower ones are from that is printed."""
    make, shape = CASES[case]
    example = torch.rand(shape)
    network, path, array = prepared(make(), example), str(folder / f"{case}.onnx"), example.numpy()
    ours = our_outputs(case, network, example, folder)
    torch.onnx.export(network, (example,), path, input_names=["input"], dynamo=False)

    options, model = onnxruntime.SessionOptions(), openvino.Core().read_model(path)
    options.intra_op_num_threads = threads
    session, exact = onnxruntime.InferenceSession(path, options), ours["f32"].numpy()
    engines: Engines = {
        "OpenVINO f32": in_openvino(model, threads, array, INFERENCE_PRECISION_HINT="f32"),
        "ONNX Runtime": lambda: session.run(None, {"input": array})[0],
        "PyTorch": torch.inference_mode()(lambda: network(example).numpy()),
    }
    for name, engine in engines.items():
        tolerance = {"yolo": 0.02, "sigl": 1e-3}.get(case[:4], 1e-4)
        np.testing.assert_allclose(exact, engine(), rtol=1e-4, atol=tolerance, err_msg=name)

    kind = nncf.ModelType.TRANSFORMER if case == "siglip" else None
    integers = nncf.quantize(model, nncf.Dataset([array]), subset_size=1, model_type=kind)
    narrow = {
        "OpenVINO's default": in_openvino(model, threads, array),
        "OpenVINO int8": in_openvino(integers, threads, array),
    }
    for name, engine in (narrow | {"drivernet int8": ours["int8"].numpy}).items():
        error = np.linalg.norm(engine() - exact) / np.linalg.norm(exact)
        print(f"{case}: {name} is {error:.2%} from f32", file=sys.stderr)
    return engines | narrow


def training(case: str) -> Engines:
    inputs: Tensor | dict[str, Tensor]
    if case == "train-blocks":
        network, count = DriverNet("Conv1D + CF"), 32
        inputs = {name: torch.rand(count, 16, width) for name, (width, _) in STREAMS.items()}
        inputs["encodings"] = torch.rand(count, 16, 3, 256)
    else:
        network, count = r3d_18(num_classes=2), 2
        inputs = torch.rand(count, 3, 16, 112, 112)
    optimiser = torch.optim.AdamW(network.parameters(), lr=1e-7, fused=True)

    def step() -> None:
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(inputs), torch.arange(count) % 2).backward()
        optimiser.step()

    return {"PyTorch": step}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, *TRAINING])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--seconds", type=int, default=1, help="for each engine in each round")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(arguments.threads)

    columns = ["drivernet f32", "drivernet int8", "OpenVINO f32", "OpenVINO's default", "OpenVINO int8"]
    columns += ["ONNX Runtime", "PyTorch", "Candle's ops"]
    versions = f"OpenVINO {openvino.__version__}, ONNX Runtime {onnxruntime.__version__}, PyTorch {torch.__version__}"
    print(f"Median milliseconds on {arguments.threads} threads. {versions}\n")
    print("| Case |", " | ".join(columns), "| Fastest peer / our fastest |\n|---|" + "--:|" * 9)
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            engines = training(case) if case in TRAINING else inference(case, arguments.threads, Path(folder))
        timers = {name: partial(median_ms, engine) for name, engine in engines.items()}
        for precision in ["f32"] if case in TRAINING else ["f32", "int8"]:
            timers[f"drivernet {precision}"] = partial(ours_ms, case, arguments.threads, precision)
        if case == "r3d_18":
            timers["tick"] = partial(ours_ms, "tick", arguments.threads, "int8")
        rounds: dict[str, list[float]] = {name: [] for name in timers}
        for _ in range(arguments.rounds):
            for name, timer in timers.items():
                # Idle pools spin for a while, and must not take a core from the next engine.
                time.sleep(0.3)
                rounds[name].append(timer(arguments.seconds))
        times = {name: statistics.median(values) for name, values in rounds.items()}
        if case not in TRAINING:
            times["Candle's ops"] = ours_ms(case, arguments.threads, "f32", 0, composed=True)
        fastest = min(time for name, time in times.items() if name.startswith("drivernet"))
        cells = [f"{times[name]:.{3 if times[name] < 1000 else 4}g}" if name in times else "" for name in columns]
        print(
            f"| `{case}` |",
            " | ".join(cells),
            f"| {min(times[name] for name in engines) / fastest:.2f} |",
            flush=True,
        )
        if tick := times.get("tick"):
            ratio = f"{times['OpenVINO f32'] / tick:.1f}, against OpenVINO's r3d_18 in f32"
            print(f"| `tick` | | {tick:.3g} |", "| " * 6, f"{ratio} |", flush=True)


if __name__ == "__main__":
    main()
