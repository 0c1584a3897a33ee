"""The networks of `drivernet bench` in PyTorch, under the tensor names that the Rust reads."""

import os
from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.video import r3d_18
from transformers import SiglipModel


class Yolo11(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        # Without this, importing it probes the network.
        os.environ["YOLO_OFFLINE"] = "true"
        from ultralytics.nn.tasks import DetectionModel, PoseModel

        self.whole = [
            PoseModel(f"{name}.yaml", nc=1, verbose=False)
            if "pose" in name
            else DetectionModel(f"{name}.yaml", verbose=False)
        ]
        self.model = self.whole[0].model
        # The published weights have this activation, which newer sources leave out by default.
        self.model[9].cv1.act = nn.SiLU()

    def forward(self, x: Tensor) -> Tensor:
        output = self.whole[0](x)
        return output if self.training else output[0].transpose(1, 2)


def unit(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs, eps=1e-3), act=nn.LeakyReLU(0.1)))


class Yolov7Tiny(nn.Module):
    """Layers are made on the first pass, each under its index in the published file."""

    ANCHORS = ((10, 13, 16, 30, 33, 23), (30, 61, 62, 45, 59, 119), (116, 90, 156, 198, 373, 326))

    def __init__(self) -> None:
        super().__init__()
        self.model, self.index = nn.ModuleDict(), 0
        self(torch.zeros(2, 3, 64, 64))

    def plain(self, output: Tensor) -> Tensor:
        self.index += 1
        return output

    def conv(self, x: Tensor, outputs: int, size: int = 1, stride: int = 1) -> Tensor:
        if str(self.index) not in self.model:
            self.model[str(self.index)] = unit(x.shape[1], outputs, size, stride)
        return self.plain(self.model[str(self.index)](x))

    def join(self, *parts: Tensor) -> Tensor:
        return self.plain(torch.cat(parts, 1))

    def aggregate(self, x: Tensor, width: int) -> Tensor:
        first, second = self.conv(x, width), self.conv(x, width)
        third = self.conv(second, width, 3)
        return self.conv(self.join(self.conv(third, width, 3), third, second, first), 2 * width)

    def forward(self, x: Tensor) -> Tensor:
        self.index = 0
        backbone = [self.aggregate(self.conv(self.conv(x, 32, 3, 2), 64, 3, 2), 32)]
        for width in (64, 128, 256):
            backbone.append(self.aggregate(self.plain(functional.max_pool2d(backbone[-1], 2)), width))
        bypass, pooled = self.conv(backbone[3], 256), self.conv(backbone[3], 256)
        pools = [self.plain(functional.max_pool2d(pooled, size, 1, size // 2)) for size in (5, 9, 13)]
        neck = [self.conv(self.join(self.conv(self.join(*pools[::-1], pooled), 256), bypass), 256)]
        for earlier, width in ((backbone[2], 128), (backbone[1], 64)):
            coarser = self.plain(functional.interpolate(self.conv(neck[-1], width), scale_factor=2))
            neck.append(self.aggregate(self.join(self.conv(earlier, width), coarser), width // 2))
        levels = [neck[2]]
        for earlier, width in ((neck[1], 128), (neck[0], 256)):
            levels.append(self.aggregate(self.join(self.conv(levels[-1], width, 3, 2), earlier), width // 2))
        levels = [self.conv(level, 128 << index, 3) for index, level in enumerate(levels)]

        if "77" not in self.model:
            self.model["77"] = nn.ModuleDict(
                {"m": nn.ModuleList(nn.Conv2d(level.shape[1], 255, 1) for level in levels)}
            )
        return torch.cat(
            [self.decode(self.model["77"].m[index](level), index) for index, level in enumerate(levels)], 1
        )

    def decode(self, logits: Tensor, level: int) -> Tensor:
        values = logits.unflatten(1, (3, 85)).permute(0, 1, 3, 4, 2).sigmoid()
        cells = torch.stack(
            torch.meshgrid(torch.arange(logits.shape[2]), torch.arange(logits.shape[3]), indexing="ij")[::-1], -1
        )
        centres = (2 * values[..., :2] - 0.5 + cells) * (8 << level)
        sizes = (2 * values[..., 2:4]) ** 2 * torch.tensor(self.ANCHORS[level]).reshape(3, 1, 1, 2)
        return torch.cat([centres, sizes, values[..., 4:]], -1).flatten(1, 3)


def mobilenet() -> nn.Module:
    """3DDFA_V2's mb05."""
    layers = OrderedDict(conv1=nn.Conv2d(3, 16, 3, 2, 1, bias=False), bn1=nn.BatchNorm2d(16), relu=nn.ReLU())
    names = ["2_1", "2_2", "3_1", "3_2", "4_1", "4_2", "5_1", "5_2", "5_3", "5_4", "5_5", "5_6", "6"]
    widths = [16, 32, 64, 64, 128, 128, 256, 256, 256, 256, 256, 256, 512, 512]
    for name, inputs, outputs in zip(names, widths, widths[1:], strict=False):
        stride = 2 if name in ("2_2", "3_2", "4_2", "5_6") else 1
        layers[f"dw{name}"] = nn.Sequential(
            OrderedDict(
                conv_dw=nn.Conv2d(inputs, inputs, 3, stride, 1, groups=inputs, bias=False),
                bn_dw=nn.BatchNorm2d(inputs),
                relu_dw=nn.ReLU(),
                conv_sep=nn.Conv2d(inputs, outputs, 1, bias=False),
                bn_sep=nn.BatchNorm2d(outputs),
                relu_sep=nn.ReLU(),
            )
        )
    return nn.Sequential(
        layers | OrderedDict(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(512, 62))
    )


class SigLip(nn.Module):
    """With its published weights, whose outliers are what makes integers hard."""

    def __init__(self) -> None:
        super().__init__()
        self.vision_model = SiglipModel.from_pretrained("google/siglip-base-patch16-224").vision_model

    def forward(self, x: Tensor) -> Tensor:
        embedding: Tensor = self.vision_model(x).pooler_output
        return embedding


CASES: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "r3d_18": (r3d_18, (1, 3, 16, 112, 112)),
    "yolo11n-pose": (lambda: Yolo11("yolo11n-pose"), (1, 3, 384, 640)),
    "yolov7-tiny": (Yolov7Tiny, (1, 3, 384, 640)),
    "siglip": (SigLip, (1, 3, 224, 224)),
    "3ddfa": (mobilenet, (1, 3, 120, 120)),
}


def prepared(network: nn.Module, example: Tensor) -> nn.Module:
    """With its norms fitted to the input, so that random weights give outputs that depend on it."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
            module.momentum = 1.0
            # At full gain, deep random networks blow rounding errors up.
            nn.init.constant_(module.weight, 0.5)
            nn.init.constant_(module.bias, 0.5)
    with torch.no_grad():
        network.train()(example)
    return network.eval()
