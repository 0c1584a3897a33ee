"""What detectors would report of a motion: with their noise, their misses and their blunders.

Errors last, as a real detector's do on frames that look alike, so no averaging removes them. Their
rates were set beside what the shipped detectors report of rendered clips.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .cabin import LEFT, RIGHT, Cabin, outward
from .cameras import Camera
from .maths import Array, Flags, Random, drift, rotation, rounded, spells, turn, unit
from .motion import ELBOW, HIP, SHOULDER, WRIST, Motion
from .posture import Held

Observation = dict[str, Any]

# In metres, for the nose and then each pair.
JOINT_NOISE = np.array([0.007, *np.repeat([0.006, 0.01, 0.024, 0.038, 0.028, 0.06, 0.08, 0.1], 2)])
# Which way the nose, eyes and ears face, from the head.
FACE_NORMALS = unit(np.array([[0, 0, 1], [0.45, 0, 1], [-0.45, 0, 1], [1, 0, 0.1], [-1, 0, 0.1]]))
HEAD_SIZE = 0.2


@dataclass(frozen=True)
class Networks:
    """Which optional cues a model has. Most are like the shipped one, and the rest like published detectors."""

    pose: bool
    objects: bool
    hands: bool
    wheel: bool
    # The yaw that a head in full profile is given.
    profile: float
    # How often they miss or waver, from 1 on poor footage to about 0.1 on a clear render.
    trouble: float = 1
    # Whether there is a classifier of behaviours.
    behaviours: bool = False

    @staticmethod
    def random(rng: Random) -> "Networks":
        if rng.random() < 0.85:
            trouble = min(np.exp(rng.uniform(-2.5, 0.4)), 1)
            return Networks(True, False, True, True, rng.uniform(70, 88), trouble, behaviours=True)
        return Networks(rng.random() < 0.95, rng.random() < 0.9, rng.random() < 0.1, rng.random() < 0.1, 70)


def inside(camera: Camera, pixels: Array, margin: float = 0) -> Flags:
    size = np.array(camera.size)
    return np.asarray(np.all((pixels > -margin * size) & (pixels < (1 + margin) * size), axis=-1))


def boxes(centres: Array, sizes: Array) -> Array:
    return np.concatenate([centres - sizes[..., None] / 2, centres + sizes[..., None] / 2], axis=-1)


def expected_grip(rng: Random, cabin: Cabin, hand: int) -> Array:
    """Where a network that has learnt from drivers looks for a hand that it cannot make out."""
    return cabin.rim(outward(hand) * rng.uniform(0, 170)) + rng.normal(0, 0.03, 3)


def find_joints(rng: Random, cabin: Cabin, camera: Camera, motion: Motion, networks: Networks) -> tuple[Array, Flags]:
    ticks, trouble = len(motion.joints), networks.trouble
    hardness = rng.uniform(0.5, 1.4) * (1 + 0.5 * trouble if camera.view == "shoulder" else 1)
    jitter = rng.uniform(0.15, 0.5) * (0.3 + 0.7 * trouble) * rng.standard_normal((ticks, 17, 3))
    errors = 0.9 * drift(rng, ticks, 8 / np.sqrt(trouble), 17, 3) + jitter
    points = motion.joints + hardness * JOINT_NOISE[:, None] * errors

    nearness = (motion.joints[:, SHOULDER] - motion.joints[:, SHOULDER + 1]).mean(axis=0) @ camera.axes[2]
    far = RIGHT if nearness > 0 else LEFT
    hidden = min(abs(nearness) / 0.3, 1)
    # A shoulder behind the body is put near the neck, and its arm is guessed at.
    neck = points[:, SHOULDER : SHOULDER + 2].mean(axis=1)
    points[:, SHOULDER + far] += hidden * rng.uniform(0, 0.6) * (neck - points[:, SHOULDER + far])
    points[:, [ELBOW + far, WRIST + far]] += hidden * 0.025 * drift(rng, ticks, 1.5, 2, 3)

    for hand in (LEFT, RIGHT):
        # An arm is drawn over the other one, or somewhere else altogether.
        copies = spells(rng, ticks, hardness * (0.05 + 0.09 * hidden * (hand == far)), 3)
        for joint in (ELBOW, WRIST):
            points[copies, joint + hand] = points[copies, joint + 1 - hand] + rng.normal(0, 0.03, 3)
        assumed = spells(rng, ticks, networks.hands * (0.08 + 0.3 * hidden * (hand == far)), 2.5)
        pull = rng.uniform(0.4, 1) * (expected_grip(rng, cabin, hand) - motion.palms[assumed, hand])
        points[assumed, WRIST + hand] += pull
        points[assumed, ELBOW + hand] += 0.4 * pull
        strays = spells(rng, ticks, 0.04 * hardness, 1.5)
        points[strays, WRIST + hand] += 0.12 * drift(rng, ticks, 2, 3)[strays]

    pixels = camera.project(points)
    seen = inside(camera, pixels, rng.uniform(-0.04, 0.04))
    facing = (turn(motion.head_rotation[:, None], FACE_NORMALS) * unit(camera.position - motion.joints[:, :5])).sum(
        axis=-1
    )
    seen[:, :5] &= facing + 0.15 * drift(rng, ticks, 2, 5) > rng.uniform(-0.55, -0.1)
    close_up = camera.pixels_per_metre(motion.head_centre).mean() * 0.55 > min(camera.size)
    # The dashboard and the wheel hide what is low from a camera in front.
    low = motion.joints[:, :, 1] < motion.joints[:, SHOULDER, 1].mean() - rng.uniform(0.3 * (1 - trouble), 0.6)
    seen[:, ELBOW:] &= ~low[:, ELBOW:] | (camera.view != "front")
    for joint in range(SHOULDER, 17):
        missed = 0.3 if joint >= HIP or (close_up and joint < ELBOW) else 0.03
        missed += 0.2 * hidden * ((joint - SHOULDER) % 2 == far and joint >= ELBOW)
        seen[:, joint] &= ~spells(rng, ticks, missed * hardness * trouble, 3)

    # Dark clothes in infrared hide the shoulders, which are then missed or put too low.
    if camera.view == "front" and rng.random() < 0.35:
        seen[:, SHOULDER:] &= ~spells(rng, ticks, rng.uniform(0, 0.9), 2)[:, None]
        pixels[:, SHOULDER:, 1] += rng.uniform(0, 0.12) * camera.pixels_per_metre(motion.head_centre)[:, None]

    swapped = spells(rng, ticks, 0.12 if camera.view == "shoulder" else 0.04 * hidden, 2)
    order = [*range(SHOULDER), *(joint + (1 if joint % 2 else -1) for joint in range(SHOULDER, 17))]
    pixels[swapped], seen[swapped] = pixels[swapped][:, order], seen[swapped][:, order]
    return pixels, seen


def euler(rotations: Array) -> Array:
    """Yaw, pitch and roll, in the order and with the signs of 3DDFA."""
    yaw = np.arcsin(np.clip(rotations[..., 2, 0], -1, 1))
    pitch = np.arctan2(rotations[..., 2, 1], rotations[..., 2, 2])
    roll = np.arctan2(rotations[..., 1, 0], rotations[..., 0, 0])
    return np.asarray(np.degrees(np.stack([yaw, pitch, roll], axis=-1)))


def estimate_angles(orientation: Array, profile: float, gains: Array, errors: Array) -> Array:
    """Estimators fall short of large turns: to the published 3DDFA, a full profile is about 70 degrees.

    That curve, and the sizes of the errors, were measured on people 1 to 7 of Pointing'04.
    """
    yaw = np.degrees(np.arctan2(-orientation[..., 0, 2], orientation[..., 2, 2]))
    pitch = np.degrees(np.arcsin(np.clip(-orientation[..., 1, 2], -1, 1)))
    roll = np.degrees(np.arctan2(orientation[..., 1, 0], orientation[..., 1, 1]))
    yaw = np.interp(profile, [70, 90], [1, 0]) * (95 * np.tanh(yaw / 97) - yaw) + yaw
    angles = np.stack([yaw, pitch, roll], axis=-1) * gains + errors
    return euler(rotation(np.clip(angles[..., 0], -88, 88), angles[..., 1], angles[..., 2]))


def find_head(
    rng: Random, cabin: Cabin, camera: Camera, motion: Motion, networks: Networks
) -> tuple[Array, Flags, Array]:
    """The angles, whether the face is found, and the angles that calibration would record."""
    ticks, profile = len(motion.joints), networks.profile
    orientation = camera.orientation(motion.head_centre, motion.head_rotation)
    frontal = orientation[:, 2, 2]
    gains = rng.uniform([0.87, 0.6, 0.8], [1.13, 1.0, 1.05])
    gains[1] += 0.2 * (1 - networks.trouble)
    bias = rng.normal([0, 1.5, 0], [4, 3.5, 2.5])
    errors = (2 + (1 - frontal[:, None])) * drift(rng, ticks, 1, 3) + rng.normal(0, rng.uniform(0.3, 1.5), (ticks, 3))
    # On real lorry footage, an attentive driver's estimated pitch wanders by 5 to 8 degrees.
    errors[:, 1] += rng.uniform(0, 7) * drift(rng, ticks, 1.5)

    # In real photographs from the side, an attentive driver's pitch and roll are often 20 degrees out.
    errors[:, 1:] += rng.normal(0, 12, 2) * (camera.view == "side" and rng.random() < 0.5)

    # A hand in front of the face spoils the estimate, and now and then nothing does.
    to_palms = camera.project(motion.palms) - camera.project(motion.head_centre)[:, None]
    over_face = np.linalg.norm(to_palms, axis=-1) < 0.11 * camera.pixels_per_metre(motion.head_centre)[:, None]
    covered = (over_face & ((motion.palms - motion.head_centre[:, None]) @ camera.axes[2] > 0)).any(axis=1)
    spoilt = (covered & spells(rng, ticks, 0.7, 4)) | spells(rng, ticks, 0.008, 0.2)
    errors[spoilt] += 22 * drift(rng, ticks, 0.4, 3)[spoilt]

    found = (frontal + 0.1 * drift(rng, ticks, 1) > rng.uniform(-0.45, 0.25)) & inside(
        camera, camera.project(motion.head_centre)
    )
    found &= ~spells(rng, ticks, 0.015, 0.3) & ~(covered & spells(rng, ticks, 0.15, 1))
    ahead = camera.orientation(cabin.head, rotation(*cabin.habit))
    return (
        estimate_angles(orientation, profile, gains, bias + errors),
        found,
        estimate_angles(ahead, profile, gains, bias + rng.normal(0, 2.5, 3)),
    )


def find_hands(
    rng: Random, cabin: Cabin, camera: Camera, motion: Motion, joints: tuple[Array, Flags], own_network: bool
) -> tuple[Array, Flags]:
    ticks, (pixels, seen) = len(motion.joints), joints
    sizes = rng.uniform(0.55, 0.8) * HEAD_SIZE * camera.pixels_per_metre(motion.palms)
    palms, found = motion.palms + 0.012 * drift(rng, ticks, 1, 2, 3), np.zeros((ticks, 2), bool)
    for hand in (LEFT, RIGHT) if own_network else ():
        found[:, hand] = ~spells(rng, ticks, rng.uniform(0, 0.8), 1.5) & ~spells(rng, ticks, rng.uniform(0, 0.3), 0.15)
        # A spoke is taken for the hand that was missed, or the other hand is found twice.
        for wrong, share in ((expected_grip(rng, cabin, hand), 0.45), (motion.palms[:, 1 - hand], 0.15)):
            fooled = ~found[:, hand] & spells(rng, ticks, share, 4) & spells(rng, ticks, rng.uniform(0.3, 1), 0.25)
            palms[:, hand] = np.where(fooled[:, None], wrong + 0.01 * drift(rng, ticks, 0.5, 3), palms[:, hand])
            found[:, hand] |= fooled
    centres = camera.project(palms)
    found &= inside(camera, centres)
    # As the library places a hand that no detector found.
    wrists, elbows = pixels[:, WRIST : WRIST + 2], pixels[:, ELBOW : ELBOW + 2]
    past_wrists = wrists + 0.3 * (wrists - elbows) * seen[:, ELBOW : ELBOW + 2, None]
    return boxes(np.where(found[..., None], centres, past_wrists), sizes), found | seen[:, WRIST : WRIST + 2]


def find_wheel(rng: Random, cabin: Cabin, camera: Camera, trouble: float) -> Array | None:
    """Now and then it is missed, or something else is taken for it."""
    error = rng.normal(0, 0.25 if rng.random() < 0.08 * trouble else 0.02, 3)
    rim = camera.project(np.array([cabin.rim(angle) for angle in range(0, 360, 20)]) + error)
    found = inside(camera, rim).mean() > 0.3 * trouble and rng.random() > 0.25 * trouble
    return np.clip(np.concatenate([rim.min(axis=0), rim.max(axis=0)]), 0, camera.size * 2) if found else None


def find_objects(rng: Random, camera: Camera, motion: Motion) -> list[list[Observation]]:
    """Held objects are found in about half of the frames on a good day, and more often in none."""
    ticks = len(motion.joints)
    found = spells(rng, ticks, rng.uniform(0.1, 0.9), 0.4) & spells(rng, ticks, 0.45, 6)
    imagined = spells(rng, ticks, 0.15 if rng.random() < 0.06 else 0.002, 0.3)
    centres = camera.project(motion.palms)
    rects, visible = (
        rounded(boxes(centres, 0.12 * camera.pixels_per_metre(motion.palms))),
        inside(camera, centres, 0.05),
    )
    scores, false_scores = (rounded(0.25 + spread * rng.beta(1.2, 2, ticks), 2) for spread in (0.7, 0.3))

    def at(tick: int) -> list[Observation]:
        if (held := motion.held[tick]) and found[tick] and visible[tick, held[0]]:
            return [{"kind": held[1].value, "box": rects[tick][held[0]], "score": scores[tick], "held": True}]
        kind = "phone" if tick % 3 else "drink"
        return (
            [{"kind": kind, "box": rects[tick][0], "score": false_scores[tick], "held": True}] if imagined[tick] else []
        )

    return [at(tick) for tick in range(ticks)]


def classify(rng: Random, camera: Camera, motion: Motion) -> list[dict[str, float]]:
    """The classifier's scores. In real photographs it finds most phones, and is fooled by some hands at the face."""
    ticks = len(motion.joints)
    noticed, fooled, wrong = (spells(rng, ticks, share, 4) for share in (0.85, 0.2, 0.02))
    at_face = np.linalg.norm(motion.palms - motion.head_centre[:, None], axis=-1).min(axis=1) < 0.28
    visible = inside(camera, camera.project(motion.palms), 0.05)
    found = rounded(rng.uniform(0.52, 0.97) + 0.02 * rng.uniform(-1, 1, ticks), 2)

    def at(tick: int) -> dict[str, float]:
        kind = held[1] if (held := motion.held[tick]) and visible[tick, held[0]] and noticed[tick] else None
        phone = kind in (Held.PHONE, Held.TABLET) or wrong[tick] or (at_face[tick] and fooled[tick] and not held)
        return {
            "phone": found[tick] * bool(phone),
            "drinking": found[tick] * bool(kind is Held.DRINK and at_face[tick]),
        }

    return [at(tick) for tick in range(ticks)]


def imagine_hands(rng: Random, camera: Camera, motion: Motion, share: float) -> tuple[Array, Flags]:
    """In real infrared pictures that show no hand, an ear, a collar or a headrest is often taken for one."""
    ticks = len(motion.joints)
    places = rng.normal([0, -0.12, 0.03], [0.13, 0.12, 0.05], (2, 3)) + 0.04 * drift(rng, ticks, 1.5, 2, 3)
    imagined = [
        spells(rng, ticks, share * rng.uniform(0.3, 1), rng.uniform(0.3, 5)) & spells(rng, ticks, 0.8, 0.3)
        for _ in (LEFT, RIGHT)
    ]
    return camera.project(motion.head_centre[:, None] + places), np.stack(imagined, axis=1)


def observe(
    rng: Random, cabin: Cabin, camera: Camera, motion: Motion, networks: Networks
) -> tuple[list[Observation], Array]:
    """An observation for each tick, as `drivernet detect` writes them, and the head's angles on the road ahead."""
    ticks = len(motion.joints)
    pixels, seen = find_joints(rng, cabin, camera, motion, networks)
    has_pose = ~spells(rng, ticks, 0.015, 0.3) & networks.pose & (seen.sum(axis=1) >= 3)
    seen &= has_pose[:, None]
    angles, has_face, road_ahead = find_head(rng, cabin, camera, motion, networks)
    face_centre = motion.head_centre + turn(motion.head_rotation, np.array([0, -0.015, 0.05]))
    faces = rounded(boxes(camera.project(face_centre), 0.19 * camera.pixels_per_metre(face_centre)))
    hand_boxes, has_hand = find_hands(rng, cabin, camera, motion, (pixels, seen), networks.hands)
    objects = find_objects(rng, camera, motion)
    behaviours = classify(rng, camera, motion)
    if camera.view == "front" and rng.random() < 0.55:
        places, imagined = imagine_hands(rng, camera, motion, rng.uniform(0.1, 1))
        imagined &= ~has_hand & inside(camera, places)
        sizes = hand_boxes[..., 2] - hand_boxes[..., 0]
        hand_boxes[imagined] = boxes(places, sizes)[imagined]
        has_hand = has_hand | imagined
        if rng.random() < 0.5:
            pixels[:, WRIST : WRIST + 2][imagined] = (places + sizes[..., None] * [0, 0.5])[imagined]
            seen[:, WRIST : WRIST + 2] |= imagined & has_pose[:, None]

    wheel = find_wheel(rng, cabin, camera, networks.trouble) if networks.wheel else None
    # In those the wheel is found only half of the time.
    wheel = None if camera.view == "side" and rng.random() < 0.25 else wheel
    has_wheel = ~spells(rng, ticks, rng.uniform(0, 0.4) * networks.trouble, 0.5)
    on_wheel = [[None, None]] * ticks
    if wheel is not None:
        offsets = (hand_boxes[..., :2] + hand_boxes[..., 2:] - wheel[:2] - wheel[2:]) / 2
        reach = (wheel[2:] - wheel[:2]) / 2 + 0.3 * (hand_boxes[..., 2:] - hand_boxes[..., :2])
        touches = (np.linalg.norm(offsets / reach, axis=-1) <= 1).tolist()
        on_wheel = [pair if known else [None, None] for pair, known in zip(touches, has_wheel, strict=True)]

    poses = rounded(np.concatenate([pixels, np.ones((ticks, 17, 1))], axis=-1) * seen[..., None])
    heads, hands = rounded(angles, 1), rounded(hand_boxes)
    common = {"width": camera.size[0], "height": camera.size[1]}

    def at(tick: int) -> Observation:
        sides = [(hand, name) for hand, name in enumerate(("left", "right")) if has_hand[tick, hand]]
        if not (has_pose[tick] or (bool(sides) if camera.view == "shoulder" else has_face[tick])):
            return {**common, "driver": "absent"}
        # As in the library, a hand on the wheel holds nothing.
        holder = held[0] if (held := motion.held[tick]) else LEFT
        found = [{**it, "held": not (has_hand[tick, holder] and on_wheel[tick][holder])} for it in objects[tick]]
        return {
            **common,
            "driver": "present",
            "face": faces[tick] if has_face[tick] else None,
            "head": dict(zip(("yaw", "pitch", "roll"), heads[tick], strict=True)) if has_face[tick] else None,
            "pose": poses[tick] if has_pose[tick] else None,
            "wheel": rounded(wheel) if wheel is not None and has_wheel[tick] else None,
            "hands": [
                {"side": name, "box": hands[tick][hand], "on_wheel": on_wheel[tick][hand]} for hand, name in sides
            ],
            "searched": networks.objects,
            "objects": found if networks.objects else [],
            "behaviours": behaviours[tick] if networks.behaviours else {},
        }

    return [at(tick) for tick in range(ticks)], road_ahead
