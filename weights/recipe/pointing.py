"""Writes people 1 to 7 of Pointing'04 as a manifest, so that the Context Block meets real pictures too."""

import csv

from places import SOURCES, WORK


def main() -> None:
    rows = csv.DictReader((SOURCES / "pointing04/labels.csv").read_text().splitlines())
    with (WORK / "pointing.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["driver", "label", "front"])
        for row in (row for row in rows if int(row["person"]) <= 7):
            turn = max(abs(int(row["pan_deg"])), abs(int(row["tilt_deg"])))
            # Five in six of the poses that are clearly away are left out, to balance the labels.
            if turn <= 15 or (turn >= 45 and int(row["file"][9:11]) % 6 == 0):
                label = "ready" if turn <= 15 else "not_ready"
                writer.writerow([f"pointing-{row['person']}", label, f"sources/pointing04/{row['file']}"])


if __name__ == "__main__":
    main()
