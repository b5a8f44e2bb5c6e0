"""An inspection as GeoJSON."""

import json
from typing import Any

import numpy as np

from uav_seg.inspection.report import tables
from uav_seg.inspection.result import Inspection
from uav_seg.io.datums import to_degrees

# Readers take any `geometry` for WGS 84. JSON-FG adds `place`, which those that do not know it pass over.
_UNPLACED = {
    "note": "The survey has no known place on Earth, so each geometry is null and `place` holds its own x and y.",
    "conformsTo": ["http://www.opengis.net/spec/json-fg-1/1.0/conf/core"],
    "coordRefSys": "http://www.opengis.net/def/crs/OGC/0/Engineering2D",
}


def geojson_text(inspection: Inspection) -> str:
    """RFC 7946. Its third number is ellipsoidal, so heights are properties."""
    on_earth, lines = to_degrees(inspection.frame.crs) is not None, inspection.lines
    x, y = ("longitude", "latitude") if on_earth else ("x", "y")

    def path(points: np.ndarray) -> list:
        places = tables.places(np.pad(points, ((0, 0), (0, 3 - points.shape[1]))), inspection.frame)
        return list(zip(places[x], places[y], strict=True))

    def feature(layer: str, row: dict[str, Any], kind: str, coordinates: list) -> dict[str, Any]:
        shape = {"type": kind, "coordinates": coordinates}
        where = {"geometry": shape} if on_earth else {"geometry": None, "place": shape}
        return {"type": "Feature", **where, "properties": {"layer": layer, **row}}

    features = [
        feature(layer, row, "Point", [row[x], row[y]])
        for layer, table in (("finding", tables.findings), ("tower", tables.towers))
        for row in tables.rows(table(inspection))
    ]
    for row, conductor in zip(tables.rows(tables.conductors(inspection)), lines.conductors, strict=True):
        features.append(feature("conductor", row, "LineString", path(conductor.curve(conductor.length_m / 7.5))))
    for row, envelope in zip(tables.rows(tables.envelopes(inspection)), lines.implied, strict=True):
        ring = path(envelope.in_plan())
        features.append(feature("implied", row, "Polygon", [[*ring, ring[0]]]))
    head = {"type": "FeatureCollection", "name": inspection.name, **({} if on_earth else _UNPLACED)}
    return json.dumps({**head, "features": features})
