"""Real faces with their eyes shut. Few photographs have them, so the lids of the rest are drawn down."""

import cv2
import numpy as np

from rendering.meshes import Image
from simulator.maths import Array, Random


def opening(lids: Array) -> float:
    """The gap between an eye's upper and lower lid, as a share of its width."""
    return float(np.linalg.norm(lids[0, 3:6] - lids[1, 3:6], axis=1).mean() / width(lids))


def width(lids: Array) -> float:
    return float(np.linalg.norm(lids[0, -1] - lids[0, 0])) + 1e-6


def lightness(picture: Image, lids: Array) -> float:
    """Of an eye, as a share of its cheek's."""
    centre, side = lids.mean(axis=(0, 1)), int(width(lids)) + 2
    eye, cheek = (
        cv2.getRectSubPix(picture, (side, side // 2), (centre[0], centre[1] + down * side)).mean()
        for down in (0.15, 1.6)
    )
    return float(eye / (cheek + 1e-3))


def is_behind_sunglasses(picture: Image, lids: Array) -> bool:
    return lightness(picture, lids) < 0.42


def with_sunglasses(rng: Random, picture: Image, lids: Array) -> Image:
    size, centres = max(map(width, lids)), lids.mean(axis=(1, 2)).astype(int).tolist()
    axes, tint, covered = (
        (size * rng.uniform([0.9, 0.6], [1.2, 0.95])).astype(int).tolist(),
        rng.uniform(0, 50, 3).tolist(),
        picture.copy(),
    )
    cv2.line(covered, centres[0], centres[1], tint, int(size / 6) + 1)
    for centre in centres:
        cv2.ellipse(covered, centre, axes, 0, 0, 360, tint, -1, cv2.LINE_AA)
    return np.asarray(cv2.addWeighted(covered, 0.94, picture, 0.06, 0))


def lowered(picture: Image, lids: Array, share: float) -> Image:
    """Stretches the skin above one eye until the lashes have come down by a share of the gap."""
    size, (height, columns, _) = width(lids), picture.shape
    result, rows = picture.copy(), np.arange(height, dtype=float)
    for x in range(max(int(lids[0, 0, 0]), 0), min(int(lids[0, -1, 0]) + 1, columns)):
        upper, lower = (np.interp(x + 0.5, *lid.T) for lid in lids)
        upper, lower = upper - 0.5 - 0.02 * size, max(lower, upper) - 0.5 + 0.03 * size
        edge, lashes = upper + share * (lower - upper), 0.05 * size
        top, below = upper - 0.3 * size, lower + 0.01
        # Above the new edge is lid. Below it the eye is as it was.
        source = np.where(
            (rows > top) & (rows < min(edge + 0.5, below)),
            np.interp(rows, [top, edge - lashes, edge], [top, upper - lashes, upper]),
            rows,
        )
        result[:, x] = np.stack([np.interp(source, rows, channel) for channel in picture[:, x].T], axis=1)
    return result
