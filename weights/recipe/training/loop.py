"""One training loop for every network."""

import argparse
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from places import TRAINED
from simulator.maths import Random

from .networks import Unit

SAVE_EVERY = 100


def stacked(samples: Iterable[tuple[Any, ...]]) -> list[Tensor]:
    columns = [torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True)]
    return [column.float() if column.dtype == torch.float64 else column for column in columns]


def trained(name: str, network: nn.Module) -> Any:
    network.load_state_dict(torch.load(TRAINED / f"{name}.pt", weights_only=True)["network"])
    return network.eval()


def fit(
    name: str, network: nn.Module, rates: dict[nn.Module, float], steps: int, loss: Callable[[Random], Tensor]
) -> None:
    """Adam with a warm-up and a cosine decay, on the modules that have a rate. It carries on from its last save."""
    parser = argparse.ArgumentParser(description=f"Trains the {name} network.")
    parser.add_argument("--steps", type=int, default=steps)
    steps, path = parser.parse_args().steps, TRAINED / f"{name}.pt"

    network.requires_grad_(False).train()
    groups = [{"params": module.requires_grad_().parameters()} for module in rates]
    # In bfloat16 their gradients take ten times as long as all the others, for a few of the weights.
    for unit in network.modules():
        if isinstance(unit, Unit) and unit.depthwise:
            unit.requires_grad_(False)
    optimiser, first = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True), 0
    if path.exists():
        saved = torch.load(path, weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        first = saved["step"]

    TRAINED.mkdir(exist_ok=True)
    losses = []
    for step in range(first + 1, steps + 1):
        for group, rate in zip(optimiser.param_groups, rates.values(), strict=True):
            group["lr"] = rate * min(step / 40, 1) * (0.51 + 0.49 * math.cos(math.pi * step / steps))
        optimiser.zero_grad()
        value = loss(np.random.default_rng([*name.encode(), step]))
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5, error_if_nonfinite=True)
        optimiser.step()
        losses.append(value.item())
        if step % SAVE_EVERY == 0 or step == steps:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step}
            torch.save(state, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            print(
                f"{name} {step}/{steps}: {np.mean(losses[-SAVE_EVERY:]):.4f} after {time.process_time():.0f} s",
                flush=True,
            )
