"""A whole line: supports along a route on any ground, and everything strung between them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.shapes import CONE, Shapes, capsules, join, place, polylines, solids
from uav_seg.sim.world.structures.design import Design, random_design
from uav_seg.sim.world.structures.towers import Support, support
from uav_seg.sim.world.structures.wires import UP, catenary, conductors, jumpers, strings, suspend
from uav_seg.sim.world.terrain import Ground, heading, on_ground

TALLEST_M = 80.0
_SHARPEST_SUSPENSION_RAD = np.radians(4.0)  # a sharper bend needs a strain support


@dataclass(frozen=True)
class Line:
    shapes: Shapes
    design: Design
    feet: np.ndarray  # (K, 3) of the supports
    spans: tuple[np.ndarray, ...]  # for each span, (P, points, 3) along the phases
    light_wires: tuple[list[np.ndarray], ...]  # for each span, (points, 3) along its shield wires and its cable


@dataclass(frozen=True)
class _Station:
    """A support where it stands."""

    support: Support
    foot: np.ndarray
    yaw: float
    strain: bool

    def at(self, points: ArrayLike) -> np.ndarray:
        return place(points, self.foot, self.yaw)

    @property
    def axes(self) -> np.ndarray:
        """Unit vectors along the line and across it."""
        return place(np.eye(3)[:2], np.zeros(3), self.yaw)

    def fixings(self, face: int) -> np.ndarray:
        """On the face toward the previous support (-1), the middle (0), or the face toward the next (1)."""
        return self.at(self.support.phases * (face, 1, 1))


def route_through(rng: np.random.Generator, xy: ArrayLike, yaw: float, span_m: float, reach_m: float) -> np.ndarray:
    """Places (K, 2) for supports, one of them at `xy`, to `reach_m` each way. Now and then the line turns there."""
    count = int(np.ceil(reach_m / span_m))
    back, ahead = np.cumsum(span_m * rng.uniform(0.8, 1.2, (2, count, 1)), axis=1)
    turn = rng.uniform(-0.8, 0.8) * (rng.random() < 0.25)
    return np.concatenate([-back[::-1] * heading(yaw), np.zeros((1, 2)), ahead * heading(yaw + turn)]) + np.asarray(xy)


def power_line(rng: np.random.Generator, ground: Ground, route: ArrayLike, design: Design | None = None) -> Line:
    design = design or random_design(rng)
    stations = _stations(rng, ground, on_ground(ground, route), design)
    parts = [station.support.shapes.placed(station.foot, station.yaw) for station in stations]
    clamps = []
    for station in stations:
        insulators, held = suspend(design, station.fixings(0), *station.axes)
        parts += [] if station.strain else [insulators]
        clamps.append(held)
    spans, light = [], []
    for n, (first, last) in enumerate(pairwise(stations)):
        ends = [first.fixings(1) if first.strain else clamps[n], last.fixings(-1) if last.strain else clamps[n + 1]]
        slack = catenary(ends[0], ends[1], design.catenary_m)
        for side, (station, toward) in enumerate(((first, slack[:, 1]), (last, slack[:, -2]))):
            if station.strain:
                pull = toward - ends[side]
                pull = pull / np.linalg.norm(pull, axis=1, keepdims=True) - 0.08 * UP  # strings are heavy, and droop
                fixing, ends[side] = ends[side], ends[side] + 1.1 * design.string_m * pull
                parts.append(strings(design, fixing, ends[side], station.axes[1], Fine.STRAIN_INSULATOR))
        spans.append(catenary(ends[0], ends[1], design.catenary_m))
        shields, cable = _light_wires(design, first, last)
        light.append([*shields, *cable])
        fibres = int(len(shields) > 1 and design.style % 5 < 3)  # one of a pair may carry fibres
        parts.append(conductors(design, spans[-1], first.axes[1]))
        parts += [polylines(wire, 0.006, Fine.SHIELD_WIRE) for wire in shields[fibres:]]
        parts += [polylines(wire, 0.0075, Fine.OPTICAL_CABLE) for wire in shields[:fibres]]
        parts += [polylines(wire, 0.007, Fine.OPTICAL_CABLE) for wire in cable]
    for station, before, after in zip(stations[1:], spans, spans[1:], strict=False):
        if station.strain:
            out = np.where(station.support.phases[:, 1:2] < 0, -1, 1) * station.axes[1]
            parts.append(jumpers(rng, design, (before[:, -1], after[:, 0]), station.fixings(0), out))
    if design.wooden:
        parts += [part for station in stations for part in _pole_fittings(rng, ground, station)]
    return Line(join(parts), design, np.array([station.foot for station in stations]), tuple(spans), tuple(light))


def _stations(rng: np.random.Generator, ground: Ground, feet: np.ndarray, design: Design) -> list[_Station]:
    steps = np.diff(feet[:, :2], axis=0)
    bearings = np.unwrap(np.arctan2(steps[:, 1], steps[:, 0]))
    before, after = np.r_[bearings[0], bearings], np.r_[bearings, bearings[-1]]
    strain = (np.abs(after - before) > _SHARPEST_SUSPENSION_RAD) | (rng.random(len(feet)) < design.strain_share)
    stations = []
    for foot, yaw, height, is_strain in zip(
        feet, (before + after) / 2, _arm_heights(rng, ground, feet, design), strain, strict=True
    ):

        def own_ground(xy: np.ndarray, foot: np.ndarray = foot, yaw: float = yaw) -> np.ndarray:
            return ground(place(np.pad(xy, ((0, 0), (0, 1))), foot, yaw)[:, :2]) - foot[2]

        stations.append(_Station(support(design, height, own_ground), foot, yaw, bool(is_strain)))
    return stations


def _arm_heights(rng: np.random.Generator, ground: Ground, feet: np.ndarray, design: Design) -> np.ndarray:
    """Supports grow, as far as their kind can, until the lowest wire clears the ground."""
    heights = design.arm_height_m * rng.uniform(1.0, 1.12, len(feet))
    clamps = feet + (heights - design.string_m)[:, None] * UP
    lowest = catenary(clamps[:-1], clamps[1:], design.catenary_m)
    lack = (5.5 + design.string_m + on_ground(ground, lowest[..., :2])[..., 2] - lowest[..., 2]).max(axis=1).clip(0)
    head = support(design, 20.0, lambda xy: np.zeros(len(xy))).shapes.boxes[:, 1, 2].max() - 20.0
    tallest = 22.0 if design.wooden else TALLEST_M
    return np.minimum(heights + np.maximum(np.r_[0, lack], np.r_[lack, 0]), tallest - head)


def _light_wires(design: Design, first: _Station, last: _Station) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Points along the shield wires, and along a cable slung below the phases, if there are such."""
    shields, cable = [], []
    if len(first.support.shields):
        shields = [*catenary(first.at(first.support.shields), last.at(last.support.shields), 1.2 * design.catenary_m)]
    if design.optical_cable:
        drop = 1.6 + design.string_m
        ends = [end.at((0, end.support.body_half_m, end.support.phases[:, 2].min() - drop)) for end in (first, last)]
        cable = [catenary(ends[0], ends[1], 1.1 * design.catenary_m)]
    return shields, cable


def _pole_fittings(rng: np.random.Generator, ground: Ground, station: _Station) -> list[Shapes]:
    """A stay, which every strain pole has, and now and then a transformer."""
    height, half, parts = station.support.phases[:, 2].min(), station.support.body_half_m, []
    if station.strain or rng.random() < 0.15:
        anchor = station.foot[:2] + rng.uniform(0.45, 0.8) * height * heading(rng.uniform(0, 2 * np.pi))
        parts.append(capsules(station.at((0, half, height - 0.4)), on_ground(ground, anchor), 0.005, Fine.GUY_WIRE))
    if rng.random() < 0.15:
        parts.append(solids(CONE, station.at((0.3, half, height - 2.2)), (0.3, 0.3, 1.0), Fine.POLE))
    return parts
