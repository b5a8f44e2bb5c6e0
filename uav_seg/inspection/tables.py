"""An inspection as tables, CSV and GeoJSON. Coordinates are the file's own; lengths are metres."""

import csv
import io
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from uav_seg.cloud.frame import Frame
from uav_seg.inspection.result import Inspection
from uav_seg.io.datums import to_degrees
from uav_seg.io.xyz import as_text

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
        **_places(xyz, inspection.frame),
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
        **_places(np.reshape([tower.position for tower in standing], (-1, 3)), inspection.frame),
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


TABLES: dict[str, Callable[[Inspection], Table]] = {
    f"{table.__name__}.csv": table for table in (findings, towers, conductors, catenaries)
}


def rows(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]


def csv_text(table: Table) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(table)
    for cells in zip(*table.values(), strict=True):
        writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in cells])
    return text.getvalue()


def geojson_text(inspection: Inspection) -> str:
    """RFC 7946 if the survey's place on Earth is known. Its third number is ellipsoidal, so heights are properties."""
    on_earth = to_degrees(inspection.frame.crs) is not None
    x, y = ("longitude", "latitude") if on_earth else ("x", "y")
    points = [("finding", row) for row in rows(findings(inspection))] + [("tower", r) for r in rows(towers(inspection))]
    features = [_feature(layer, row, "Point", [row[x], row[y]]) for layer, row in points]
    for row, conductor in zip(rows(conductors(inspection)), inspection.lines.conductors, strict=True):
        places = _places(conductor.curve(conductor.length_m / 7.5), inspection.frame)
        features.append(_feature("conductor", row, "LineString", list(zip(places[x], places[y], strict=True))))
    note = {} if on_earth else {"note": "The survey names no coordinate system, so these are its own x and y."}
    return json.dumps({"type": "FeatureCollection", "name": inspection.name, **note, "features": features})


def _feature(layer: str, row: dict[str, Any], shape: str, coordinates: list) -> dict[str, Any]:
    geometry = {"type": shape, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": {"layer": layer, **row}}


def _rounded(values: Any, digits: int = 2) -> list:
    kind = float if digits else int
    return [kind(value) if math.isfinite(value) else None for value in np.round(values, digits).tolist()]


def _coordinates(xyz: np.ndarray, frame: Frame) -> Table:
    x, y, z = frame.from_metres(xyz).T
    digits = 8 if frame.in_degrees else 3
    return {"x": _rounded(x, digits), "y": _rounded(y, digits), "z": _rounded(z, 3)}


def _places(xyz: np.ndarray, frame: Frame) -> Table:
    own = _coordinates(xyz, frame)
    if (transformer := to_degrees(frame.crs)) is None:
        return own
    longitude, latitude = transformer.transform(own["x"], own["y"])
    return own | {"longitude": _rounded(longitude, 7), "latitude": _rounded(latitude, 7)}
