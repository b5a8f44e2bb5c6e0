"""What all the supports and wires of one line have in common."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

Family = Literal[
    "cat_head", "cup", "delta", "dry", "portal", "guyed", "multi_circuit", "donau", "monopole", "h_frame", "pole"
]
FAMILIES: tuple[Family, ...] = get_args(Family)
_SHARES = np.array([3, 3, 1.5, 2.5, 1, 1, 5, 1.5, 1.5, 0.7, 1.5])

# By voltage, from 110 to 750 kV: the insulator string, the lowest arm and the choices of wires in a bundle.
_VOLTAGES: tuple[tuple[float, tuple[float, float], tuple[int, ...]], ...] = (
    (1.5, (12.0, 26.0), (1, 1, 2)),
    (2.5, (17.0, 36.0), (1, 2, 2)),
    (3.6, (22.0, 42.0), (2, 3, 4)),
    (4.8, (26.0, 50.0), (4, 4, 6)),
    (6.2, (32.0, 55.0), (4, 6, 8)),
)


@dataclass(frozen=True)
class Design:
    family: Family
    arm_height_m: float  # of the lowest arm, on level ground
    span_m: float
    catenary_m: float  # tension over weight per metre; the sag is about span² / 8 of this
    string_m: float  # the length of an insulator string
    v_strings: bool
    twin_strings: bool
    bundle: int
    bundle_spacing_m: float
    wire_radius_m: float
    brace_radius_m: float
    optical_cable: bool  # slung from the body, below the phases
    strain_share: float  # of the supports on straight runs
    style: int  # seeds the proportions, so that supports of one line look alike

    @property
    def wooden(self) -> bool:
        return self.family in ("pole", "h_frame")


def random_design(rng: np.random.Generator, family: Family | None = None) -> Design:
    family = family or FAMILIES[rng.choice(len(FAMILIES), p=_SHARES / _SHARES.sum())]
    string, arms, bundles = _VOLTAGES[rng.choice(5, p=[0.28, 0.32, 0.17, 0.19, 0.04])]
    span, catenary, wire = rng.uniform(170, 300) + 20 * string, rng.uniform(900, 1900), rng.uniform(0.009, 0.015)
    if family == "monopole":
        (string, arms, bundles), span = _VOLTAGES[rng.integers(2)], rng.uniform(110, 220)
    elif family == "h_frame":
        string, arms, bundles, span = 1.1, (11.0, 17.0), (1,), rng.uniform(90, 160)
        catenary, wire = rng.uniform(700, 1200), rng.uniform(0.007, 0.011)
    elif family == "pole":
        string, arms, bundles, span = 0.3, (7.7, 13.0), (1,), rng.uniform(30, 70)
        catenary, wire = rng.uniform(250, 600), rng.uniform(0.005, 0.009)
    return Design(
        family=family,
        arm_height_m=rng.uniform(*arms),
        span_m=span,
        catenary_m=catenary,
        string_m=string * rng.uniform(0.85, 1.15),
        v_strings=bool(string > 1.2 and family != "monopole" and rng.random() < 0.25),
        twin_strings=bool(string > 1.2 and rng.random() < 0.5),
        bundle=int(rng.choice(bundles)),
        bundle_spacing_m=rng.uniform(0.35, 0.5),
        wire_radius_m=wire,
        brace_radius_m=rng.uniform(0.02, 0.035) + 0.004 * string,
        optical_cable=bool(rng.random() < (0.5 if family == "pole" else 0.2)),
        strain_share={"dry": 1.0, "guyed": 0.0, "cat_head": 0.1, "cup": 0.15, "pole": 0.15}.get(family, 0.35),
        style=int(rng.integers(2**31)),
    )
