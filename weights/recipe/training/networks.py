"""The twin of the crate's `CabinNet`, and the convolution that every network here is fine-tuned as."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Layout = dict[str, Any]


class Unit(nn.Module):
    """A convolution with any norm already folded in, and its activation.

    Folded filters differ in size by orders of magnitude, so each one learns in steps of its own size.
    """

    def __init__(self, weight: Tensor, bias: Tensor, activation: str, stride: int = 1, depthwise: bool = False) -> None:
        super().__init__()
        self.activation, self.stride, self.depthwise = activation, stride, depthwise
        sizes = weight.flatten(1).norm(dim=1)
        sizes = torch.where(sizes > 0, sizes, 0.5) / max(weight[0].numel(), 64) ** 0.5 * 8
        self.register_buffer("size", sizes.reshape(-1, 1, 1, 1))
        self.direction, self.bias = nn.Parameter(weight / self.size), nn.Parameter(bias.clone())

    @staticmethod
    def fresh(inputs: int, outputs: int, size: int, activation: str, gain: float = 1, bias: float = 0) -> "Unit":
        """Depthwise if it is wider than a pixel, and then it starts by passing its input on."""
        weight = torch.randn(outputs, inputs, 1, 1) * gain / inputs**0.5
        if size > 1:
            weight = 0.3 / size * torch.randn(outputs, 1, size, size)
            weight[:, :, size // 2, size // 2] = 1
        return Unit(weight, torch.full([outputs], float(bias)), activation, depthwise=size > 1)

    @staticmethod
    def folded(tensors: dict[str, Tensor], conv: str, norm: str, activation: str, stride: int = 1) -> "Unit":
        weight, variance = tensors[f"{conv}.weight"], tensors[f"{norm}.running_var"]
        scale = tensors[f"{norm}.weight"] / (variance + 1e-5).sqrt()
        bias = (tensors.get(f"{conv}.bias", 0) - tensors[f"{norm}.running_mean"]) * scale + tensors[f"{norm}.bias"]
        return Unit(weight * scale.reshape(-1, 1, 1, 1), bias, activation, stride, weight.shape[1] == 1)

    @property
    def weight(self) -> Tensor:
        return self.direction * self.size

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        groups = len(self.bias) if self.depthwise else 1
        weight = self.weight.to(x.dtype).contiguous(memory_format=torch.channels_last)
        # In bfloat16, the backward pass of a strided depthwise convolution is slower than all the rest together.
        thinning = self.stride if self.depthwise and x.requires_grad else 1
        stride, padding = self.stride // thinning, weight.shape[-1] // 2
        x = functional.conv2d(x, weight, self.bias.to(x.dtype), stride, padding, groups=groups)
        if thinning > 1:
            x = x[..., ::thinning, ::thinning].contiguous(memory_format=torch.channels_last)
        x = x if residual is None else x.add_(residual)
        return x if self.activation == "identity" else getattr(functional, self.activation)(x, inplace=True)

    def layout(self) -> Layout:
        sizes = {"outputs": len(self.bias), "size": self.direction.shape[-1], "stride": self.stride}
        return {**sizes, "depthwise": self.depthwise, "activation": self.activation}


class Block(nn.Sequential):
    def __init__(self, *units: Unit, residual: bool = False) -> None:
        super().__init__(*units)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        *first, last = self
        y = x
        for unit in first:
            y = unit(y)
        return last(y, x if self.residual else None)

    def layout(self) -> Layout:
        return {"units": [unit.layout() for unit in self], "residual": self.residual}


class Named(nn.Module):
    """A published architecture, whose tensors the crate reads under their published names."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        self.published, self.units, self.names = tensors, nn.ModuleList(), list[tuple[str, str | None]]()

    def add(self, conv: str, norm: str | None, activation: str = "relu", stride: int = 1) -> Unit:
        if norm:
            unit = Unit.folded(self.published, conv, norm, activation, stride)
        else:
            weight, bias = (self.published[f"{conv}.{part}"] for part in ("weight", "bias"))
            weight = weight[..., None, None] if weight.ndim == 2 else weight
            unit = Unit(weight, bias, "identity", depthwise=weight.shape[1] == 1)
        self.units.append(unit)
        self.names.append((conv, norm))
        return unit

    def tensors(self) -> dict[str, Tensor]:
        """Each norm does nothing but add the bias."""
        tensors = {}
        for unit, (conv, norm) in zip(self.units, self.names, strict=True):
            weight, bias = unit.weight.detach(), unit.bias.detach()
            tensors[f"{conv}.weight"] = weight.reshape(self.published[f"{conv}.weight"].shape)
            tensors[f"{norm or conv}.bias"] = bias
            if norm:
                ones = torch.ones_like(bias)
                tensors |= {f"{norm}.weight": ones, f"{norm}.running_mean": 0 * ones, f"{norm}.running_var": ones}
        return tensors


def inverted_residual(channels: int, hidden: int) -> Block:
    expand, spread = Unit.fresh(channels, hidden, 1, "relu", 0.7), Unit.fresh(hidden, hidden, 5, "relu")
    return Block(expand, spread, Unit.fresh(hidden, channels, 1, "identity", 0), residual=True)


class CabinNet(nn.Module):
    """A backbone whose maps at the `taps` are merged, the coarsest first, into one at stride 8."""

    STRIDE = 8

    def __init__(
        self, backbone: list[Block], taps: list[int], laterals: list[Block], head: list[Block], pixels: Layout
    ) -> None:
        super().__init__()
        self.taps, self.pixels = taps, pixels
        self.backbone, self.laterals, self.head = nn.ModuleList(backbone), nn.ModuleList(laterals), nn.Sequential(*head)
        # After repeating each pixel, this blur is about a bilinear enlargement.
        width, blur = len(laterals[0][-1].bias), torch.outer(*[torch.tensor([0.25, 0.5, 0.25])] * 2)
        merge = (Unit(blur.repeat(width, 1, 1, 1), torch.zeros(width), "identity", depthwise=True) for _ in taps[1:])
        self.merges = nn.ModuleList(merge)

    def forward(self, pictures: Tensor) -> Tensor:
        """From `(N, H, W, 3)` bytes to `(N, C, H / 8, W / 8)`."""
        x, maps = normalised(pictures, self.pixels, self.training), []
        for block in self.backbone:
            maps.append(x := block(x))
        x, *finer = (lateral(maps[tap]) for lateral, tap in zip(self.laterals, self.taps, strict=True))
        for merge, lateral in zip(self.merges, finer, strict=True):
            x = merge(functional.interpolate(x, scale_factor=2), lateral)
        return self.head(x).float()

    def tensors(self) -> dict[str, Tensor]:
        units = {name: unit for name, unit in self.named_modules() if isinstance(unit, Unit)}
        return {
            f"{name}.{part}": getattr(unit, part).detach()
            for name, unit in units.items()
            for part in ("weight", "bias")
        }

    def layout(self) -> Layout:
        blocks = {part: [block.layout() for block in getattr(self, part)] for part in ("backbone", "laterals", "head")}
        return {**blocks, "taps": self.taps, **self.pixels}


def normalised(pictures: Tensor, pixels: Layout, training: bool) -> Tensor:
    """Training is in bfloat16, which is twice as fast."""
    values = (pictures - torch.tensor(pixels["mean"])) / torch.tensor(pixels["deviation"])
    return values.to(torch.bfloat16 if training else torch.float32).permute(0, 3, 1, 2)
