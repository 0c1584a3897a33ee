"""What drivers hold. Each lies against a palm at the origin that faces along z, with its fingers along y."""

import numpy as np

from simulator.maths import Random, pick, rotation, vector
from simulator.posture import Held

from .meshes import Mesh, Part, cushion, join, turned_on_lathe
from .person import colour


def device(rng: Random, width: float, height: float, part: Part) -> Mesh:
    body = cushion(width, height, rng.uniform(0.008, 0.013), 0.15).painted(colour(rng, 0.6), 0, 0.5, part)
    lit = rng.random() < 0.4
    screen = cushion(0.91 * width, rng.uniform(0.78, 0.95) * height, 0.004, 0.1).placed((0, 0, 0.006))
    lens = cushion(0.2 * min(width, 0.08), 0.024, 0.004).placed((0.28 * width, 0.38 * height, -0.006))
    glass = screen.painted(rng.uniform(0.6, 1.5) if lit else rng.uniform(0.01, 0.12), rng.random(), 0.8, part)
    return join([body, glass, lens.painted(0.03, 0, 0.5, part)])


def vessel(rng: Random) -> Mesh:
    radius = rng.uniform(0.027, 0.038)
    outline = pick(
        rng,
        {
            ((0, -0.06), (0.75, -0.06), (0.87, -0.02), (1.03, 0.03), (1.15, 0.07), (1.2, 0.08), (0, 0.08)): 1,
            ((0, -0.09), (1, -0.09), (1, -0.02), (1, 0.04), (0.45, 0.1), (0.45, 0.13), (0, 0.13)): 1.3,
            ((0, -0.06), (1, -0.055), (1, -0.02), (1, 0.03), (1, 0.055), (0.85, 0.065), (0, 0.065)): 0.7,
        },
    )
    mesh = turned_on_lathe(np.array(outline) * [radius, 1]).painted(
        colour(rng, 0.15), rng.uniform(0, 0.7), 0.6, Part.HELD
    )
    mesh.surface[30:60, 2:5], mesh.surface[75:, 2:5] = colour(rng, 0.1) ** 0.7, colour(rng, 0.3)
    return mesh.placed((0, 0, radius), rotation(90, 0, 0))


def book(rng: Random) -> Mesh:
    width, height, opening = rng.uniform(0.11, 0.17), rng.uniform(0.18, 0.25), rng.uniform(5, 30)
    cover = cushion(width, height, 0.006, 0.1).painted(colour(rng, 0.2), rng.random(), 0.2, Part.HELD)
    pages = (
        cushion(0.96 * width, 0.96 * height, 0.014, 0.1)
        .placed((0, 0, 0.009))
        .painted(0.9, rng.uniform(0, 0.6), 0, Part.HELD)
    )
    half = join([cover, pages])
    return join([half.placed((side * width / 2, 0, 0)).placed(0, rotation(side * opening, 0, 0)) for side in (-1, 1)])


def prop(rng: Random, held: Held, thumb: float) -> Mesh:
    """`thumb` is the sign of x on the thumb's side."""
    if held is Held.DRINK:
        return vessel(rng).placed(0, rotation(0, 0, 90 + 90 * thumb))
    if held is Held.PHONE:
        phone = device(rng, rng.uniform(0.062, 0.08), rng.uniform(0.13, 0.165), Part.HELD)
        return phone.placed(vector(0, rng.uniform(0.01, 0.05), 0.02)).placed(
            0, rotation(0, 0, -thumb * rng.uniform(0, 65))
        )
    flat = book(rng) if held is Held.BOOK else device(rng, rng.uniform(0.2, 0.26), rng.uniform(0.14, 0.19), Part.HELD)
    return flat.placed(vector(0, 0.08, 0.04), rotation(0, 0, -thumb * rng.uniform(20, 80)))
