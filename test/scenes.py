"""Small labelled surveys of lines, whose truth is known."""

from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.inspection.threats.findings import find_threats
from uav_seg.lines.find import lines_in
from uav_seg.lines.store import PointStore
from uav_seg.sim.world.structures.wires import catenary


class Scene:
    """A labelled survey made part by part, whose true wires are known."""

    def __init__(self, seed=0):
        self.rng, self.parts, self.axes = np.random.default_rng(seed), [], []

    def add(self, xyz, label):
        self.parts.append((xyz, np.full(len(xyz), label, np.uint8)))
        return xyz

    def ground(self, low=(-20, -30), high=(220, 30), height=lambda x, y: 0 * x):
        xy = self.rng.uniform(low, high, (int(3 * np.prod(np.subtract(high, low))), 2))
        self.add(np.column_stack([xy, height(*xy.T)]), Label.GROUND)
        return self

    def wire(self, first, last, catenary_m=1000.0, per_metre=2.0, strands=((0, 0, 0),), seen=lambda share: share >= 0):
        knots = catenary(np.array(first, float), np.array(last, float), catenary_m)

        def at(shares):
            return np.column_stack([np.interp(shares, np.linspace(0, 1, len(knots)), axis) for axis in knots.T])

        self.axes.append(at(np.linspace(0, 1, 4000)))
        for strand in strands:
            shares = self.rng.random(int(per_metre * np.linalg.norm(knots[-1] - knots[0])))
            xyz = at(shares[seen(shares)]) + strand
            self.add(xyz + self.rng.normal(0, 0.03, xyz.shape), Label.WIRE)

    def tower(self, x, y, label=Label.TOWER, lean=0.0):
        """30 m tall, with an arm at 22 m. It leans toward +y, and one face returns most."""
        z, across = self.rng.uniform(0, 30, 1500), self.rng.uniform(-1, 1, 1500)
        normals = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])[self.rng.choice(4, 1500, p=[0.2, 0.2, 0.4, 0.2])]
        body = np.column_stack([(normals + across[:, None] * normals[:, ::-1]) * (2.5 - z[:, None] / 15), z])
        xyz = np.concatenate([body, self.rng.uniform((-0.3, -7, 22), (0.3, 7, 22.5), (200, 3))])
        self.add(xyz + np.outer(xyz[:, 2], (0, lean, 0)) + (x, y, 0), label)

    def poles(self, xs):
        for x in xs:
            self.add(np.linspace((x, 0, 1), (x, 0, 10), 12), Label.TOWER)
        return self

    def line(self, xs=(0, 200), y=0.0, label=Label.TOWER, lean=0.0, **wires):
        for x in xs:
            self.tower(x, y, label, lean)
        for first, last in pairwise(xs):
            for side in (-6, 0, 6):
                self.wire((first, y + side, 20), (last, y + side, 20), **wires)
        return self

    def tree(self, x, y, height, radius=2.5, label=Label.VEGETATION):
        ways = self.rng.normal(size=(400, 3))
        ways = np.vstack([ways / np.linalg.norm(ways, axis=1, keepdims=True), (0, 0, 1)])
        return self.add(ways * radius + (x, y, height - radius), label)

    @property
    def points(self):
        return tuple(np.concatenate(column) for column in zip(*self.parts, strict=True))

    def cloud(self):
        xyz, labels = self.points
        return Cloud(xyz, {"classification": LAS_CODES[labels]})

    def distance(self, xyz):
        """From the nearest of these points to the true wires, by brute force."""
        return min(cdist(xyz, axis).min() for axis in self.axes)

    def inspected(self, clearance_m=5.0):
        store = PointStore([self.points])
        lines = lines_in(store)
        return lines, find_threats(store, lines, clearance_m)
