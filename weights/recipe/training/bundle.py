"""Writes the trained networks as a bundle, with their large tensors in eight bits."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from .backbones import blazepose
from .detector import CLASSES, detector
from .encoder import Encoder
from .face import YuNet
from .head import Tddfa
from .loop import trained

LICENCE = "MIT OR Apache-2.0"
# Smaller tensors take little room, and suffer most from rounding.
LEAST_QUANTISED = 20_000
LABELS = {"hand": {"hand": None}, **{name: {"object": name} for name in CLASSES[2:6]}}


def stored(name: str, tensor: Tensor) -> dict[str, Tensor]:
    """A byte stands for `(byte - 128) * step`, with a step for each output channel."""
    if tensor.ndim == 1:
        return {name: tensor.clone()}
    if tensor.numel() < LEAST_QUANTISED or min(tensor.shape[:2]) == 1 or tensor.ndim == 2:
        return {name: tensor.half().contiguous()}
    steps = tensor.flatten(1).abs().amax(1).clamp(min=1e-12) / 127
    levels = (tensor.flatten(1) / steps[:, None]).round() + 128
    return {name: levels.to(torch.uint8).reshape(tensor.shape), f"{name}.step": steps}


def add_heads(path: Path, tensors: dict[str, Tensor], description: dict[str, Any]) -> None:
    """The hashes of their simulated recordings are left out: nobody else has those, and they would fill a megabyte."""
    with safe_open(path, "pt") as bundle:
        own = json.loads(bundle.metadata()["drivernet"])
        for role, name in ((role, own["roles"][role]) for role in ("readiness", "activity") if role in own["roles"]):
            network = own["networks"][name] | {"origin": "trained by drivernet on simulated drivers"}
            if role == "readiness":
                network["architecture"]["driver_net"]["fitted_on"] = []
            else:
                network["architecture"]["light_recogniser"] = []
            description["roles"][role], description["networks"][name] = name, network
            for key in [key for key in tensors if key.startswith(f"{name}/")]:
                del tensors[key]
            tensors |= {key: bundle.get_tensor(key).half() for key in bundle.keys() if key.startswith(f"{name}/")}  # noqa: SIM118


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--encoder", action="store_true", help="with the encoder too")
    parser.add_argument("--heads", type=Path, nargs="*", default=[], help="bundles from `drivernet train`, to add")
    arguments = parser.parse_args()

    pose, finder = trained("pose", blazepose()), trained("detector", detector())
    labels = [LABELS.get(name, name) for name in CLASSES]
    networks: dict[str, tuple[Any, Any, str, list[str]]] = {
        "cabin-pose": (pose, {"cabin_pose": pose.layout()}, "BlazePose", ["pose"]),
        "cabin-detector": (
            finder,
            {"cabin_detector": [finder.layout(), labels]},
            "MobileNetV4",
            ["hands", "wheel", "objects", "eyes"],
        ),
        "cabin-face": (trained("face", YuNet()), "yunet", "YuNet-s", ["face"]),
        "cabin-head": (trained("head", Tddfa()), {"tddfa": "mb05"}, "3DDFA_V2", ["head"]),
    }
    if arguments.encoder:
        networks["cabin-encoder"] = (
            trained("encoder", Encoder()),
            {"resnet3d": Encoder.layout()},
            "ResNet-18",
            ["encoder"],
        )
    tensors: dict[str, Tensor] = {}
    description: dict[str, Any] = {"format": 1, "networks": {}, "roles": {}}
    for name, (network, architecture, start, roles) in networks.items():
        for key, tensor in network.tensors().items():
            tensors |= stored(f"{name}/{key}", tensor)
        description["roles"] |= dict.fromkeys(roles, name)
        description["networks"][name] = {
            "architecture": architecture,
            "parameters": sum(tensor.numel() for key, tensor in network.tensors().items() if "running" not in key),
            "origin": f"trained by drivernet from {start}",
            "licence": LICENCE,
        }
    for path in arguments.heads:
        add_heads(path, tensors, description)
    save_file(tensors, arguments.bundle, {"drivernet": json.dumps(description, separators=(",", ":"))})


if __name__ == "__main__":
    main()
