"""The published networks that ours start from."""

from pathlib import Path

import numpy as np
import tflite
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from places import SOURCES

from .networks import Block, CabinNet, Unit, inverted_residual

IMAGENET = {"mean": [123.675, 116.28, 103.53], "deviation": [58.395, 57.12, 57.375]}
# BlazePose's landmarks for COCO's joints.
JOINTS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]


def timm(name: str) -> dict[str, Tensor]:
    return dict(load_file(hf_hub_download(f"timm/{name}", "model.safetensors")))


def state_dict(name: str) -> dict[str, Tensor]:
    saved = torch.load(SOURCES / name, map_location="cpu", weights_only=True)
    return {key.removeprefix("module."): tensor for key, tensor in saved.get("state_dict", saved).items()}


def tflite_layers(path: Path) -> tuple[dict[int, Unit], list[torch.Tensor]]:
    """A MediaPipe model's convolutions, by the number of their output, and its PReLUs' slopes, as they run."""
    model = tflite.Model.GetRootAsModel(path.read_bytes(), 0)
    graph, constants, units, slopes = model.Subgraphs(0), {}, {}, []
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        kind = tflite.opcode2name(model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
        if kind == "DEQUANTIZE":
            stored = graph.Tensors(operator.Inputs(0))
            values = model.Buffers(stored.Buffer()).DataAsNumpy().view(np.float16).reshape(stored.ShapeAsNumpy())
            constants[operator.Outputs(0)] = torch.from_numpy(values.astype(np.float32))
        elif kind == "PRELU":
            slopes.append(constants[operator.Inputs(1)].flatten())
        elif kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            depthwise = kind != "CONV_2D"
            options = tflite.DepthwiseConv2DOptions() if depthwise else tflite.Conv2DOptions()
            options.Init(operator.BuiltinOptions().Bytes, operator.BuiltinOptions().Pos)
            weight = constants[operator.Inputs(1)].permute((3, 0, 1, 2) if depthwise else (0, 3, 1, 2)).contiguous()
            activation = "relu6" if options.FusedActivationFunction() else "identity"
            bias = constants[operator.Inputs(2)]
            units[operator.Outputs(0)] = Unit(weight, bias, activation, options.StrideH(), depthwise)
    return units, slopes


def tflite_units(name: str) -> dict[int, Unit]:
    return tflite_layers(SOURCES / f"mediapipe/modules/{name}/{name}_full.tflite")[0]


def blazepose() -> CabinNet:
    """BlazePose's backbone and heat maps, without its finest level, its mask or its regression."""
    units = tflite_units("pose_landmark")
    # The side branches that leave the backbone are numbered among it.
    trunk = [
        unit
        for number, unit in units.items()
        if 207 <= number < 270 and number not in (208, 209, 218, 219, 228, 229, 253, 254)
    ]
    backbone = [Block(units[204], units[205], units[206])]
    for expand, spread, project in zip(*(trunk[start::3] for start in range(3)), strict=True):
        same_shape = spread.stride == 1 and expand.direction.shape[1] == len(project.bias)
        backbone.append(Block(expand, spread, project, residual=same_shape))
    laterals = [
        Block(*(units[number] for number in numbers)) for numbers in ((270, 271, 272, 273), (253, 254), (228, 229))
    ]
    maps = Unit(units[298].weight.detach()[JOINTS], torch.zeros(len(JOINTS)), "identity")
    pixels = {"mean": [0.0] * 3, "deviation": [255.0] * 3}
    return CabinNet(backbone, [14, 10, 4], laterals, [inverted_residual(48, 96), Block(maps)], pixels)


def mobilenet(outputs: Tensor) -> CabinNet:
    """MobileNetV4's small convolutional form, under a new head that starts at these `outputs`."""
    tensors = timm("mobilenetv4_conv_small.e2400_r224_in1k")

    def plain(name: str, stride: int) -> Unit:
        return Unit.folded(tensors, f"blocks.{name}.conv", f"blocks.{name}.bn1", "relu", stride)

    def bottleneck(stage: int, index: int) -> Block:
        steps = {"dw_start": "identity", "pw_exp": "relu", "dw_mid": "relu", "pw_proj": "identity"}
        units = [
            Unit.folded(tensors, f"{name}.conv", f"{name}.bn", activation, 1 + (step == "dw_mid" and index == 0))
            for step, activation in steps.items()
            if f"{(name := f'blocks.{stage}.{index}.{step}')}.conv.weight" in tensors
        ]
        return Block(*units, residual=index > 0)

    stem = Unit.folded(tensors, "conv_stem", "bn1", "relu", 2)
    backbone = [Block(stem, plain("0.0", 2), plain("0.1", 1)), Block(plain("1.0", 2), plain("1.1", 1))]
    backbone += [bottleneck(stage, index) for stage in (2, 3) for index in range(6)]
    laterals = [Block(Unit.fresh(channels, 64, 1, "identity", 0.3)) for channels in (128, 96, 64)]
    last = Unit.fresh(64, len(outputs), 1, "identity", 0)
    last.bias.data = outputs.clone()
    head = [inverted_residual(64, 96), Block(Unit.fresh(64, 64, 1, "relu"), last)]
    return CabinNet(backbone, [13, 7, 1], laterals, head, IMAGENET)
