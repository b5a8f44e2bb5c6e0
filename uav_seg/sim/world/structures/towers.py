"""Supports of every family, in their own frame: x along the line, y across it, z up from the foot."""

from dataclasses import dataclass

import numpy as np

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.shapes import BOX, CONE, Shapes, capsules, join, solids, vectors
from uav_seg.sim.world.structures.design import Design
from uav_seg.sim.world.structures.lattice import Steelwork, level, upright
from uav_seg.sim.world.terrain import Ground, on_ground

V_SPREAD = 0.68  # the sine of the angle between a V string's leg and the vertical
_SIDES = (-1.0, 1.0)
# For each crossarm of a pole, from the lowest: where its pins stand, as shares of its reach.
_POLE_HEADS: list[list[tuple[float, ...]]] = [
    [(-1, 0, 1)],
    [(-1, -0.4, 0.4, 1)],
    [(-1, 1), (0,)],
    [(-1, 0.4, 1)] * 2,
    [(0.3,)] * 3,
]


@dataclass(frozen=True)
class Support:
    shapes: Shapes
    phases: np.ndarray  # (P, 3): where each phase's insulators are fixed; x is half the steel's thickness there
    shields: np.ndarray  # (S, 3): where the shield wires are clamped
    body_half_m: float  # half the width below the lowest arm


def support(design: Design, arm_height_m: float, ground: Ground) -> Support:
    """`ground` is in the support's own frame: on a slope, each leg is as long as it needs to be."""
    builder = _Builder(design, arm_height_m, ground)
    getattr(builder, design.family)()
    shapes = join([builder.steel.shapes(), *builder.parts])
    return Support(shapes, np.array(builder.phases), np.reshape(builder.shields, (-1, 3)), builder.half)


class _Builder:
    """One method for each family. Sizes follow from the air gap that the voltage needs."""

    def __init__(self, design: Design, arm_height_m: float, ground: Ground) -> None:
        self.design, self.z, self.ground = design, arm_height_m, ground
        self.rng = np.random.default_rng(design.style)
        self.steel = Steelwork(self.rng, design.brace_radius_m)
        self.parts: list[Shapes] = []
        self.phases: list[tuple[float, float, float]] = []
        self.shields: list[tuple[float, float, float]] = []
        self.gap = (design.string_m + 0.7) * self.vary(1.0)
        self.half = (0.4 + 0.22 * design.string_m) * self.vary(1.0, 0.25)
        self.depth = (0.6 + 0.35 * design.string_m) * self.vary(1.0, 0.3)  # of an arm at its root
        self.overhang = V_SPREAD * design.string_m * design.v_strings
        self.tip_half = self.half * (self.vary(0.6) if self.rng.random() < 0.3 else 0.12)  # square or pointed arms

    def vary(self, value: float, share: float = 0.15) -> float:
        return value * self.rng.uniform(1 - share, 1 + share)

    def body(self, top: float) -> None:
        base = self.half + top * self.rng.uniform(0.05, 0.115)
        flat = self.vary(0.85) if self.rng.random() < 0.3 else 1.0
        feet = level(0, 0, base * flat, base)
        waist = level(0, top, self.half, self.half)
        soil = on_ground(self.ground, feet[:, :2])
        knees = feet + (waist - feet) * np.clip((soil[:, 2].max() + 0.9 * base) / top, 0.1, 0.6)
        for middles in ((knees + np.roll(knees, shift, axis=0)) / 2 for shift in (1, -1)):
            self.steel.bars(soil, middles, 1.2)
            self.steel.bars((soil + middles) / 2, (soil + knees) / 2, 0.7)
            self.steel.bars((soil + middles) / 2, knees, 0.7)
        self.steel.bars(soil, knees, 2.4)
        self.steel.diaphragm(knees[None])
        self.steel.truss(knees, waist, 2.2)
        self.parts.append(solids(BOX, soil, (0.4, 0.4, 0.35), Fine.LATTICE))

    def arm(self, root: float, tip: float, z: float, depth: float, rise: float = 0.0) -> None:
        self.steel.truss(upright(root, z, self.half, depth), upright(tip, z + rise, self.tip_half, 0.15), 1.4)

    def phase_arm(self, side: float, root: float, y: float, z: float) -> None:
        self.arm(side * root, side * (y + self.overhang), z, self.depth)
        self.phases.append((self.tip_half, side * y, z))

    def peak(self, y: float, z: float, half_y: float, height: float, lean: float = 0.0) -> None:
        self.steel.truss(level(y, z, self.half * 0.8, half_y), level(y + lean, z + height, 0.08, 0.08), 1.3)
        self.shields.append((0.0, y + lean, z + height))

    def mast(self, top: float) -> None:
        self.body(self.z)
        self.steel.truss(level(0, self.z, self.half, self.half), level(0, top, self.half * 0.8, self.half * 0.8), 1.8)

    def shield_arms(self, top: float, reach: float, rise: float) -> None:
        for side in _SIDES:
            self.arm(side * self.half * 0.8, side * reach, top - self.depth * 0.8, self.depth * 0.8, rise)
            self.shields.append((0.0, side * reach, top - self.depth * 0.8 + rise))

    def beam(self, half_length: float, z: float) -> None:
        depth = self.depth * 0.75
        self.steel.truss(
            upright(-half_length, z, self.half * 0.7, depth), upright(half_length, z, self.half * 0.7, depth)
        )
        self.phases.append((self.half * 0.7, 0.0, z))

    def flat_head(self, prop: float) -> None:
        """Three phases in a row, on a beam that is held up `prop` from its middle."""
        self.beam(prop + 0.4, self.z)
        outer, height, lean = prop + self.vary(1.1) * self.gap, self.vary(self.gap, 0.3), self.rng.uniform(0, 0.6)
        for side in _SIDES:
            self.phase_arm(side, prop + 0.4, outer, self.z)
            self.peak(side * prop, self.z + self.depth * 0.75, self.half * 0.6, height, side * lean * height)

    def window(self, waist: float, elbow: tuple[float, float], top: tuple[float, float]) -> None:
        """The two bent limbs round the middle phase; each point is y, z."""
        self.body(waist)
        slim = self.vary(0.25) * self.half
        for side in _SIDES:
            joint = level(side * elbow[0], elbow[1], self.half * 0.85, slim)
            self.steel.truss(level(side * self.half / 2, waist, self.half, self.half / 2), joint, 1.8)
            self.steel.truss(joint, level(side * top[0], top[1], self.half * 0.7, self.half * 0.55), 1.6)

    def cup(self) -> None:
        prop, drop = self.vary(1.35) * self.gap, min(self.vary(2.7) * self.gap, 0.5 * self.z)
        self.window(self.z - drop, (self.vary(0.88, 0.1) * prop, self.z - self.vary(0.48) * drop), (prop, self.z))
        self.flat_head(prop)

    def cat_head(self) -> None:
        cheek, top = self.vary(1.15) * self.gap, self.z + self.vary(1.35) * self.gap
        brow, ear = self.vary(0.72) * cheek, self.vary(0.55, 0.3) * self.gap
        self.window(self.z - min(self.vary(1.45) * self.gap, 0.4 * self.z), (cheek, self.z), (brow, top))
        self.beam(brow + self.half * 0.5, top)
        outer = cheek + self.vary(0.75) * self.gap
        for side in _SIDES:
            self.phase_arm(side, cheek, outer, self.z)
            self.peak(side * brow, top + self.depth * 0.75, self.half * 0.55, ear, side * 0.6 * ear)

    def delta(self) -> None:
        tier, reach = self.vary(1.5) * self.gap, self.half + self.vary(1.1) * self.gap
        self.mast(self.z + tier + self.depth)
        self.phase_arm(-1, self.half, reach, self.z + tier / 2 * self.rng.integers(2))
        self.phase_arm(1, self.half, reach * 1.1, self.z)
        self.phase_arm(1, self.half * 0.8, reach * 0.9, self.z + tier)
        self.peak(0, self.z + tier + self.depth, self.half * 0.8, self.vary(self.gap))

    def dry(self) -> None:
        """Shaped like the character 干: two phases on the long arm, one on the body, shield wires on the top arm."""
        top, reach = self.z + self.vary(2.6, 0.25) * self.gap, self.half + self.vary(1.5) * self.gap
        self.mast(top)
        for side in _SIDES:
            self.phase_arm(side, self.half, reach, self.z)
        self.phases.append((self.half, self.half, self.z + self.vary(0.55) * (top - self.z)))
        self.shield_arms(top, self.vary(0.8, 0.25) * reach, self.depth * 0.7)

    def tiered(self, reaches: list[list[float]]) -> None:
        """`reaches`: for each tier from the lowest, how far out its phases hang, in air gaps."""
        tier = self.vary(1.25) * self.gap + self.depth * 0.8
        top = self.z + tier * (len(reaches) - 1) + self.depth
        crown = self.rng.choice(["peak", "arms", "horns"], p=[0.25, 0.45, 0.3])
        top += self.vary(0.8, 0.4) * self.gap * (crown == "arms")
        self.mast(top)
        for number, row in enumerate(reaches):
            z = self.z + number * tier
            for side in _SIDES:
                self.phase_arm(side, self.half * 0.85, self.half + row[-1] * self.gap, z)
                self.phases += [(self.half / 2, side * (self.half + inner * self.gap), z) for inner in row[:-1]]
        if crown == "peak":
            self.peak(0, top, self.half * 0.8, self.vary(1.4, 0.3) * self.gap)
        else:
            rise = self.depth * 0.7 + self.vary(0.7) * self.gap * (crown == "horns")
            self.shield_arms(top, self.half + self.vary(0.9, 0.4) * self.gap, rise)

    def multi_circuit(self) -> None:
        outlines = [(1.15, 1.5, 1.0), (1.5, 1.25, 1.0), (1.0, 1.2, 1.4), (1.1, 1.1, 1.1)]  # barrel, fir, umbrella, even
        tiers = [[self.vary(reach, 0.08)] for reach in outlines[self.rng.choice(4, p=[0.5, 0.25, 0.1, 0.15])]]
        circuits = self.rng.random()
        if circuits < 0.15 and self.design.string_m < 2.9:
            tiers += tiers
        elif circuits > 0.88:
            tiers = [[reach, reach + 1.5] for (reach,) in tiers]
        self.tiered(tiers)

    def donau(self) -> None:
        self.tiered([[1.1, 2.6], [1.8]] if self.rng.random() < 0.75 else [[1.0, 2.3, 3.6]])

    def portal(self) -> None:
        prop = self.vary(1.25) * self.gap
        for side in _SIDES:
            foot = on_ground(self.ground, level(side * prop, 0, self.half * 1.6, self.half)[:, :2])
            self.steel.truss(foot, level(side * prop, self.z, self.half * 0.7, self.half * 0.5), 2.0)
        self.flat_head(prop)
        self.half = prop

    def guyed(self) -> None:
        prop = self.vary(1.5) * self.gap
        stance = 0.3 if self.rng.random() < 0.65 else prop * 1.5  # a V on one footing, or a splayed portal
        for side in _SIDES:
            foot = on_ground(self.ground, level(side * stance, 0, 0.3, 0.3)[:, :2])
            self.steel.truss(foot, level(side * prop, self.z, self.half * 0.55, self.half * 0.5), 1.7)
            self.guys((0, side * prop, self.z), np.array([(-0.55, side * 0.5), (0.55, side * 0.5)]) * self.z, 0.011)
        self.flat_head(prop)
        self.half = prop * 0.8

    def guys(self, top: tuple[float, float, float], anchors: np.ndarray, radius: float) -> None:
        self.parts.append(capsules(top, on_ground(self.ground, anchors), radius, Fine.GUY_WIRE))

    def shaft(self, y: float, top: float, base_radius: float, top_radius: float, fine: Fine) -> None:
        foot = on_ground(self.ground, (0.0, y)) - (0, 0, 0.5)
        self.parts.append(solids(CONE, foot, (base_radius, top_radius, top - foot[2]), fine))

    def monopole(self) -> None:
        tier, reach, rise = self.vary(1.4) * self.gap, self.vary(1.05) * self.gap, self.rng.uniform(0, 0.25)
        top = self.z + 2 * tier + self.vary(self.gap)
        self.half = self.vary(0.25) + 0.008 * top
        self.shaft(0, top, self.half * 1.4, 0.2, Fine.MONOPOLE)
        places = [(side, n) for n in range(3) for side in _SIDES]
        for side, n in places if self.rng.random() < 0.6 else [(1, 0), (-1, 0.7), (1, 1.6)]:
            tip = (0.1, side * reach * (1.2 if n == 1 else 1.0), self.z + n * tier)
            self.parts.append(capsules((0, 0, tip[2] - rise * reach), (0, *tip[1:]), 0.11, Fine.MONOPOLE))
            self.phases.append(tip)
        self.shields += [(0.0, side * 0.5 * reach, top) for side in _SIDES]
        self.parts.append(capsules(self.shields[0], self.shields[1], 0.07, Fine.MONOPOLE))

    def h_frame(self) -> None:
        self.half = self.vary(1.05) * self.gap
        for side in _SIDES:
            self.shaft(side * self.half, self.z + 1.8, 0.2, 0.12, Fine.POLE)
            brace = (0, side * self.half, self.z - 2), (0, -side * self.half, self.z - 2 - 2 * self.half)
            self.parts.append(capsules(*brace, 0.06, Fine.POLE))
            self.shields.append((0.0, side * self.half, self.z + 1.8))
        self.parts.append(solids(BOX, (0, 0, self.z + 0.12), (0.12, 2.1 * self.half, 0.12), Fine.POLE))
        self.phases += [(0.12, 2 * n * self.half, self.z) for n in (-1, 0, 1)]

    def pole(self) -> None:
        self.half, reach = self.vary(0.14), self.vary(0.95, 0.35)
        rows = _POLE_HEADS[self.rng.integers(len(_POLE_HEADS))]
        self.shaft(0, self.z + 0.8 * (len(rows) - 1) + 0.1, self.half * 1.2, self.half * 0.7, Fine.POLE)
        for number, row in enumerate(rows):
            z = self.z + 0.8 * number
            self.parts.append(solids(BOX, (0, 0, z), (0.05, reach * max(row) + 0.1, 0.055), Fine.POLE))
            self.phases += [(0.05, reach * y, z) for y in row]
        self.parts.append(capsules((0, 0, self.z - 0.7), vectors(0, [-0.3, 0.3], self.z), 0.02, Fine.POLE))
