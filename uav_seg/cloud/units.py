"""Units of length, and coordinate systems that state no more than a unit."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyproj import CRS

# By the word for each in `--crs`: its size in metres, its name in the EPSG register, and its name in a summary.
UNITS = {
    "m": (1.0, "metre", "metres"),
    "ft": (0.3048, "foot", "feet"),
    "us-ft": (1200 / 3937, "US survey foot", "US survey feet"),
    "cm": (0.01, "centimetre", "centimetres"),
    "mm": (0.001, "millimetre", "millimetres"),
}


def unit_name(metres: float) -> str:
    return _names(metres)[1]


def local_system(across_m: float, up_m: float) -> "CRS":
    """A site grid, which is tied to no place."""
    from pyproj import CRS

    flat = CRS(f'LOCAL_CS["Local grid",LOCAL_DATUM["unknown",32767],{_wkt(across_m)},AXIS["X",EAST],AXIS["Y",NORTH]]')
    return with_heights(flat, height_system(up_m))


def height_system(up_m: float) -> "CRS":
    """Heights over no known datum."""
    from pyproj import CRS

    return CRS(f'VERT_CS["heights in {unit_name(up_m)}",VERT_DATUM["unknown",2005],{_wkt(up_m)},AXIS["Up",UP]]')


def with_heights(flat: "CRS", vertical: "CRS") -> "CRS":
    from pyproj import CRS
    from pyproj.crs import CompoundCRS

    return CRS(CompoundCRS(f"{flat.name} + {vertical.name}", [flat, vertical]))


def _wkt(metres: float) -> str:
    return f'UNIT["{_names(metres)[0]}",{metres!r}]'


def _names(metres: float) -> tuple[str, str]:
    known = ((one, many) for size, one, many in UNITS.values() if math.isclose(size, metres, rel_tol=2e-7))
    return next(known, (f"{metres:g} m", f"units of {metres:g} m"))
