"""Times global-local fusion beside the same network in plain eager PyTorch, and then on a whole simulated scene.

    python benchmarks/fusion_speed.py [--device cuda] [--points 100000] [--scene-points N]

Both sides get the same weights, the same prepared voxels, the same losses and the same optimiser.
"""

import argparse
import time

import numpy as np
import plain_fusion as plain
import torch

from uav_seg.models.devices import choose_device, fast_precision
from uav_seg.models.network import to_device
from uav_seg.models.weights_file import load_weights
from uav_seg.ops.voxels.grid import voxelise
from uav_seg.runtime.allocator import reuse_freed_memory
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.sim.survey import DRONE, survey
from uav_seg.sim.worlds import make_world
from uav_seg.training.config import TrainConfig
from uav_seg.training.data.scenes import Points
from uav_seg.training.fusion_recipe import FusionRecipe, fusion_loss, total_loss
from uav_seg.training.optimiser import make_optimisers

POINTS_PER_M2 = 94.0  # the median of the paper's scenes


def corridor(points, seed=0):
    """About that many points of a power-line corridor, at the paper's density or, if it is too small, above it."""
    world = make_world("corridor", seed)
    middle, whole = world.bounds[:, :2].mean(axis=0), np.ptp(world.bounds[:, :2], axis=0)
    size = whole * min(1.0, np.sqrt(points / POINTS_PER_M2 / whole.prod()))
    xyz, _, fine = survey(world, points / size.prod(), seed, [middle - size / 2, middle + size / 2], DRONE)
    return Points.of(xyz, fine)


def compare(name, count, sides, clock, repeats):
    """The sides take turns, after one round to warm up; each has its best time."""
    best = dict.fromkeys(sides, np.inf)
    for turn in range(repeats + 1):
        for side, run in sides.items():
            start = clock()
            run()
            best[side] = min(best[side], clock() - start) if turn else np.inf
    ours = best.pop("ours")
    peers = "".join(f"; {side} {count / seconds:,.0f} ({seconds / ours:.1f} times)" for side, seconds in best.items())
    print(f"{name}, {count:,} voxels: {count / ours:,.0f} voxels/s{peers}")


@torch.inference_mode()
def time_inference(network, points, clock, repeats):
    settings, device = network.settings, network.device
    branches = {network.local: settings.voxel_m, network.scene: settings.voxel_m * settings.scene_stride}
    voxels = {branch: voxelise(points.xyz, size_m)[0] for branch, size_m in branches.items()}
    inputs = {branch: to_device(branch.describe([each])[0], device) for branch, each in voxels.items()}

    def classes(run):
        return torch.cat([run(branch, inputs[branch])[: len(voxels[branch])].argmax(1) for branch in branches])

    def in_fast_precision(run):
        with fast_precision(device):
            return classes(run)

    sides = {
        "ours": lambda: in_fast_precision(torch.nn.Module.__call__),
        "plain": lambda: classes(plain.branch),
    }
    if device.type == "cpu":  # a GPU labels in float32
        sides["plain under autocast"] = lambda: in_fast_precision(plain.branch)
    compare("inference", sum(map(len, voxels.values())), sides, clock, repeats)
    same = (sides["ours"]() == sides["plain"]()).float().mean().item()
    print(f"the same class as plain: {same:.2%} of voxels")


def time_training(network, points, clock, repeats):
    crops = (corridor(points / 5, seed) for seed in range(100))
    config = TrainConfig(voxels_per_step=max(1000, points * 2 // 25))
    batch = FusionRecipe(network.train(), config).gather(crops, np.random.default_rng(0))
    optimisers = make_optimisers(network, "muon")

    def plain_loss(network, batch):
        features = plain.backbone(network.scene.backbone, batch.scenes)
        local_logits = plain.branch(network.local, batch.spheres)
        return total_loss(network, batch, local_logits, network.scene.head(features), network.projection(features))

    def step(loss):
        loss(network, batch).backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()

    sides = {"ours": lambda: step(fusion_loss), "plain": lambda: step(plain_loss)}
    compare("training step", len(batch.scene_targets) + len(batch.sphere_targets), sides, clock, repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="fusion", metavar="NAME|FILE")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--points", type=int, default=100_000, help="for inference; a training crop has a fifth")
    parser.add_argument("--scene-points", type=int, help="by default ten times --points; gpu.py has the paper's 4.7 M")
    options = parser.parse_args()
    device = choose_device(options.device)

    def clock():
        if device.type == "cpu":
            return time.process_time()
        torch.cuda.synchronize(device)
        return time.perf_counter()

    # The segmenter gives each core tiles of its own, so the speed of one core is what counts.
    torch.set_num_threads(1)
    reuse_freed_memory()
    time_inference(load_weights(options.model, device), corridor(options.points), clock, options.repeats)
    time_training(load_weights(options.model, device), options.points, clock, options.repeats)

    segmenter = load_segmenter(options.model, options.device)
    xyz = corridor(options.scene_points or 10 * options.points).xyz
    segmenter.warm_up()
    wall, cpu = time.perf_counter(), time.process_time()
    segmenter.segment(xyz)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"scene of {len(xyz):,} points, from host array to verified labels: {wall:.1f} s ({cpu:.1f} CPU seconds)")


if __name__ == "__main__":
    main()
