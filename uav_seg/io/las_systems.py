"""The coordinate system and the units that a LAS header names."""

from contextlib import suppress

import laspy
import numpy as np
from laspy.vlrs.known import WktCoordinateSystemVlr
from pyproj import CRS
from pyproj.crs import CompoundCRS
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError

from uav_seg.errors import InputError

# GeoTIFF keys, and the model type that says "projected".
MODEL_TYPE, LINEAR_UNIT, VERTICAL_CRS, VERTICAL_UNIT = 1024, 3076, 4096, 4099
PROJECTED = 1


def stated_system(header: laspy.LasHeader) -> tuple[CRS | None, float | None, float | None]:
    """The system, and the metres in a unit across and up: from the WKT record, or else from the GeoTIFF keys, of which
    laspy reads only the EPSG code."""
    records = [*header.vlrs, *(header.evlrs or [])]
    directories = [record for record in records if hasattr(record, "geo_keys")]
    keys = {key.id: key.value_offset for record in directories for key in record.geo_keys if not key.tiff_tag_location}
    try:
        crs = header.parse_crs()
    except CRSError as error:
        raise InputError("its coordinate system, and so its unit, is unreadable; give it with --crs") from error
    across, up = _unit_metres(keys.get(LINEAR_UNIT)), _unit_metres(keys.get(VERTICAL_UNIT))
    if crs is not None and crs.is_geographic and keys.get(MODEL_TYPE) == PROJECTED:
        crs = None  # a custom projection: the code is only that of its datum
    has_wkt = any(getattr(record, "string", "") for record in records)
    if across and crs is not None and crs.is_projected and not has_wkt and not np.isclose(across, _unit(crs), 1e-4):
        crs = None  # a metric zone's code with a unit key for feet: the key is what the points are in
    if vertical := _vertical_crs(keys.get(VERTICAL_CRS)):
        up = up or _unit(vertical)
        if crs and len(crs.axis_info) == 2 and np.isclose(up, _unit(vertical), rtol=1e-9):
            crs = CRS(CompoundCRS(f"{crs.name} + {vertical.name}", [crs, vertical]))  # so that its datum is known
    return crs, across, up


def name_system(header: laspy.LasHeader, crs: CRS) -> None:
    """Puts `crs` in the place of the header's system. It goes in as text, since laspy's GeoTIFF keys hold neither a
    height system nor a projection with no code."""
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id not in ("LASF_Projection", "liblas")]
    text = crs.to_wkt()
    with suppress(CRSError):
        first_version = crs.to_wkt("WKT1_GDAL")  # the one that LAS 1.4 asks for, but it cannot say everything
        text = first_version if CRS(first_version) == crs else text
    header.vlrs.append(WktCoordinateSystemVlr(text))
    header.global_encoding.wkt = header.version.minor >= 4


def _unit(crs: CRS) -> float:
    return crs.axis_info[0].unit_conversion_factor


def _unit_metres(code: int | None) -> float | None:
    units = get_units_map("EPSG", "linear").values() if code else []
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)


def _vertical_crs(code: int | None) -> CRS | None:
    try:
        crs = CRS.from_epsg(code) if code else None
    except CRSError:
        return None  # GeoTIFF 1.0 put datum codes here, which have no unit
    return crs if crs and crs.is_vertical else None
