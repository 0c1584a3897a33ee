"""Compares the CPU time of `drivernet run` with that of MediaPipe Holistic at 10 Hz, decoding included."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).parents[2] / "target/release/drivernet"
# How each recording is made from the clip: ffmpeg's options for its input, and for its output.
RECORDINGS = {
    "The clip": ([], ["-c:v", "copy"]),
    "At half the size": ([], ["-vf", "scale=-2:ih/2"]),
    "1080p30 at 8 Mbit/s, 30 s": (
        ["-stream_loop", "-1"],
        [
            "-t",
            "30",
            "-vf",
            "scale=-2:1080,pad=1920:1080:-1,noise=alls=6:allf=t,fps=30",
            "-b:v",
            "8M",
            "-preset",
            "fast",
        ],
    ),
}


def holistic(path: Path) -> None:
    """With the lightest body model that its wheel has, and the irises, which gaze needs."""
    import cv2
    from mediapipe.python.solutions.holistic import Holistic

    capture, tick, faces = cv2.VideoCapture(str(path)), -1, 0
    with Holistic(model_complexity=1, refine_face_landmarks=True) as model:
        while capture.grab():
            if (now := int(capture.get(cv2.CAP_PROP_POS_MSEC) // 100)) > tick:
                found = model.process(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB))
                tick, faces = now, faces + bool(found.face_landmarks)
    print(json.dumps({"ticks": tick + 1, "faces": faces}))


def cpu_seconds(command: list[str | Path]) -> tuple[float, str]:
    """With what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, printed


def compare(path: Path, rounds: int) -> list[float]:
    commands: list[list[str | Path]] = [
        [PROGRAM, "run", "--front", path, "--format", "jsonl"],
        [sys.executable, __file__, path, "--holistic"],
        ["ffmpeg", "-threads", "1", "-i", path, "-f", "null", "-"],
    ]
    runs = [[cpu_seconds(command) for command in commands] for _ in range(rounds)]
    ours, theirs = [json.loads(line) for line in runs[0][0][1].splitlines()], json.loads(runs[0][1][1])
    heads = sum("head" not in decision["unseen"] for decision in ours)
    if abs(len(ours) - theirs["ticks"]) > 1 or min(heads, theirs["faces"]) < len(ours) / 2:
        sys.exit(f"the two did different work: {heads} faces in {len(ours)} ticks, against {theirs}")
    return [statistics.median(run[index][0] for run in runs) for index in range(len(commands))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="of one driver, from the front")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--holistic", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.holistic:
        return holistic(arguments.clip)
    print("| CPU seconds | drivernet | MediaPipe | ffmpeg's decoding | MediaPipe / drivernet |\n|---|--:|--:|--:|--:|")
    for name, (before, after) in RECORDINGS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "driver.mp4"
            subprocess.run(["ffmpeg", "-v", "error", *before, "-i", arguments.clip, "-an", *after, path], check=True)
            ours, theirs, decoding = compare(path, arguments.rounds)
        print(f"| {name} | {ours:.2f} | {theirs:.2f} | {decoding:.2f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
