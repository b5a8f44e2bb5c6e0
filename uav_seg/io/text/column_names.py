"""What a header calls the coordinates, and the units that it gives them."""

import re
from collections.abc import Mapping, Sequence

from uav_seg.errors import InputError

Wanted = Mapping[str, Sequence[str]]  # each column, and what else a header may call it: lower case, letters and digits

LONGITUDE, LATITUDE = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
HEIGHT = ("elevation", "elev", "height", "altitude", "alt", "up", "h", "u")
AXES = {
    "x": ("x", "easting", "east", "pointx", "posx", "xcoord", "xcoordinate", *LONGITUDE, "e"),
    "y": ("y", "northing", "north", "pointy", "posy", "ycoord", "ycoordinate", *LATITUDE, "n"),
    "z": ("z", *HEIGHT, "pointz", "posz", "zcoord", "zcoordinate"),
}
UNITS_M = {"m": 1.0, "km": 1000.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "usft": 1200 / 3937}
_SPELLINGS = {
    "usft": r"(u ?s ?(survey)?|survey|s) ?(ft|feet|foot)|(ft|feet|foot) ?(u ?s|survey)",
    "ft": r"ift|feet|foot",
    **{f"{prefix[:1]}m": f"{prefix}met(re|er)s?" for prefix in ("", "kilo", "centi", "milli")},
}
_DEGREES = {"deg", "degree", "degrees", "dd", "wgs84"}


def columns_by_name(header: Sequence[str], wanted: Wanted) -> list[int] | None:
    """Where each wanted column is, if all are there. Its own name comes first, and then its others in order."""
    names = [name_of(cell) for cell in header]
    found = {key: [name for name in dict.fromkeys((key, *others)) if name in names] for key, others in wanted.items()}
    if not all(found.values()):
        return None
    for key, (name, *others) in found.items():
        if names.count(name) > 1:
            raise InputError(f"has more than one column called {name}")
        # An easting beside a longitude is the same place. An elevation beside a height is not.
        if key.endswith("z") and name != key and others:
            raise InputError(f"has both {name} and {others[0]}; call the one to use {key}")
    return [names.index(name) for name, *_ in found.values()]


def columns_mentioned(line: str, wanted: Wanted) -> list[str]:
    """The wanted columns that free text names, in its order."""
    key_of = {name: key for key, others in wanted.items() for name in (key, *others)}
    return list(dict.fromkeys(key_of[word] for word in _words(line) if word in key_of))


def name_of(cell: str) -> str:
    """For example, "Start X (ft)" and "start_x_ft" give "startx"."""
    return "".join(_name_and_remark(cell)[0])


def unit_of(cell: str, below: str = "") -> float | None:
    """Metres in the unit that a header's cell, or the cell below it in a row of units, gives; None if neither does."""
    remarks = [remark for remark in (_name_and_remark(cell)[1], _words(below)) if remark]
    units = {UNITS_M[word] for remark in remarks for word in remark if word in UNITS_M}
    if len(units) > 1 or any(remark[0].isdigit() or not names_a_unit(" ".join(remark)) for remark in remarks):
        label = f"{cell.strip()} {below.strip()}".strip()[:60]
        raise InputError(f"the unit of '{label}' is not clear; give one of {', '.join(UNITS_M)}, as in z (ft)")
    return units.pop() if units else None


def names_a_unit(text: str) -> bool:
    return any(word in UNITS_M or word in _DEGREES for word in _words(text))


def units_mentioned(line: str) -> set[str]:
    """Those that free text names, but not in a length such as "5 cm", nor as in "tower foot"."""
    words = _words(re.sub(r"(?<!survey )\bfoot\b", "", line.lower()))
    return {word for before, word in zip(["", *words], words, strict=False) if word in UNITS_M and not before.isdigit()}


def _name_and_remark(cell: str) -> tuple[list[str], list[str]]:
    """The words of the name; and those in brackets, or else a unit at its end."""
    name, *brackets = re.split(r"(?<=.)[(\[{]", cell, maxsplit=1)
    words, remark = _words(name), _words("".join(brackets))
    if len(words) > 1 and names_a_unit(words[-1]):
        return words[:-1], [words[-1], *remark]
    return words, remark


def _words(text: str) -> list[str]:
    """In lower case, with each unit as UNITS_M spells it."""
    text = " ".join(re.findall(r"[^\W_]+", text.lower()))
    for unit, spellings in _SPELLINGS.items():
        text = re.sub(rf"\b({spellings})\b", unit, text)
    return text.split()
