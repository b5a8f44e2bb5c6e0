"""Entwine Point Tiles: a folder that holds ept.json. For reading only.

`index_of(path)` finds that file, `read(index)` gives the points of every node as one cloud, and `stated_frame(cloud)`
its frame."""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame, frame_of
from uav_seg.errors import InputError
from uav_seg.io.formats import records
from uav_seg.io.formats.limits import check_point_count, check_points_held

INDEX = "ept.json"
ROOT_NODE = "0-0-0-0"
SUBTREE = -1  # in place of a node's count: a file of its own has the count, and the nodes below it
SUFFIXES = {"laszip": ".laz", "binary": ".bin", "zstandard": ".zst"}
KINDS = {"signed": "i", "unsigned": "u", "float": "f", "floating": "f"}
CLASS_FLAGS = ("synthetic", "key_point", "withheld", "overlap")  # from the lowest bit
LAS_NAMES = {"scan_channel": "scanner_channel", "infrared": "nir"}


@dataclass(frozen=True)
class Header:
    system: str  # WKT or a code; empty if ept.json names none


def index_of(path: Path) -> Path | None:
    """The ept.json that `path` is or holds."""
    index = path if path.name == INDEX else path / INDEX
    return index if index.is_file() else None


def read(index: Path) -> Cloud:
    """A node holds only points that those above it lack, so the cloud is all of them."""
    about = json.loads(index.read_bytes())
    if not str(about["version"]).startswith("1."):
        raise InputError(f"is of EPT version {about['version']}, and only version 1 is read")
    if about["dataType"] not in SUFFIXES:
        raise InputError(f"its dataType is '{about['dataType']}', and not one of {', '.join(SUFFIXES)}")
    check_point_count(about["points"])
    counts = dict(_node_counts(index.parent, about["hierarchyType"] == "gzip"))
    check_points_held(about["points"], sum(counts.values()))
    order = sorted(counts, key=lambda node: [int(number) for number in node.split("-")])
    nodes = [_read_node(index.parent, node, counts[node], about) for node in order if counts[node]]
    if not nodes:
        return Cloud(np.empty((0, 3)))
    fields = {name: np.concatenate([node.fields[name] for node in nodes]) for name in nodes[0].fields}
    header = Header(_system(about.get("srs") or {}))
    return Cloud(np.vstack([node.coordinates for node in nodes]), fields, header=header)


def stated_frame(cloud: Cloud) -> Frame:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return frame_of(CRS.from_user_input(cloud.header.system), cloud.coordinates) if cloud.header.system else Frame()
    except CRSError as error:
        raise InputError("its coordinate system, and so its unit, is unreadable; give it with --crs") from error


def _system(srs: dict[str, str]) -> str:
    codes = "+".join(str(srs[part]) for part in ("horizontal", "vertical") if srs.get(part))
    return srs.get("wkt") or (f"{srs['authority']}:{codes}" if codes else "")


def _node_counts(folder: Path, zipped: bool) -> Iterator[tuple[str, int]]:
    roots = [ROOT_NODE]
    for root in roots:
        stored = _existing(folder, f"ept-hierarchy/{root}.json{'.gz' if zipped else ''}").read_bytes()
        for node, count in json.loads(gzip.decompress(stored) if zipped else stored).items():
            if not re.fullmatch(r"\d+(-\d+){3}", node) or (count == SUBTREE and node in roots):
                raise InputError(f"is damaged: the hierarchy below {root} has the node '{node}' where it cannot be")
            if count == SUBTREE:
                roots.append(node)
            else:
                yield node, count


def _read_node(folder: Path, node: str, count: int, about: dict[str, Any]) -> Cloud:
    """With only its points and their fields."""
    name = f"ept-data/{node}{SUFFIXES[about['dataType']]}"
    path = _existing(folder, name)
    try:
        cloud = _read_laz(path) if path.suffix == ".laz" else _read_records(path, about["schema"])
        check_points_held(count, len(cloud))
    except InputError as error:
        raise InputError(f"{name} {error}") from error
    return cloud


def _read_laz(path: Path) -> Cloud:
    from uav_seg.io.las import files  # laspy takes long to import, and `index_of` is asked of every folder

    cloud = files.read(path)
    return Cloud(cloud.coordinates, cloud.fields)


def _read_records(path: Path, schema: list[dict[str, Any]]) -> Cloud:
    import zstandard

    with zstandard.open(path, "rb") if path.suffix == ".zst" else path.open("rb") as file:
        stored = file.read()
    layout = np.dtype([(each["name"], f"<{KINDS.get(each['type'], 'V')}{each['size']}") for each in schema])
    points = np.frombuffer(stored, layout, len(stored) // layout.itemsize)
    columns: dict[str, np.ndarray] = {}
    for each in schema:
        values, name = points[each["name"]], re.sub("(?<=[a-z])(?=[A-Z])", "_", each["name"]).lower()
        if "scale" in each or "offset" in each:
            values = values * np.float64(each.get("scale", 1)) + each.get("offset", 0)
        if name == "class_flags":
            columns |= {flag: values >> bit & 1 for bit, flag in enumerate(CLASS_FLAGS)}
        elif each["type"] in KINDS:
            columns[LAS_NAMES.get(name, name)] = values
    return Cloud(*records.split_coordinates(columns))


def _existing(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise InputError(f"lacks {name}; a part of the cloud is missing")
    return folder / name
