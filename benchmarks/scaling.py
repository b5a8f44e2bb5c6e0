"""CPU time and peak memory of every command, on small, usual and ten-times inputs, and on odd shapes.

    python benchmarks/scaling.py [SURVEY.laz --take-off X Y] [--only plan route]

The clouds are cut and copied from a labelled survey of a power line, by default nl_line_c in UAV_SEG_DATA; the bags are
simulated. Each figure is a whole process, start-up included. A command is a thin layer on its Python call, so it stands
for both; only `segment` has a second call, which works in memory. It takes about three minutes of CPU.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

USUAL_SHARE = 0.4  # of the survey's length
BAGS = {  # world, sensor, scans
    "small": ("city", "vlp16", 2),
    "usual": ("city", "vlp16", 15),
    "ten times": ("city", "vlp16", 150),
    "sparse": ("corridor", "vlp16", 15),
    "dense": ("forest", "os1", 15),
}


def write_clouds(folder, survey, take_off):
    """Gives each cloud's count of points, and the two ends of a flight across the line."""
    import laspy

    las, rng = laspy.read(survey), np.random.default_rng(0)
    wires = las.xyz[las.classification == 14]
    axes = np.linalg.eigh(np.cov(wires[:, :2].T))[1].T  # across the line, and along it
    across, along = axes @ (las.xyz[:, :2] - take_off).T
    line = np.median((wires[:, :2] - take_off) @ axes[0])
    usual, small = (np.flatnonzero(abs(along) < np.ptp(along) * USUAL_SHARE / parts) for parts in (2, 20))
    copies = np.arange(10)[:, None]
    beside, onward = copies * axes[0] * np.ptp(across[usual]), copies * axes[1] * np.ptp(along[usual])
    shapes = {  # rows, and where each copy of them goes
        "small": (small, beside[:1]),
        "usual": (usual, beside[:1]),
        "ten times": (usual, beside),
        "sparse": (np.sort(rng.choice(usual, len(usual) // 10, replace=False)), beside),
        "dense": (small, rng.normal(0, 0.1, (30, 2))),
        "long": (usual[abs(across[usual] - line / 2) < abs(line) / 2 + 30][::3], onward),
    }
    for name, (rows, shifts) in shapes.items():
        with laspy.open(folder / f"{name}.laz", "w", header=las.header) as writer:
            for shift in np.round(shifts / las.header.scales[:2]).astype(np.int32):
                points = las.points[rows]
                points["X"], points["Y"] = points["X"] + shift[0], points["Y"] + shift[1]
                writer.write_points(points)
    height = np.percentile(las.z[small], 5) + 10
    ends = [[*(take_off + axes[0] * (line + side)), height] for side in (-25, 25)]
    return {name: len(rows) * len(shifts) for name, (rows, shifts) in shapes.items()}, ends


def write_bags(folder):
    from uav_seg.sim.flight import Flight, Setup
    from uav_seg.sim.records.bag import recording

    for name, (world, sensor, scans) in BAGS.items():
        flight = Flight(Setup(world, sensor, model="none", conditions="mild"), 0)
        with recording(folder / f"{name}.mcap", flight) as add:
            for _ in range(scans):
                add(flight.step())


def measure(*arguments):
    """A table cell: seconds of CPU, peak megabytes, and the exit status unless it is 0."""
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        if code := os.waitstatus_to_exitcode(status):
            print(Path(arguments[3]).name, *errors.read().decode().splitlines()[-1:], file=sys.stderr)
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB" + f" (exit {code})" * bool(code)


def jobs(take_off, ends):
    """For each row, what to give Python for a cloud, a bag and a fresh output path."""
    run, in_memory = ("-m", "uav_seg"), "import sys, uav_seg; uav_seg.segment(sys.argv[2])"
    flight = "--start", *ends[0], "--goal", *ends[1]
    return {
        "info": lambda cloud, bag, out: (*run, "info", cloud),
        "segment": lambda cloud, bag, out: (*run, "segment", cloud, f"{out}.laz"),
        "segment()": lambda cloud, bag, out: ("-c", in_memory, "segment", cloud),
        "plan": lambda cloud, bag, out: (*run, "plan", cloud, *flight, "--out", f"{out}.csv"),
        "inspect": lambda cloud, bag, out: (*run, "inspect", cloud, "--out", out),
        "route": lambda cloud, bag, out: (*run, "route", cloud, "--take-off", *take_off, "--out", out),
        "evaluate": lambda cloud, bag, out: (*run, "evaluate", cloud),
        "replay": lambda cloud, bag, out: bag.exists() and (*run, "replay", bag, "--out", out),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("survey", nargs="?", default=Path(os.environ.get("UAV_SEG_DATA", ""), "test/nl_line_c.laz"))
    parser.add_argument("--take-off", nargs=2, type=float, default=(230069, 562708))
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        with ProcessPoolExecutor(1) as apart:  # or the peak memory of this process would count in every child's
            counts, ends = apart.submit(write_clouds, folder, options.survey, np.array(options.take_off)).result()
            if "replay" in (options.only or ["replay"]):
                apart.submit(write_bags, folder).result()
        print(f"--help: {measure('-m', 'uav_seg', '--help')}\n")
        print("| |", " | ".join(f"{name}: {count:,} points" for name, count in counts.items()), "|")
        for row, job in jobs(options.take_off, ends).items():
            if row in (options.only or [row]):
                measure(*job(folder / "small.laz", folder / "small.mcap", folder / f"first-{row}"))  # compiles kernels
                lines = (job(folder / f"{name}.laz", folder / f"{name}.mcap", folder / (row + name)) for name in counts)
                print(f"| {row} |", " | ".join(measure(*line) if line else "" for line in lines), "|", flush=True)
        print("\nBags:", "; ".join(f"{name}, {n} {sensor} scans, {world}" for name, (world, sensor, n) in BAGS.items()))


if __name__ == "__main__":
    main()
