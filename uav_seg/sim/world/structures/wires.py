"""Catenaries, bundles, insulator strings and jumpers, in the world's frame."""

import numpy as np

from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.shapes import Shapes, capsules, join, polylines, vectors
from uav_seg.sim.world.structures.design import Design
from uav_seg.sim.world.structures.towers import V_SPREAD

UP = np.array([0.0, 0.0, 1.0])
_CHORD_ERROR_M = 0.006
_SPACER_EVERY_M = 45.0


def catenary(first: np.ndarray, last: np.ndarray, catenary_m: float) -> np.ndarray:
    """Points (..., K, 3) along the wires that hang between ends (..., 3), close enough to be joined by chords."""
    first, last = first[..., None, :], last[..., None, :]
    run = np.linalg.norm((last - first)[..., :2], axis=-1)
    shares = np.linspace(0.0, 1.0, max(3, int(run.max() / np.sqrt(8 * catenary_m * _CHORD_ERROR_M)) + 2))
    rise, half = (last - first)[..., 2] / catenary_m, run / (2 * catenary_m)
    lowest = half - np.arcsinh(rise / (2 * np.sinh(half)))
    points = first + shares[:, None] * (last - first)
    points[..., 2] = first[..., 2] + catenary_m * (np.cosh(2 * half * shares - lowest) - np.cosh(lowest))
    return points


def bundle_offsets(design: Design, across: np.ndarray) -> np.ndarray:
    """(bundle, 3): each wire's place in a regular polygon round the phase's axis."""
    count = design.bundle
    radius = design.bundle_spacing_m / (2 * np.sin(np.pi / count)) if count > 1 else 0.0
    upright_pair = count == 2 and design.style % 3 == 0
    angles = 2 * np.pi * (np.arange(count) + 0.5) / count + np.pi / 2 * upright_pair
    return radius * (np.sin(angles)[:, None] * across - np.cos(angles)[:, None] * UP)


def conductors(design: Design, axes: np.ndarray, across: np.ndarray) -> Shapes:
    """Bundles with their spacers, along the phases' axes (P, K, 3)."""
    wires = axes[:, None] + bundle_offsets(design, across)[:, None]
    parts = [polylines(wires, design.wire_radius_m, Fine.CONDUCTOR)]
    if design.bundle > 1:
        every = max(2, round(_SPACER_EVERY_M / np.linalg.norm(axes[0, 1] - axes[0, 0])))
        clamps = wires[:, :, every // 2 : -1 : every]
        parts.append(capsules(clamps, np.roll(clamps, 1, axis=1), 0.025, Fine.SPACER))
    return join(parts)


def strings(design: Design, first: np.ndarray, last: np.ndarray, apart: np.ndarray, fine: Fine) -> Shapes:
    """Insulator strings between ends (P, 3). Twins lie side by side in the direction `apart`, on a yoke."""
    radius = 0.06 if design.family == "pole" or design.style % 2 else 0.13  # composite rods, or glass discs
    if not design.twin_strings:
        return capsules(first, last, radius, fine)
    offsets = np.array([-0.23, 0.23])[:, None, None] * apart
    return join(
        [
            capsules(first + offsets, last + offsets, radius, fine),
            capsules(last + offsets[0], last + offsets[1], 0.04, fine),
        ]
    )


def suspend(design: Design, fixings: np.ndarray, along: np.ndarray, across: np.ndarray) -> tuple[Shapes, np.ndarray]:
    """The insulators that carry wires past a support, and where they hold them (P, 3)."""
    length = design.string_m
    if design.family == "pole":
        clamps = fixings + length * UP
        return strings(design, fixings, clamps, along, Fine.LINE_INSULATOR), clamps
    if not design.v_strings:
        clamps = fixings - length * UP
        return strings(design, fixings, clamps + 0.15 * UP, along, Fine.LINE_INSULATOR), clamps
    clamps = fixings - length * np.sqrt(1 - V_SPREAD**2) * UP
    legs = [fixings + side * V_SPREAD * length * across for side in (-1, 1)]
    return join(strings(design, leg, clamps + 0.15 * UP, along, Fine.V_INSULATOR) for leg in legs), clamps


def jumpers(
    rng: np.random.Generator, design: Design, ends: tuple[np.ndarray, np.ndarray], fixings: np.ndarray, out: np.ndarray
) -> Shapes:
    """The loops that join two spans under a strain support. `out` (P, 3) points away from its body."""
    shares = np.linspace(0.0, 1.0, 11)[:, None]
    belly = 1 - np.abs(2 * shares - 1) ** rng.uniform(2.0, 4.0)  # from a slack loop to a stiff, flat-bottomed one
    drop = rng.uniform(0.85, 1.2) * design.string_m + 0.2
    swing = rng.uniform(0.0, 0.35) * design.string_m * out
    lowest = fixings + swing - drop * UP
    first, last = ends[0][:, None], ends[1][:, None]
    axes = first + shares * (last - first) + belly * (lowest[:, None] - (first + last) / 2)
    wires = axes[:, None] + 0.8 * bundle_offsets(design, out[0])[:, None]
    held = rng.random(len(fixings)) < rng.choice([0.0, 0.5, 1.0]) * (not design.wooden)
    steadies = capsules(fixings[held], lowest[held] + vectors(0, 0, 0.15), 0.08, Fine.LINE_INSULATOR)
    return join([polylines(wires, design.wire_radius_m, Fine.JUMPER), steadies])
