"""The names that a report gives to implied wires."""

from dataclasses import dataclass

import numpy as np

from uav_seg.lines.model import Envelope, Lines, Span, Tower

_LEAST_REACH_M = 10.0  # from a tower to the start of an envelope that leaves it


@dataclass(frozen=True, eq=False)
class ImpliedWire:
    name: str  # I1, I2, ... within its span; O1, O2, ... where a line may go on
    envelope: Envelope
    span: Span | None  # None where a line may go on
    tower: Tower | None  # that it starts at


def implied_wires(lines: Lines) -> list[ImpliedWire]:
    """In the order of `lines.implied`."""
    return [
        *(
            ImpliedWire(f"I{number}", envelope, span, span.towers[0])
            for span in lines.spans
            for number, envelope in enumerate(span.implied, 1)
        ),
        *(
            ImpliedWire(f"O{number}", envelope, None, _tower_at(envelope, lines))
            for number, envelope in enumerate(lines.onward, 1)
        ),
    ]


def starts_at(envelope: Envelope, place: np.ndarray) -> bool:
    return bool(np.hypot(*(envelope.xy[0] - place[:2])) < _LEAST_REACH_M + envelope.half_width_m[0])


def _tower_at(envelope: Envelope, lines: Lines) -> Tower | None:
    tower = min(lines.towers, key=lambda one: np.hypot(*(one.position[:2] - envelope.xy[0])), default=None)
    return tower if tower and starts_at(envelope, tower.position) else None
