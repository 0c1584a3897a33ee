"""Writes the trained networks as a bundle, with their large tensors in eight bits."""

import argparse
import hashlib
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from places import SOURCES

from .backbones import blazepose
from .detector import CLASSES, detector
from .encoder import Encoder
from .eyes import EyeNet
from .face import YuNet
from .head import Tddfa
from .loop import trained
from .mesh import FaceMesh
from .narrow import narrow_encoder

LICENCE = "MIT OR Apache-2.0"
# Smaller tensors take little room, and suffer most from rounding.
LEAST_QUANTISED = 4000
# In int8 these called one more real open eye shut, and lost a real wheel.
IN_F32 = {"cabin-mesh", "cabin-eyes", "cabin-detector"}
LABELS = {"hand": {"hand": None}, **{name: {"object": name} for name in CLASSES[2:6]}}
BEHAVIOURS = ["none", "phone_ear", "phone_hand", "drink", "eat", "smoke", "yawn"]
# A network's tensors and its architecture.
Made = tuple[dict[str, Tensor], Any]


def stored(name: str, tensor: Tensor) -> dict[str, Tensor]:
    """A byte stands for `(byte - 128) * step`, with a step for each output channel."""
    if tensor.ndim == 1 or tensor.dtype == torch.uint8:
        return {name: tensor.clone()}
    if tensor.numel() < LEAST_QUANTISED or min(tensor.shape[:2]) == 1:
        return {name: tensor.half().contiguous()}
    rows = tensor.float().flatten(1)
    steps = rows.abs().amax(1).clamp(min=1e-12) / 127
    levels = (rows / steps[:, None]).round() + 128
    return {name: levels.to(torch.uint8).reshape(tensor.shape).contiguous(), f"{name}.step": steps}


def digest(text: str, tensors: dict[str, Tensor]) -> str:
    """As `docs/checkpoints.md` defines a checksum."""
    hashed = hashlib.sha256(text.encode())
    for name in sorted(tensors):
        hashed.update(name.encode() + tensors[name].numpy().tobytes())
    return hashed.hexdigest()


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def pose() -> Made:
    network = trained("pose", blazepose())
    return network.tensors(), {"cabin_pose": network.layout()}


def boxes() -> Made:
    network = trained("detector", detector())
    return network.tensors(), {"cabin_detector": [network.layout(), [LABELS.get(name, name) for name in CLASSES]]}


def student() -> Made:
    tensors = load_file(SOURCES / "student.safetensors")
    return {name: tensor for name, tensor in tensors.items() if tensor.is_floating_point()}, {
        "efficient_net": BEHAVIOURS
    }


def plain(name: str, network: Callable[[], Any], architecture: Any) -> Callable[[], Made]:
    return lambda: (trained(name, network()).tensors(), architecture)


# For each network: how to make it, what it starts from, and its roles.
NETWORKS: dict[str, tuple[Callable[[], Made], str, list[str]]] = {
    "cabin-pose": (pose, "BlazePose", ["pose"]),
    "cabin-detector": (boxes, "MobileNetV4", ["hands", "wheel"]),
    "cabin-face": (plain("face", YuNet, "yunet"), "YuNet-s", ["face"]),
    "cabin-head": (plain("head", Tddfa, {"tddfa": "mb05"}), "3DDFA_V2", ["head"]),
    "cabin-mesh": (plain("mesh", FaceMesh, "face_mesh"), "Face Mesh V2", ["landmarks"]),
    "cabin-eyes": (plain("eyes", EyeNet, "eye_net"), "random weights", ["eyes"]),
    "cabin-behaviours": (student, "EfficientNet-B0", ["behaviours"]),
    "cabin-encoder": (plain("narrow", narrow_encoder, {"resnet3d": Encoder.layout()}), "ResNet-18", ["encoder"]),
}


def read(path: Path, name: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """One network of a bundle: its tensors as they are stored, and its description."""
    with safe_open(path, "pt") as bundle:
        own = [key for key in bundle.keys() if key.startswith(f"{name}/")]  # noqa: SIM118
        tensors = {key.removeprefix(f"{name}/"): bundle.get_tensor(key) for key in own}
        return tensors, json.loads(bundle.metadata()["drivernet"])["networks"][name]


def heads(path: Path) -> dict[str, tuple[dict[str, Tensor], dict[str, Any]]]:
    """The hashes of their simulated recordings are left out: nobody else has those, and they would fill a megabyte."""
    with safe_open(path, "pt") as bundle:
        roles = json.loads(bundle.metadata()["drivernet"])["roles"]
    found = {role: read(path, roles[role]) for role in ("readiness", "activity") if role in roles}
    for role, (_, network) in found.items():
        network["origin"] = "trained by drivernet on simulated drivers"
        if role == "readiness":
            network["architecture"]["driver_net"]["fitted_on"] = []
        else:
            network["architecture"]["light_recogniser"] = []
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--heads", type=Path, nargs="*", default=[], help="bundles from `drivernet train`, to add")
    parser.add_argument("--keep", type=Path, help="a bundle to take the networks that look at pixels from")
    parser.add_argument(
        "--odds", type=float, nargs=2, help="factors on the odds of ready: with several cameras, and one"
    )
    arguments = parser.parse_args()

    networks, roles = {}, dict[str, str]()
    for name, (make, start, served) in NETWORKS.items():
        roles |= dict.fromkeys(served, name)
        if arguments.keep:
            networks[name] = read(arguments.keep, name)
            continue
        tensors, architecture = make()
        parameters = sum(tensor.numel() for key, tensor in tensors.items() if "running" not in key)
        about = {"parameters": parameters, "origin": f"trained by drivernet from {start}", "licence": LICENCE}
        networks[name] = tensors, {"architecture": architecture, **about}
    for name, (_, description) in networks.items():
        description["suits_int8"] = name not in IN_F32
    for path in arguments.heads:
        for role, head in heads(path).items():
            roles[role] = {"readiness": "driver-net", "activity": "activities"}[role]
            networks[roles[role]] = head
    if arguments.odds:
        tensors, description = networks["driver-net"]
        calibration = description["architecture"]["driver_net"]["calibration"]
        tensors["fusion.classifier.bias"][1] += math.log(arguments.odds[0]) / calibration
        lone = math.log(arguments.odds[1] / arguments.odds[0]) / calibration
        description["thresholds"] = {"lone_camera_logit": round(lone, 3)}

    packed: dict[str, Tensor] = {}
    for name, (tensors, _) in networks.items():
        for key, tensor in tensors.items():
            packed |= stored(f"{name}/{key}", tensor)
    described = {name: description for name, (_, description) in networks.items()}
    rest = compact({"format": 2, "networks": described, "roles": roles})[1:]
    save_file(packed, arguments.bundle, {"drivernet": f'{{"checksum":"{digest(rest, packed)}",{rest}'})


if __name__ == "__main__":
    main()
