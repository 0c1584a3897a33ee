"""Prints the share of each rendered manoeuvre that is alerted in time, by an uncalibrated camera."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from measure import lines
from places import MANOEUVRES

# Each kind's alerts, and how long after it starts the protocol allows for one.
EXPECTED = {
    "owl": ({"long_distraction"}, 4.0),
    "lizard": ({"long_distraction"}, 4.0),
    "body_lean": ({"long_distraction"}, 4.0),
    "phone_in_lap": ({"phone", "long_distraction"}, 4.0),
    "phone_at_wheel": ({"phone", "long_distraction"}, 4.0),
    "microsleep": ({"microsleep"}, 2.0),
    "sleep": ({"sleep"}, 3.2),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    options = ["--model", str(parser.parse_args().model), "--alerts", "euro-ncap"]
    results = defaultdict(list)
    for row in (row for path in sorted(MANOEUVRES.glob("*.json")) for row in json.loads(path.read_text())):
        camera = ["--front", str(MANOEUVRES / row["file"]), "--driver-side", row["driver_side"]]
        times = [(line["time_s"] - row["start_s"], set(line["alerts"])) for line in lines("run", *camera, *options)]
        wanted, limit = EXPECTED[row["kind"]]
        results[row["kind"]].append(
            (
                any(0 <= time <= limit + 1e-6 and wanted & alerts for time, alerts in times),
                any(0 <= time <= limit + 1e-6 and alerts for time, alerts in times),
                any(time < 0 and alerts for time, alerts in times),
            )
        )
    print("| Manoeuvre | Runs | Its alert, in time | Any alert, in time | An alert before it |\n|---|--:|--:|--:|--:|")
    for kind, runs in results.items():
        shares = " | ".join(f"{sum(column) / len(runs):.2f}" for column in zip(*runs, strict=True))
        print(f"| {kind} | {len(runs)} | {shares} |")


if __name__ == "__main__":
    main()
