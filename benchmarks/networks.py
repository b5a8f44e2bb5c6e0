"""Times the papers' networks against plain eager PyTorch, and the searches against cKDTree and fpsample.

    python benchmarks/networks.py [--device cuda] [--threads 2] [--voxels 8192] [--only empower pham searches]

Both sides have the same weights, input and threads. The input is a simulated survey of a corridor. With one thread,
times are CPU time, which other work on the machine disturbs less. gpu.py times whole frames on a GPU.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import plain_networks as plain
import torch
from scipy.spatial import cKDTree

from uav_seg.models.devices import choose_device, fast_precision
from uav_seg.models.network import network_type, to_device
from uav_seg.models.weights_file import load_weights
from uav_seg.ops.neighbours.search import index_points
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.runtime.allocator import reuse_freed_memory
from uav_seg.sim.survey import survey
from uav_seg.sim.worlds import make_world

FRAME_POINTS = 131_072
LEAST_TIMED_S = 0.5


@dataclass(frozen=True)
class Row:
    name: str
    peer: Callable[[], object]
    ours: Callable[[], object]
    target: float | None  # times as fast
    items: int  # voxels or points in one call


@cache
def surveyed_corridor():
    """A little over FRAME_POINTS, at 10 points/m²."""
    world = make_world("corridor", 0)
    middle = (world.start + world.goal)[:2] / 2
    return survey(world, 10, 0, [middle - 65, middle + 65])[0]


def nearest_to_middle(xyz, count):
    return np.sort(np.abs(xyz[:, :2] - np.median(xyz[:, :2], axis=0)).max(axis=1).argsort()[:count])


def point_network_rows(name, target, xyz, options):
    kind = network_type(name)
    for size, network in (("published", kind(kind.settings_type())), ("shipped", load_weights(name))):
        voxels = voxelise(xyz, network.settings.voxel_m)[0]
        inputs = network.describe([voxels[nearest_to_middle(voxels.cells, options.voxels)]])[0]
        yield from _rows_of(f"{name}, {size}", target, network.to(options.device), inputs, options)


def _rows_of(name, target, network, inputs, options):
    inputs = to_device(inputs, options.device)
    found, voxels = network.search(inputs), len(inputs.xyz)
    labels = torch.randint(len(network.scheme), (voxels,), device=options.device)
    optimiser = torch.optim.SGD(network.parameters(), lr=1e-4, momentum=0.9, nesterov=True)

    def peer(searching):
        return plain.classify(network, inputs, plain.search(network, inputs) if searching else found)

    def ours(searching):
        with fast_precision(options.device):
            return network(inputs) if searching else network.classify(inputs, found)

    def step(forward):
        torch.nn.functional.cross_entropy(forward().float(), labels).backward()
        optimiser.step()
        optimiser.zero_grad()

    for searching, part in ((True, ""), (False, ", layers alone")):
        network.eval()
        forwards = partial(peer, searching), partial(ours, searching)
        labelling = in_turn(forwards[0], options.threads), side_by_side(forwards[1], options.threads)
        yield Row(f"{name}: inference{part}", *labelling, target if searching else None, voxels * options.threads)
        network.train()
        steps = (partial(step, forward) for forward in forwards)
        yield Row(f"{name}: training step{part}", *steps, 2 if searching else None, voxels)


def in_turn(forward, tiles):
    """Plain PyTorch spreads each operation over the threads."""
    return torch.inference_mode()(lambda: [forward() for _ in range(tiles)])


def side_by_side(forward, tiles):
    """The segmenter gives each thread a tile."""
    pool = ThreadPoolExecutor(tiles, initializer=torch.set_num_threads, initargs=(1,))
    return lambda: list(pool.map(torch.inference_mode()(lambda _: forward()), range(tiles)))


def search_rows(xyz, options):
    import fpsample

    xyz = (xyz - xyz.mean(axis=0)).astype(np.float32)[nearest_to_middle(xyz, FRAME_POINTS)]
    points, half = torch.from_numpy(xyz).to(options.device), len(xyz) // 2

    def neighbours():
        index = index_points(points)
        return index.nearest(index, 20)

    def tree_neighbours():
        return cKDTree(xyz, balanced_tree=False).query(xyz, 20, workers=options.threads)

    yield Row("20 nearest neighbours, against cKDTree", tree_neighbours, neighbours, 1, len(xyz))
    sampled = partial(fpsample.bucket_fps_kdline_sampling, xyz, half, h=9, start_idx=0)
    yield Row("farthest half, against fpsample", sampled, lambda: index_points(points).farthest(half), 1, len(xyz))


SUITES = {
    "empower": partial(point_network_rows, "empower", 5),
    "pham": partial(point_network_rows, "pham", 10),
    "searches": search_rows,
}


def seconds(work, options):
    """The least of at least two runs, so that the first may warm up."""
    clock = time.process_time if options.threads == 1 and options.device.type == "cpu" else time.perf_counter
    times = []
    while len(times) < 2 or sum(times[1:]) < LEAST_TIMED_S:
        torch.set_num_threads(options.threads)
        start = clock()
        work()
        if options.device.type == "cuda":
            torch.cuda.synchronize()
        times.append(clock() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", type=choose_device, default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--voxels", type=int, default=8192, choices=[2**n for n in range(8, 15)], help="in a tile")
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    options = parser.parse_args()
    torch.manual_seed(0)
    reuse_freed_memory()
    xyz = surveyed_corridor()
    print(f"{'':<52}{'peer, /s':>12}{'ours, /s':>12}{'times':>8}{'target':>8}")
    for row in (row for name in options.only for row in SUITES[name](xyz, options)):
        peer, ours = (row.items / seconds(work, options) for work in (row.peer, row.ours))
        print(f"{row.name:<52}{peer:>12,.0f}{ours:>12,.0f}{ours / peer:>8.1f}{row.target or '':>8}", flush=True)


if __name__ == "__main__":
    main()
