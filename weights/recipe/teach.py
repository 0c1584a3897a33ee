"""Labels real photographs with MediaPipe: joints and hands of whole people, and eyelids of faces.

It runs in an environment of its own, as MediaPipe needs an older NumPy.
"""

import json
from typing import Any

import cv2
import numpy as np
from mediapipe import solutions

from places import SOURCES, WORK, scenes

FACES = 7000
# MediaPipe's landmarks: COCO's joints; each hand's wrist and knuckles; each eye's upper and lower lid.
JOINTS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
HANDS = [[15, 17, 19], [16, 18, 20]]
LIDS = [
    [[33, 246, 161, 160, 159, 158, 157, 173, 133], [33, 7, 163, 144, 145, 153, 154, 155, 133]],
    [[362, 398, 384, 385, 386, 387, 388, 466, 263], [362, 382, 381, 380, 374, 373, 390, 249, 263]],
]


def landmarks(found: Any, picture: Any) -> Any:
    points = np.array([(point.x, point.y, point.visibility) for point in found.landmark])
    return (points * [*picture.shape[1::-1], 1]).round(2)


def people() -> list[dict[str, Any]]:
    rows = []
    with solutions.pose.Pose(static_image_mode=True, min_detection_confidence=0.7) as teacher:
        for path in scenes() + sorted((SOURCES / "clothing/photos").glob("*.jpg")):
            picture = cv2.imread(str(path))[..., ::-1].copy()
            if found := teacher.process(picture).pose_landmarks:
                points = landmarks(found, picture)
                file = str(path.relative_to(SOURCES))
                rows.append({"file": file, "joints": points[JOINTS].tolist(), "hands": points[HANDS].tolist()})
    return rows


def faces() -> list[dict[str, Any]]:
    rows, margin = [], 48
    with solutions.face_mesh.FaceMesh(static_image_mode=True, refine_landmarks=True) as teacher:
        for number in range(1, FACES + 1):
            file = f"fairface/fair_face/train/{number}.jpg"
            picture = np.pad(cv2.imread(str(SOURCES / file))[..., ::-1], [(margin, margin)] * 2 + [(0, 0)])
            for found in teacher.process(picture).multi_face_landmarks or []:
                points = (landmarks(found, picture)[:, :2] - margin).round(2)
                face = [*points.min(axis=0), *points.max(axis=0)]
                rows.append({"file": file, "face": face, "lids": points[LIDS].tolist()})
    return rows


if __name__ == "__main__":
    for label in (people, faces):
        if not (path := WORK / f"{label.__name__}.json").exists():
            path.write_text(json.dumps(label()))
