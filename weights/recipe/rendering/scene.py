"""One driver in one cabin, with everything needed to photograph any tick of their motion."""

from dataclasses import dataclass, replace

import moderngl
import numpy as np

from simulator.cabin import LEFT, RIGHT, Cabin, outward
from simulator.cameras import Camera
from simulator.maths import Array, Random, rotation, vector
from simulator.motion import Motion, perform
from simulator.posture import Held, Posture, at_rest

from . import assets
from .interior import SEAT_TO_SEAT, Interior
from .meshes import Image, Mesh, Part, join, sheet
from .person import Person, colour, random_person
from .props import prop
from .renderer import Light, Renderer, backdrop
from .skeleton import Manner, Skeleton

Thing = tuple[moderngl.VertexArray, moderngl.Texture]


def fitted(cabin: Cabin, person: Person) -> Cabin:
    """The cabin, with the measures of the person who will sit in it."""
    shoulder, elbow, wrist = (person.joint(f"l-{name}") for name in ("shoulder", "elbow", "hand"))
    upper_arm, forearm = (float(np.linalg.norm(bone)) for bone in (elbow - shoulder, wrist - elbow))
    neck = person.head_centre[1] - cabin.torso - 0.1
    return replace(cabin.with_arms(upper_arm, forearm), half_shoulders=shoulder[0], neck=neck)


def seat_belt(person: Person, cabin: Cabin, skeleton: Skeleton) -> Mesh:
    shares = np.linspace(0, 1, 9)
    line = np.stack([cabin.inboard * (0.3 * shares - 0.13), cabin.torso * (1.04 - shares), 0 * shares], axis=1)
    clothes = person.layers[1].mesh.points[::3]
    for point in line:
        near = np.linalg.norm(clothes[:, :2] - point[:2], axis=1) < 0.045
        point[2] = clothes[near, 2].max(initial=0) + 0.006
    across = vector(0.02 * cabin.inboard, 0.012, 0)
    return sheet(skeleton.carry("spine_02", np.stack([line - across, line + across])))


@dataclass(frozen=True)
class Setup:
    """A camera, and what it sees that never moves."""

    camera: Camera
    light: Light
    outside: Image
    fixtures: list[Thing]


class Scene:
    def __init__(self, rng: Random, renderer: Renderer) -> None:
        cabin = Cabin.random(rng)
        self.rng, self.renderer, self.person = rng, renderer, random_person(rng, cabin.torso)
        self.cabin = fitted(cabin, self.person)
        self.textures = [renderer.texture(layer.texture) for layer in self.person.layers]
        self.passenger: list[Thing] = []
        self.passenger_head: Array | None = None
        self.refit()

    def refit(self) -> None:
        """Gives the same person another car, other things to hold, and another way of sitting."""
        rng = self.rng
        self.interior, self.manner = Interior.random(rng, self.cabin), Manner.random(rng)
        self.pattern = self.renderer.texture(assets.pattern(rng))
        self.props = {(held, hand): prop(rng, held, -outward(hand)) for held in Held for hand in (LEFT, RIGHT)}
        self.belt = colour(rng, 0.8) if rng.random() < 0.7 else None

    def seat_passenger(self) -> None:
        rng = self.rng
        person, shift = random_person(rng, self.cabin.torso), vector(self.cabin.inboard * SEAT_TO_SEAT, 0, 0)
        cabin = fitted(self.cabin, person)
        posture = Posture(
            1, {hand: at_rest(rng, cabin, hand) for hand in (LEFT, RIGHT)}, head=rng.normal(0, [25, 8, 4])
        )
        skeleton = Skeleton(person, Manner.random(rng), cabin, perform(rng, cabin, [posture], 1), 0)
        meshes = [skeleton.skin(layer, 0) for layer in person.layers] + [join(self.eyewear(skeleton, np.zeros(2)))]
        for mesh, layer in zip(meshes, [*person.layers, person.layers[0]], strict=True):
            mesh.surface[:, 7] = Part.PASSENGER
            self.passenger.append((self.renderer.load(mesh.placed(shift)), self.renderer.texture(layer.texture)))
        self.passenger_head = skeleton.head_centre + shift

    def mount(self, camera: Camera, light: Light) -> Setup:
        fixtures = [(self.renderer.load(self.interior.seen_by(camera, self.cabin)), self.pattern)]
        # A camera on the passenger's side would see nothing else.
        if self.passenger_head is not None and camera.position[0] * self.cabin.inboard < 0.45:
            fixtures += self.passenger
        return Setup(camera, light, backdrop(self.rng, camera.size, light), fixtures)

    @staticmethod
    def eyewear(skeleton: Skeleton, gaze: Array) -> list[Mesh]:
        person, head = skeleton.person, skeleton.turns["head"]
        meshes = [
            ball.placed(skeleton.carry("head", centre), head @ rotation(gaze[0], gaze[1], 0))
            for centre, ball in person.eyes
        ]
        return meshes + ([person.glasses.placed(skeleton.carry("head", np.zeros(3)), head)] if person.glasses else [])

    def pose(
        self, motion: Motion, tick: int, closure: float, gaze: Array | None = None
    ) -> tuple[Skeleton, list[Thing]]:
        """The driver at a tick, with their eyes shut by a share of 0 to 1, and turned by a yaw and pitch."""
        skeleton = Skeleton(self.person, self.manner, self.cabin, motion, tick)
        rigid = self.eyewear(skeleton, self.rng.normal([0, 8 * closure], [6, 3]) if gaze is None else gaze)
        if held := motion.held[tick]:
            rigid.append(self.props[held[1], held[0]].placed(*skeleton.palms[held[0]]))
        if self.belt is not None:
            rigid.append(seat_belt(self.person, self.cabin, skeleton).painted(self.belt, 0, 0.1, Part.BODY))
        meshes = [skeleton.skin(layer, closure) for layer in self.person.layers] + [join(rigid)]
        return skeleton, list(zip(map(self.renderer.load, meshes), [*self.textures, self.pattern], strict=True))

    def photograph(self, setup: Setup, driver: list[Thing]) -> tuple[Image, Image]:
        return self.renderer.draw(setup.camera, setup.light, setup.outside, driver + setup.fixtures)
