"""Runs fleet.py on two Ray nodes on this machine, kills a worker in mid-run, and compares the rows with one machine's.

    python trial.py target/release/drivernet

The cluster listens only on the loopback address, and sends nothing anywhere. It needs Linux or macOS.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import pandas

HERE = Path(__file__).resolve().parent
VEHICLES = ["van 1", "van 2", "van 3"]
PATIENCE_S = 300


def make_footage(footage: Path) -> None:
    """Two trips for each vehicle, each of two copies of the demo's seven seconds; and one file that is no video."""
    for day, vehicle in enumerate(VEHICLES, 1):
        (footage / vehicle).mkdir(parents=True)
        for clock in ["081500", "081507", "170000", "170007"]:
            shutil.copy(HERE.parents[1] / "weights/demo/front.mp4", footage / vehicle / f"2026030{day}_{clock}_I.mp4")
    (footage / VEHICLES[0] / "20260301_120000_I.mp4").write_bytes(bytes(1000))


def keep_ray_local(home: Path) -> None:
    """Ray reads these as it is imported."""
    os.environ.update(HOME=str(home), RAY_TMPDIR=str(home))
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    # Even with its statistics off, it would tell its makers so, and ask each cloud's metadata service where it is.
    os.environ.update(RAY_USAGE_STATS_REPORT_URL="")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")


def kill_worker_of(results: Path) -> None:
    """Waits for a vehicle to finish one trip and begin its next, and then kills its worker and its program."""
    deadline = time.monotonic() + PATIENCE_S
    while sorted(record.stat().st_size > 0 for record in results.glob("*/trip.json")) != [False, True]:
        assert time.monotonic() < deadline, f"{results} never had one trip finished and one begun"
        time.sleep(0.01)
    processes = subprocess.check_output(["ps", "-A", "-ww", "-o", "ppid=,pid=,args="], text=True).splitlines()
    [ids] = [line.split()[:2] for line in processes if f" -o {results} " in line]
    for process in ids:
        os.kill(int(process), signal.SIGKILL)


def run_on_two_nodes(program: str, footage: Path, results: Path) -> None:
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20}
        cluster.add_node(include_dashboard=False, **node)
        cluster.add_node(**node)
        command = [sys.executable, str(HERE / "fleet.py"), str(footage), str(results), "--program", program]
        with subprocess.Popen([*command, "--address", cluster.address, "--threads", "1"]) as driver:
            try:
                kill_worker_of(results / "vehicles" / VEHICLES[1])
                assert driver.wait(PATIENCE_S) == 1, "the bad file was not reported"
            finally:
                driver.kill()
    finally:
        cluster.shutdown()


def compare(results: Path, alone: Path) -> None:
    keys = ["trip", "time_s"]
    gathered = pandas.read_parquet(results / "decisions").sort_values(keys, ignore_index=True)
    expected = pandas.concat(map(pandas.read_parquet, alone.glob("*/decisions.parquet")))
    assert sorted(set(gathered.pop("vehicle"))) == VEHICLES and len(expected) == 6 * 140
    pandas.testing.assert_frame_equal(gathered, expected.sort_values(keys, ignore_index=True), check_exact=True)

    events = [sorted(path.read_text() for path in folder.rglob("events.jsonl")) for folder in (results, alone)]
    assert events[0] == events[1]
    query = """SELECT count(*), count(d.trip), count(DISTINCT d.vehicle)
               FROM read_json($events) e LEFT JOIN read_parquet($decisions, hive_partitioning = true) d
               ON d.trip = e.trip AND d.time_s = e.start_s AND d.time = e.time::TIMESTAMP AND d.file = e.file"""
    files = {"events": f"{results}/vehicles/*/*/events.jsonl", "decisions": f"{results}/decisions/*/*.parquet"}
    count, joined, vehicles = duckdb.execute(query, files).fetchall()[0]
    assert count == joined > 0 and vehicles == len(VEHICLES)
    assert (results / "index.html").read_text().count("<tr><td>") == 6
    print(f"The same {len(gathered)} decisions and {count} events as on one machine.")


def main() -> None:
    program = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        footage, results, alone = (Path(scratch, name).resolve() for name in ["footage", "results", "alone"])
        keep_ray_local(Path(scratch))
        make_footage(footage)
        run_on_two_nodes(program, footage, results)
        subprocess.run([program, "trip", str(footage), "-o", str(alone)], capture_output=True, check=False)
        compare(results, alone)


if __name__ == "__main__":
    main()
