"""Runs `drivernet trip` on a Ray cluster, one task for each vehicle's folder.

    python fleet.py /mnt/footage /mnt/results -- --sensitivity high

The footage, the results and the program must be at the same paths on every node. docs/trips.md has the rest.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

import ray

# For a node that is lost, or a run that fails. Trips that were finished are not done again.
RETRIES = 3


def score_vehicle(program: str, footage: Path, results: Path, options: list[str]) -> tuple[list[Path], str]:
    """Returns the folders of its trips, and what the program said if some of the files were bad."""
    command = [program, "trip", str(footage), "-o", str(results), "--format", "jsonl", *options]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    trips = [Path(json.loads(line)["folder"]) for line in ran.stdout.split("\n") if line]
    # A bad file stays bad, but a run that was stopped or could not write is worth another try.
    if ran.returncode and (not trips or "its trip was not finished" in (results / "left-out.jsonl").read_text()):
        raise RuntimeError(f"drivernet ended with {ran.returncode}: {ran.stderr.strip()}")
    return trips, ran.stderr.strip() if ran.returncode else ""


def add_to_data_set(results: Path, vehicle: str, trips: list[Path]) -> None:
    """Copies each trip's decisions into decisions/vehicle=NAME/, which readers take as a column."""
    partition = results / "decisions" / f"vehicle={quote(vehicle, safe='')}"
    partition.mkdir(parents=True, exist_ok=True)
    for trip in trips:
        # Readers pass over names that begin with a dot.
        with tempfile.TemporaryDirectory(dir=partition, prefix=".") as drafts:
            Path(shutil.copy(trip / "decisions.parquet", Path(drafts, "draft"))).replace(
                partition / f"{trip.name}.parquet"
            )


def run(program: str, footage: Path, results: Path, threads: int, options: list[str]) -> int:
    """Returns how many vehicles had a fault."""
    results.mkdir(parents=True, exist_ok=True)
    task = ray.remote(num_cpus=threads, max_retries=RETRIES, retry_exceptions=True)(score_vehicle)
    folders = [path for path in sorted(footage.iterdir()) if path.is_dir() and not path.name.startswith(".")]
    options = ["--threads", str(threads), *options]
    vehicles = {
        task.remote(program, folder, results / "vehicles" / folder.name, options): folder.name
        for folder in folders
        if folder != results
    }
    waiting, faults = list(vehicles), 0
    while waiting:
        [done], waiting = ray.wait(waiting)
        try:
            trips, complaint = ray.get(done)
        except ray.exceptions.RayError as error:
            trips, complaint = [], str(error)
        add_to_data_set(results, vehicles[done], trips)
        faults += bool(complaint)
        print(
            f"{vehicles[done]}: {len(trips)} trips; {len(waiting)} vehicles to go\n{complaint}".strip(), file=sys.stderr
        )
    return faults + subprocess.run([program, "trip", "--gather", "-o", str(results)], check=False).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path, help="a folder that holds one folder for each vehicle")
    parser.add_argument("results", type=Path)
    parser.add_argument("options", nargs="*", help="for `drivernet trip`, after --")
    parser.add_argument("--program", default="drivernet")
    parser.add_argument("--address", default="auto", help="of the cluster's head (default: the one on this machine)")
    parser.add_argument("--threads", type=int, default=2, help="for each vehicle (default: 2)")
    args = parser.parse_intermixed_args()
    program = shutil.which(args.program)
    if not program or not args.footage.is_dir():
        parser.error(f"{args.footage} is not a folder" if program else f"{args.program} is not a program")
    ray.init(address=args.address)
    faults = run(
        str(Path(program).resolve()), args.footage.resolve(), args.results.resolve(), args.threads, args.options
    )
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
