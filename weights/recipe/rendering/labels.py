"""What a rendered picture shows, exactly."""

from typing import Any

import cv2
import numpy as np

from simulator.cameras import Camera
from simulator.maths import Array, rounded, unit, vector
from simulator.motion import Motion

from .meshes import Image, Part
from .scene import Scene
from .skeleton import Skeleton

Labels = dict[str, Any]


def visible_box(parts: Image, part: Part, camera: Camera, place: Array, least_metres: float) -> list[int] | None:
    """The box of a part's pixels, if they would fill a square of `least_metres` at `place`."""
    mask = (parts == part).view(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    enough = cv2.countNonZero(mask) > (least_metres * camera.pixels_per_metre(place)) ** 2
    return [left, top, left + width, top + height] if enough else None


def outline(camera: Camera, points: Array) -> Any:
    pixels = camera.project(points)
    return rounded(np.concatenate([pixels.min(axis=0), pixels.max(axis=0)]), 1)


def fixtures(scene: Scene, camera: Camera, parts: Image) -> Labels:
    cabin = scene.cabin
    rim = np.array([cabin.rim(angle) for angle in range(0, 360, 15)])
    wheel = np.clip(outline(camera, rim), 0, camera.size * 2).tolist()
    return {
        "view": camera.view,
        "wheel": visible_box(parts, Part.WHEEL, camera, cabin.wheel_centre, 0.08) and wheel,
        "mounted": visible_box(parts, Part.MOUNTED, camera, cabin.wheel_centre, 0.04),
        "passenger": bool((parts == Part.PASSENGER).any()),
    }


def driver(skeleton: Skeleton, motion: Motion, tick: int, camera: Camera, parts: Image) -> Labels:
    person, joints, head = skeleton.person, skeleton.joints(), skeleton.turns["head"]
    pixels = camera.project(joints)
    inside = np.asarray(((pixels >= 0) & (pixels < camera.size)).all(axis=1))
    shown = parts[tuple(np.clip(pixels, 0, np.array(camera.size) - 1).astype(int).T[::-1])]
    # Which way the nose, eyes and ears face.
    normals = unit(np.array([[0, 0, 1], [0.4, 0, 1], [-0.4, 0, 1], [1, 0, 0.1], [-1, 0, 0.1]])) @ head.T
    facing = (normals * unit(camera.position - joints[:5])).sum(axis=1)
    seen = inside & np.concatenate([facing > -0.25, np.ones(6, bool), (shown[11:] == Part.BODY)])

    eye_size = 0.02 * camera.pixels_per_metre(joints[0])
    clear = inside[1:3] & (facing[1:3] > 0.3) & np.isin(shown[1:3], [Part.FACE, Part.PUPIL, Part.BODY, Part.LENS])
    held = motion.held[tick]
    return {
        "joints": rounded(np.column_stack([pixels, seen]), 1),
        "face": outline(camera, skeleton.carry("head", person.points[person.face[::8]])),
        "face_seen": bool(facing[0] > -0.3) and visible_box(parts, Part.FACE, camera, joints[0], 0.055) is not None,
        "head": rounded(camera.orientation(skeleton.head_centre + head @ vector(0, 0, 0.05), head), 4),
        "eyes": [rounded(np.concatenate([eye - eye_size, eye + eye_size]), 1) for eye in pixels[1:3][clear]]
        * (not person.sunglasses),
        "hands": [
            visible_box(parts, part, camera, palm, 0.03)
            for part, (palm, _) in zip((Part.LEFT_HAND, Part.RIGHT_HAND), skeleton.palms, strict=True)
        ],
        "palms": rounded(camera.project(np.array([palm for palm, _ in skeleton.palms])), 1),
        "on_wheel": [hand.on_wheel for _, hand in sorted(motion.postures[tick].hands.items())],
        "held": held and held[1].value,
        "held_box": held and visible_box(parts, Part.HELD, camera, skeleton.palms[held[0]][0], 0.028),
        "head_size": round(0.2 * float(camera.pixels_per_metre(skeleton.head_centre)), 1),
    }
