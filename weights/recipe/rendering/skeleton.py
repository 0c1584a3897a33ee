"""Bends a person's bones to one tick of a motion."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from simulator.cabin import LEFT, RIGHT, Cabin, outward
from simulator.maths import Array, Random, rotation, unit, vector
from simulator.motion import Motion, bend
from simulator.posture import Hand, Held

from . import assets
from .meshes import Mesh, cross, frame
from .person import LEFT_EAR, NOSE, RIGHT_EAR, Layer, Person

FINGERS = ("thumb", "index", "middle", "ring", "pinky")


@dataclass(frozen=True)
class Manner:
    """How one person holds their limbs, whatever they do."""

    knees: Array
    elbows: Array
    wrists: Array
    curl: Array

    @staticmethod
    def random(rng: Random) -> "Manner":
        return Manner(
            rng.normal(0, 0.08, (2, 3)),
            rng.uniform(0.3, 1.9, 2),
            rng.normal(0, 0.25, (2, 3)),
            rng.uniform(0.75, 1.25, (2, 1)) * rng.uniform(0.9, 1.1, (2, 5)),
        )


def between(a: Array, b: Array, share: float) -> Array:
    return np.asarray(Rotation.from_rotvec(share * Rotation.from_matrix(b @ a.T).as_rotvec()).as_matrix() @ a)


def swing(start: Array, end: Array) -> Array:
    """The least rotation from one direction to another."""
    axis = cross(start, end)
    return frame(end, axis) @ frame(start, axis).T


def grip(cabin: Cabin, side: int, hand: Hand, palm: Array, head: Array) -> tuple[Array, Array, float]:
    """Which way the palm faces, what the fingers lean towards, and how far each knuckle bends in degrees."""
    inward = vector(-outward(side), 0, 0)
    if hand.on_wheel:
        return unit(cabin.wheel_centre - palm) + vector(0, -0.15, 0.3), vector(0, 0.3, 0.7), 58
    if hand.holds is Held.DRINK:
        return inward, vector(0, 1.2, 0.2) if hand.follows_head else vector(0, -0.3, 1.2), 34
    if hand.follows_head:
        return unit(head - palm) + 0.5 * inward, vector(0, 0.8, -0.4), 24
    if hand.holds:
        return unit(head - palm) + 0.3 * inward, 0.5 * inward, 17
    return vector(0, -1, 0.2) + 0.5 * inward, vector(0, 0, 0.3), 22


class Skeleton:
    """Each bone's rotation from rest, and where its joint is."""

    def __init__(self, person: Person, manner: Manner, cabin: Cabin, motion: Motion, tick: int) -> None:
        self.person, self.manner = person, manner
        self.rest = {name: person.points[points].mean(axis=0) for name, (_, points) in assets.bones().items()}
        torso, head = motion.torso_rotation[tick], motion.head_rotation[tick]
        seat = rotation(0, -cabin.recline, 0)
        self.turns, self.places = {"Root": between(seat, torso, 0.6)}, {"Root": seat @ self.rest["Root"]}
        self.set("pelvis", self.turns["Root"])
        for name in ("spine_01", "spine_02", "spine_03"):
            self.set(name, torso)
        self.set("neck_01", between(torso, head, 0.55))
        self.set("head", head)
        self.head_centre = self.carry("head", person.head_centre)

        # Each palm's middle, and its frame: z out of the palm and y along the fingers.
        self.palms: list[tuple[Array, Array]] = []
        for side in (LEFT, RIGHT):
            palm = motion.palms[tick, side]
            nearness = np.clip(1.8 - np.linalg.norm(palm - motion.head_centre[tick]) / 0.25, 0, 1)
            palm = palm + nearness * (self.head_centre - motion.head_centre[tick])
            self.reach(side, palm, *grip(cabin, side, motion.postures[tick].hands[side], palm, self.head_centre))
            self.sit(side)
        for name, (parent, _) in assets.bones().items():
            if name not in self.turns:
                self.set(name, self.turns[parent])

    def carry(self, bone: str, points: Array) -> Array:
        return np.asarray((points - self.rest[bone]) @ self.turns[bone].T + self.places[bone])

    def set(self, bone: str, turned: Array) -> None:
        self.turns[bone], self.places[bone] = turned, self.carry(assets.bones()[bone][0], self.rest[bone])

    def sit(self, side: int) -> None:
        thigh, calf, foot = (f"{name}_{'lr'[side]}" for name in ("thigh", "calf", "foot"))
        knee = vector(0.12 * outward(side), 0.14, 1) + self.manner.knees[side]
        self.set(thigh, swing(self.rest[calf] - self.rest[thigh], knee))
        self.set(calf, swing(self.rest[foot] - self.rest[calf], vector(0, -0.7, 1)))

    def reach(self, side: int, palm: Array, facing: Array, lean: Array, curl: float) -> None:
        end, rest, sign = f"_{'lr'[side]}", self.rest, outward(side)
        collar, upper, lower, hand = (name + end for name in ("clavicle", "upperarm", "lowerarm", "hand"))
        ahead = float(np.clip((palm[2] - self.places["neck_01"][2] - 0.3) / 0.3, 0, 1))
        self.set(collar, self.turns["spine_03"] @ rotation(sign * 22 * ahead, 0, 0))
        shoulder = self.carry(collar, rest[upper])
        arm, forearm = rest[lower] - rest[upper], rest[hand] - rest[lower]
        lengths = float(np.linalg.norm(arm)), float(np.linalg.norm(forearm))
        out = sign * self.manner.elbows[side]

        elbow = bend(shoulder[None], palm[None], lengths[0], lengths[1] + 0.08, out)[0][0]
        fingers = unit(unit(palm - elbow) + 0.6 * lean)
        facing = unit(facing + self.manner.wrists[side])
        posed = frame(facing - 0.75 * fingers * (facing @ fingers), fingers)
        # What is gripped lies against the knuckles, not inside them.
        goal = palm - 0.085 * posed[:, 1] - 0.028 * posed[:, 2]
        elbow, wrist = (point[0] for point in bend(shoulder[None], goal[None], *lengths, out))

        along = rest["middle_01" + end] - rest[hand]
        resting = frame(sign * cross(along, rest["index_01" + end] - rest["pinky_01" + end]), along)
        hinge, rest_hinge = cross(elbow - shoulder, wrist - elbow), cross(arm, forearm)
        self.set(upper, frame(elbow - shoulder, hinge) @ frame(arm, rest_hinge).T)
        turned = posed @ resting.T
        hinged = frame(wrist - elbow, hinge) @ frame(forearm, rest_hinge).T
        self.set(lower, between(hinged, swing(turned @ forearm, wrist - elbow) @ turned, 0.5))
        self.set(hand, turned)
        for finger, share in zip(FINGERS, self.manner.curl[side], strict=True):
            degrees = share * curl * (0.3 if finger == "thumb" else 1)
            # At rest the fingers are spread.
            spread = rest[f"{finger}_02{end}"] - rest[f"{finger}_01{end}"]
            closed = resting.T @ swing(spread, unit(spread) + unit(along) * (0.4 if finger == "thumb" else 3))
            for knuckle in (1, 2, 3):
                self.set(f"{finger}_0{knuckle}{end}", posed @ rotation(0, knuckle * degrees, 0) @ closed)
        self.palms.append((wrist + 0.085 * posed[:, 1] + 0.012 * posed[:, 2], posed))

    def skin(self, layer: Layer, closure: float) -> Mesh:
        turns = np.array([self.turns[name] for name in self.rest])
        shifts = np.array([self.places[name] - self.turns[name] @ rest for name, rest in self.rest.items()])
        blended = (layer.weights @ turns.reshape(-1, 9)).reshape(-1, 3, 3)
        points = np.einsum("nij,nj->ni", blended, layer.mesh.points + closure * layer.blink) + layer.weights @ shifts
        return replace(layer.mesh, points=points, normals=np.einsum("nij,nj->ni", blended, layer.mesh.normals))

    def joints(self) -> Array:
        """In COCO's order."""
        person = self.person
        eyes = [centre + vector(0, 0, 0.012) for centre, _ in person.eyes]
        head = self.carry("head", np.array([person.points[NOSE], *eyes, *person.points[[LEFT_EAR, RIGHT_EAR]]]))
        limbs = ("upperarm", "lowerarm", "hand", "thigh", "calf", "foot")
        return np.vstack([head, [self.places[f"{limb}_{side}"] for limb in limbs for side in "lr"]])
