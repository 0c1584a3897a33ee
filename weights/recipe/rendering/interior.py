"""The inside of a car, from cushions, beams and rings."""

from dataclasses import dataclass

import numpy as np

from simulator.cabin import Cabin
from simulator.cameras import Camera
from simulator.maths import Array, Random, rotation, vector

from .meshes import Mesh, Part, beam, cushion, join, ring, turned_on_lathe
from .person import colour
from .props import device

SEAT_TO_SEAT = 0.72


def steering_wheel(rng: Random, cabin: Cabin) -> Mesh:
    radius, paint = cabin.wheel_radius, colour(rng, 0.8)
    parts = [
        ring(radius, rng.uniform(0.013, 0.02), 28).painted(
            paint, rng.uniform(0, 0.4), rng.uniform(0.1, 0.6), Part.WHEEL
        )
    ]
    paint = paint if rng.random() < 0.7 else colour(rng)
    hub = cushion(rng.uniform(0.13, 0.22), rng.uniform(0.11, 0.17), 0.08, rng.uniform(0.5, 1))
    parts.append(hub.placed((0, -0.01, 0.02)).painted(paint, rng.uniform(0, 0.5), 0.3, Part.WHEEL))
    parts.append(ring(0.018, 0.004).placed((0, 0, -0.021)).painted(rng.uniform(0.1, 0.9), 0, 0.8, Part.WHEEL))
    spread, trim = rng.choice([0, 0, 12, 35]), colour(rng) if rng.random() < 0.4 else paint
    for angle in np.radians([*(rng.uniform(85, 100) * np.array([-1, 1])), 180 - spread, 180 + spread]):
        spoke = beam(
            vector(0, 0, 0.02), radius * vector(np.sin(angle), np.cos(angle), 0), rng.uniform(0.025, 0.05), 0.04
        )
        parts.append(spoke.painted(trim, rng.uniform(0, 0.8), 0.4, Part.WHEEL))
    return join(parts).placed(cabin.wheel_centre, rotation(0, cabin.wheel_tilt, 0) @ rotation(0, 0, rng.normal(0, 14)))


def seat(rng: Random, cabin: Cabin, paint: Array) -> list[Mesh]:
    back, top = rotation(0, -cabin.recline, 0), cabin.torso + rng.uniform(0, 0.08)
    headrest = cushion(rng.uniform(0.2, 0.28), rng.uniform(0.16, 0.24), 0.11, rng.uniform(0.4, 0.9))
    bolsters = [cushion(0.1, 0.8 * top, 0.2, 0.8).placed((side * 0.25, 0.4 * top, -0.13)) for side in (-1, 1)]
    upright = [
        join([cushion(0.5, top + 0.1, 0.15, 0.5).placed((0, top / 2 - 0.05, -0.19)), *bolsters]),
        headrest.placed((0, top + 0.16, -0.17)),
    ]
    parts = [*(part.placed(0, back) for part in upright), cushion(0.54, 0.16, 0.58, 0.5).placed((0, -0.17, 0.12))]
    return [part.painted(paint, rng.uniform(0, 0.6), rng.uniform(0, 0.4)) for part in parts]


def dashboard(rng: Random, cabin: Cabin, middle: float) -> list[Mesh]:
    _, y, z = cabin.wheel_centre + vector(0, rng.uniform(-0.05, 0.03), rng.uniform(0.17, 0.27))
    paint = colour(rng, 0.65)

    def plastic(mesh: Mesh) -> Mesh:
        return mesh.painted(paint * rng.uniform(0.6, 1.5), rng.uniform(0, 0.7), rng.uniform(0, 0.4))

    def fitting(x: float, height: float) -> Mesh:
        """A dial, a vent or a panel. Round ones teach that not every ring is a wheel."""
        size = rng.uniform(0.025, 0.06)
        shapes = [
            ring(size, 0.005),
            turned_on_lathe([(0, -0.01), (size, -0.01), (size, 0.02)]),
            cushion(3.5 * size, 1.7 * size, 0.03, 0.2),
        ]
        return shapes[rng.integers(3)].placed((x, height, z - 0.012)).painted(colour(rng, 0.5), rng.random(), 0.6)

    fittings = [fitting(x, y + 0.06) for x in (-0.07, 0.07)]
    fittings += [fitting(middle + rng.normal(0, 0.12), y + rng.uniform(-0.25, 0.05)) for _ in range(7)]
    return [
        plastic(cushion(1.6, 0.36, 0.55, rng.uniform(0.25, 0.6)).placed((middle, y - 0.1, z + 0.27))),
        plastic(cushion(0.4, 0.2, 0.3, 0.7).placed((0, y + 0.06, z + 0.14))),
        plastic(beam(cabin.wheel_centre + vector(0, -0.03, 0.07), vector(0, y - 0.12, z + 0.1), 0.12, 0.11)),
        plastic(cushion(0.26, 0.5, 0.2, 0.3).placed((middle, y - 0.25, z + 0.09))),
        plastic(cushion(0.2, 0.26, 1.1).placed((middle, -0.1, 0.2))),
        plastic(beam(vector(middle, 0, 0.4), vector(middle, 0.14, 0.38), 0.05, 0.05)),
        *fittings,
    ]


def shell(rng: Random, cabin: Cabin, middle: float) -> list[Mesh]:
    sill, roof = cabin.shoulders[1] - rng.uniform(0.02, 0.15), cabin.head[1] + rng.uniform(0.17, 0.3)
    front, trim, lining = cabin.wheel_centre[2], colour(rng, 0.6), colour(rng, 0.3)
    parts = [
        cushion(1.5, 0.06, 2).placed((middle, roof + 0.03, front - 1.05)).painted(lining, rng.uniform(0, 0.7)),
        cushion(1.7, 0.06, 3).placed((middle, -0.38, 0)).painted(0.3 * trim, 0.5),
        cushion(1.45, 0.9, 0.2).placed((middle, 0.1, -1.15)).painted(trim, rng.uniform(0, 0.7)),
        cushion(0.24, 0.07, 0.04).placed((middle, roof - 0.12, front + 0.05)).painted(colour(rng), rng.random(), 0.7),
    ]
    for side in (-1, 1):
        low, high = middle + side * 0.8, middle + side * 0.68
        door = cushion(0.08, sill + 0.4, 2.6, 0.2).placed((low, sill / 2 - 0.2, 0))
        rest = cushion(0.14, 0.07, 0.5).placed((low, sill - 0.24, 0.25))
        parts += [part.painted(trim * rng.uniform(0.7, 1.4), rng.uniform(0.1, 0.9), 0.2) for part in (door, rest)]
        for foot, top, depth in ((front + 0.55, front - 0.1, 0.08), (-0.3, -0.38, 0.15), (-1.25, -1.0, 0.25)):
            pillar = beam(vector(low, sill, foot), vector(high, roof, top), 0.07, depth)
            parts.append(pillar.painted(lining, rng.uniform(0, 0.5)))
    return parts


@dataclass(frozen=True)
class Interior:
    wheel: Mesh
    parts: list[Mesh]

    @staticmethod
    def random(rng: Random, cabin: Cabin) -> "Interior":
        middle, cloth = cabin.inboard * SEAT_TO_SEAT / 2, colour(rng, 0.6)
        seats = seat(rng, cabin, cloth)
        parts = [*seats, *(part.placed((2 * middle, 0, 0)) for part in seats)]
        parts += dashboard(rng, cabin, middle) + shell(rng, cabin, middle)
        if rng.random() < 0.3:
            mount = cabin.wheel_centre + vector(middle * rng.uniform(0.85, 1.2), rng.uniform(0, 0.15), 0.13)
            parts.append(device(rng, 0.07, 0.145, Part.MOUNTED).placed(mount, rotation(180, -10, 0)))
        return Interior(steering_wheel(rng, cabin), parts)

    def seen_by(self, camera: Camera, cabin: Cabin) -> Mesh:
        """Without whatever would stand between the camera and its subject: nobody mounts one there."""
        chest = cabin.shoulders + vector(0, -0.1, 0.15)
        subjects = {
            "front": [cabin.head],
            "side": [cabin.head, chest, cabin.wheel_centre],
            "shoulder": [cabin.wheel_centre],
        }
        steps = np.linspace(0, 0.8, 24)[:, None, None]
        sight = (camera.position + steps * (np.array(subjects[camera.view]) - camera.position)).reshape(-1, 3)

        def is_clear(part: Mesh) -> bool:
            low, high = part.points.min(axis=0) - 0.02, part.points.max(axis=0) + 0.02
            return not ((sight > low) & (sight < high)).all(axis=1).any()

        wheel = [self.wheel] if camera.view != "front" or is_clear(self.wheel) else []
        return join(wheel + [part for part in self.parts if is_clear(part)])
