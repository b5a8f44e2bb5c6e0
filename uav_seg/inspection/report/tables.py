"""An inspection as tables and CSV. Coordinates are the file's own; lengths are metres."""

import csv
import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from uav_seg.cloud.frame import Frame
from uav_seg.inspection.report.implied_wires import implied_wires
from uav_seg.inspection.result import Inspection
from uav_seg.io.datums import to_degrees
from uav_seg.io.formats.xyz import as_text

Table = dict[str, list]  # columns of text, numbers, and None for what is unknown
TYPES = ("encroachment", "borderline", "fall risk")
_CURVE_STEP_M = 2.0


def findings(inspection: Inspection) -> Table:
    listed, threats = inspection.listed, inspection.threats
    groups = threats.findings, threats.borderline, threats.fall_risks
    xyz = np.reshape([finding.position for finding in listed], (-1, 3))
    steps = np.reshape([finding.wire_position for finding in listed], (-1, 3)) - xyz
    return {
        "finding": [finding.name for finding in listed],
        "type": [name for name, group in zip(TYPES, groups, strict=True) for _ in group],
        "kind": [finding.kind for finding in listed],
        "span": [finding.span.name for finding in listed],
        "conductor": [finding.conductor.name for finding in listed],
        "distance_m": _rounded([finding.distance_m for finding in listed]),
        "horizontal_m": _rounded(np.hypot(*steps[:, :2].T)),
        "below_m": _rounded(steps[:, 2]),
        "overreach_m": _rounded([finding.overreach_m for finding in listed]),
        "height_m": _rounded([finding.height_m for finding in listed]),
        "station_m": _rounded([finding.span.offsets(finding.position[None])[0][0] for finding in listed], 1),
        "extent_m": _rounded([np.ptp(finding.span.offsets(finding.xyz)[0]) for finding in listed], 1),
        **places(xyz, inspection.frame),
        "survey": [inspection.name] * len(listed),
    }


def towers(inspection: Inspection) -> Table:
    standing = inspection.lines.towers
    return {
        "tower": [tower.name for tower in standing],
        "height_m": _rounded([tower.height_m for tower in standing], 1),
        "lean_deg": _rounded([tower.lean_deg for tower in standing], 1),
        "lean_error_deg": _rounded([tower.lean_error_deg for tower in standing], 1),
        "lean_bearing_deg": _rounded([tower.lean_bearing_deg for tower in standing], 0),
        "found_by": ["returns" if tower.seen else "kink in wires" for tower in standing],
        **places(np.reshape([tower.position for tower in standing], (-1, 3)), inspection.frame),
    }


def spans(inspection: Inspection) -> Table:
    own, covered = inspection.coverage.keys(), inspection.coverage.values()
    return {
        "span": [span.name for span in own],
        "from_tower": [span.towers[0] and span.towers[0].name for span in own],
        "to_tower": [span.towers[1] and span.towers[1].name for span in own],
        "length_m": _rounded([span.length_m for span in own], 1),
        "wires": [len(span.conductors) for span in own],
        "implied_wires": [len(span.implied) for span in own],
        "checked_percent": [percent(one.checked_share) for one in covered],
        "unsurveyed_m": _rounded([one.unsurveyed_m for one in covered], 0),
    }


def conductors(inspection: Inspection) -> Table:
    """The sag of part of a span is less than that of the whole."""
    pairs = [(span, conductor) for span in inspection.lines.spans for conductor in span.conductors]
    return {
        "span": [span.name for span, _ in pairs],
        "from_tower": [span.towers[0] and span.towers[0].name for span, _ in pairs],
        "to_tower": [span.towers[1] and span.towers[1].name for span, _ in pairs],
        "conductor": [c.name for _, c in pairs],
        "length_m": _rounded([c.length_m for _, c in pairs], 1),
        "sag_m": _rounded([c.sag_m for _, c in pairs]),
        "sag_of": ["whole span" if span.complete else "part" for span, _ in pairs],
        "ground_clearance_m": _rounded([inspection.threats.ground_clearance_m[c] for _, c in pairs]),
        "catenary_m": _rounded([c.catenary_m for _, c in pairs], 0),
        "blowout_m": _rounded([c.blowout_m for _, c in pairs]),
        "bundle_radius_m": _rounded([c.bundle_radius_m for _, c in pairs]),
        "residual_m": _rounded([c.residual_m for _, c in pairs], 3),
        "returns": [c.returns for _, c in pairs],
        "seen_percent": _rounded([100 * c.seen_share for _, c in pairs], 0),
    }


def catenaries(inspection: Inspection) -> Table:
    curves = [(span, c, c.curve(_CURVE_STEP_M)) for span in inspection.lines.spans for c in span.conductors]
    return {
        "span": [span.name for span, _, curve in curves for _ in curve],
        "conductor": [conductor.name for _, conductor, curve in curves for _ in curve],
        **_coordinates(np.concatenate([np.empty((0, 3)), *(curve for *_, curve in curves)]), inspection.frame),
    }


def envelopes(inspection: Inspection) -> Table:
    """A row for each implied wire."""
    wires = implied_wires(inspection.lines)
    limits = [
        (*wire.envelope.xy[0], z) for wire in wires for z in (wire.envelope.bottom.min(), wire.envelope.top.max())
    ]
    heights = _coordinates(np.reshape(limits, (-1, 3)), inspection.frame)["z"]
    return {
        "span": [wire.span and wire.span.name for wire in wires],
        "implied": [wire.name for wire in wires],
        "from_tower": [wire.tower and wire.tower.name for wire in wires],
        "length_m": _rounded([wire.envelope.length_m for wire in wires], 1),
        "width_m": _rounded([2 * wire.envelope.half_width_m.max() for wire in wires], 1),
        "lowest_z": heights[::2],
        "highest_z": heights[1::2],
    }


def implied(inspection: Inspection) -> Table:
    """Upright rectangles along each implied wire, by their middles. The wire may be anywhere in them."""
    wires = implied_wires(inspection.lines)
    parts = [np.column_stack([e.xy, e.bottom, e.top, e.half_width_m]) for e in (wire.envelope for wire in wires)]
    x, y, bottom, top, half_width = np.concatenate([np.empty((0, 5)), *parts]).T
    return {
        "span": [wire.span and wire.span.name for wire in wires for _ in wire.envelope.xy],
        "implied": [wire.name for wire in wires for _ in wire.envelope.xy],
        **_coordinates(np.column_stack([x, y, (bottom + top) / 2]), inspection.frame),
        "half_width_m": _rounded(half_width),
        "half_height_m": _rounded((top - bottom) / 2),
    }


TABLES: dict[str, Callable[[Inspection], Table]] = {
    f"{table.__name__}.csv": table for table in (findings, towers, spans, conductors, catenaries, implied)
}
FIRST_COLUMNS = {  # in every version
    "findings.csv": "finding,type,kind,",
    "towers.csv": "tower,height_m,lean_deg,",
    "spans.csv": "span,from_tower,to_tower,length_m,wires,implied_wires,",
    "conductors.csv": "span,from_tower,to_tower,conductor,",
    "catenaries.csv": "span,conductor,x,y,z",
    "implied.csv": "span,implied,x,y,z,",
}


def percent(share: float) -> int:
    """Rounded down, so that 100 means all."""
    return math.floor(100 * share + 1e-6)


def rows(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]


def csv_text(table: Table) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(table)
    for cells in zip(*table.values(), strict=True):
        writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in cells])
    return text.getvalue()


def _rounded(values: Any, digits: int = 2) -> list:
    kind = float if digits else int
    return [kind(value) if math.isfinite(value) else None for value in np.round(values, digits).tolist()]


def _coordinates(xyz: np.ndarray, frame: Frame) -> Table:
    x, y, z = frame.from_metres(xyz).T
    digits = 8 if frame.in_degrees else 3
    return {"x": _rounded(x, digits), "y": _rounded(y, digits), "z": _rounded(z, 3)}


def places(xyz: np.ndarray, frame: Frame) -> Table:
    own = _coordinates(xyz, frame)
    if (transformer := to_degrees(frame.crs)) is None:
        return own
    longitude, latitude = transformer.transform(own["x"], own["y"])
    return own | {"longitude": _rounded(longitude, 7), "latitude": _rounded(latitude, 7)}
