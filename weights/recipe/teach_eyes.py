"""Labels FairFace with Face Mesh V2's landmarks and blinks, and with the gaze that Intel's network finds.

It runs in the teachers' environment, as `teach.py` does.
"""

from typing import Any

import cv2
import mediapipe
import numpy as np
import openvino

from places import FACE_LANDMARKER, SOURCES, WORK

# Faces of each part of FairFace. No network learns from `val`.
FACES = {"train": 40_000, "val": 3000}
# Shut eyes are rare, so past this many faces only those that may have them are kept.
ALL_KEPT, MAY_BE_SHUT = 11_000, 0.45
MARGIN = 48
# The corners of the eye on the picture's left, and of the other.
CORNERS = [[33, 133], [362, 263]]


def landmarker() -> Any:
    vision = mediapipe.tasks.vision
    options = vision.FaceLandmarkerOptions(
        mediapipe.tasks.BaseOptions(str(SOURCES / FACE_LANDMARKER)),
        output_face_blendshapes=True,
        output_facial_transformation_matrixes=True,
    )
    return vision.FaceLandmarker.create_from_options(options)


def mesh(teacher: Any, picture: Any) -> tuple[Any, list[float], Any] | None:
    """Landmarks in pixels, each eye's blink from the picture's left, and the direction of the nose."""
    found = teacher.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, np.ascontiguousarray(picture)))
    if not found.face_landmarks:
        return None
    height, width, _ = picture.shape
    points = np.array([(point.x, point.y, point.z) for point in found.face_landmarks[0]]) * [width, height, width]
    shapes = {shape.category_name: shape.score for shape in found.face_blendshapes[0]}
    return points, [shapes["eyeBlinkRight"], shapes["eyeBlinkLeft"]], found.facial_transformation_matrixes[0][:3, 2]


def gaze(teacher: Any, picture: Any, points: Any, nose: Any) -> Any:
    """A unit vector in the levelled face: x to the picture's right, y up and z towards the camera."""
    across = points[263, :2] - points[33, :2]
    roll = np.arctan2(across[1], across[0])
    crops = []
    for corners in points[CORNERS][..., :2]:
        centre, side = corners.mean(axis=0), 1.8 * np.linalg.norm(corners[1] - corners[0])
        matrix = cv2.getRotationMatrix2D(centre - 0.5, np.degrees(roll), 60 / side)
        matrix[:, 2] += 30 - centre
        crops.append(cv2.warpAffine(picture[..., ::-1], matrix, (60, 60)).transpose(2, 0, 1)[None].astype(np.float32))
    x, y = nose[0] * np.cos(roll) - nose[1] * np.sin(roll), nose[0] * np.sin(roll) + nose[1] * np.cos(roll)
    angles = np.degrees([[np.arctan2(x, nose[2]), -np.arcsin(np.clip(y, -1, 1)), 0]]).astype(np.float32)
    found = teacher({"left_eye_image": crops[0], "right_eye_image": crops[1], "head_pose_angles": angles})[0][0]
    return found * [1, 1, -1] / np.linalg.norm(found)


def main() -> None:
    path = SOURCES / "gaze/omz_models/gaze-estimation-adas-0002/FP16/gaze-estimation-adas-0002.xml"
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    of_faces, of_gaze = landmarker(), openvino.Core().compile_model(path, "CPU", settings)
    for part, count in FACES.items():
        if (labels := WORK / f"eyes-{part}.npz").exists():
            continue
        rows = []
        for number in range(1, count + 1):
            picture = cv2.imread(str(SOURCES / f"fairface/fair_face/{part}/{number}.jpg"))[..., ::-1]
            picture = np.pad(picture, [(MARGIN, MARGIN)] * 2 + [(0, 0)])
            if (found := mesh(of_faces, picture)) and (number <= ALL_KEPT or min(found[1]) > MAY_BE_SHUT):
                points, blinks, nose = found
                placed = (points - [MARGIN, MARGIN, 0]).astype(np.float32)
                rows.append((number, placed, blinks, gaze(of_gaze, picture, points, nose)))
        numbers, landmarks, blinks_found, gazes = map(np.array, zip(*rows, strict=True))
        np.savez(labels, numbers=numbers, landmarks=landmarks, blinks=blinks_found, gazes=gazes)


if __name__ == "__main__":
    main()
