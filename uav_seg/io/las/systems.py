"""The coordinate system and the units that a LAS header names."""

from contextlib import suppress

import laspy
import numpy as np
from laspy.vlrs.geotiff import create_geotiff_projection_vlrs
from laspy.vlrs.known import GeoKeyEntryStruct, WktCoordinateSystemVlr
from pyproj import CRS
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError

from uav_seg.cloud.units import height_system, with_heights
from uav_seg.errors import InputError

# GeoTIFF keys, and the model type that says "projected".
MODEL_TYPE, LINEAR_UNIT, VERTICAL_CRS, VERTICAL_UNIT = 1024, 3076, 4096, 4099
PROJECTED = 1
# Where PDAL and libLAS put a system's text beside, or in place of, the standard's record.
OTHER_WKT_RECORDS = (("LASF_Projection", 4224), ("liblas", 2112))
UNREADABLE = "its coordinate system, and so its unit, is unreadable; give it with --crs"

System = tuple[CRS | None, float | None, float | None]  # and the metres in a unit across and up


def stated_system(header: laspy.LasHeader) -> System:
    """From the standard's records. Other writers' records count where those say nothing, or nothing of the heights."""
    crs, across, up = _standard_system(header)
    texts = {(record.user_id, record.record_id): record for record in _records(header)}
    for record in (texts[key] for key in OTHER_WKT_RECORDS if key in texts):
        text = record.record_data_bytes().partition(b"\0")[0].decode(errors="replace").strip()
        if not text:
            continue
        try:
            other = CRS(text)
        except CRSError as error:
            if crs is None and across is None:
                raise InputError(UNREADABLE) from error
            continue
        if crs is None:
            agrees = across is None or bool(np.isclose(across, _unit(other), 1e-4))
        else:
            agrees = other.sub_crs_list[:1] == [crs] and (up is None or bool(np.isclose(up, _unit(other, 2))))
        crs = other if agrees else crs
    return crs, across, up


def name_system(header: laspy.LasHeader, crs: CRS | None) -> None:
    """Makes the header name `crs`, or else its own system, where readers of its version look for it.

    That is GeoTIFF keys before LAS 1.4, and for point formats from 6 on it is WKT with the WKT bit set. A system that
    keys cannot hold raises the version to 1.4. Records that are right already stay as they are."""
    try:
        own, _, up = stated_system(header)
        is_standard = own == _standard_system(header)[0]
    except InputError:
        own, up, is_standard = None, None, False
    for record in _records(header):
        if hasattr(record, "geo_keys"):  # laspy counts padding as keys, and libgeotiff then drops them all
            record.geo_keys = [key for key in record.geo_keys if key.id]
            record.geo_keys_header.number_of_keys = len(record.geo_keys)
    takes_wkt = header.point_format.id >= 6 or (header.version.minor >= 4 and header.global_encoding.wkt)
    has_wkt = any(getattr(record, "string", "") for record in _records(header))
    is_found = has_wkt if takes_wkt else bool(_geo_keys(header))
    if crs is None or crs == own:
        if own is None or (is_found and is_standard):
            header.global_encoding.wkt = takes_wkt
            return
        # Only a key may have given the heights' unit.
        crs = with_heights(own, height_system(up)) if up and len(own.axis_info) == 2 else own
    _drop_system(header)
    if header.version.minor < 4:
        with suppress(RuntimeError, UnicodeError):  # laspy has keys only for a system with an EPSG code
            _add_keys(header, crs)
            if _standard_system(header)[0] == crs:
                return
        _drop_system(header)
        header.version = laspy.header.Version(1, 4)
    text = crs.to_wkt()
    with suppress(CRSError):
        first_version = crs.to_wkt("WKT1_GDAL")  # the one that LAS 1.4 asks for, but it cannot say everything
        text = first_version if CRS(first_version) == crs else text
    header.vlrs.append(WktCoordinateSystemVlr(text))
    header.global_encoding.wkt = True


def _records(header: laspy.LasHeader) -> list:
    return [*header.vlrs, *(header.evlrs or [])]


def _drop_system(header: laspy.LasHeader) -> None:
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id not in ("LASF_Projection", "liblas")]
    header.global_encoding.wkt = False


def _add_keys(header: laspy.LasHeader, crs: CRS) -> None:
    flat, *heights = crs.sub_crs_list or [crs]
    directory, citation = create_geotiff_projection_vlrs(flat)
    values = {LINEAR_UNIT: _unit_code(_unit(flat))} if flat.is_projected else {}
    for vertical in heights:
        values |= {VERTICAL_CRS: vertical.to_epsg(100), VERTICAL_UNIT: _unit_code(_unit(vertical))}
    directory.geo_keys += [GeoKeyEntryStruct(key, 0, 1, value) for key, value in values.items() if value]
    directory.geo_keys_header.number_of_keys = len(directory.geo_keys)
    header.vlrs.extend([directory, citation])


def _geo_keys(header: laspy.LasHeader) -> list[GeoKeyEntryStruct]:
    return [key for record in _records(header) for key in getattr(record, "geo_keys", [])]


def _standard_system(header: laspy.LasHeader) -> System:
    """From the WKT record, or else from the GeoTIFF keys, of which laspy reads only the EPSG code."""
    records = _records(header)
    keys = {key.id: key.value_offset for key in _geo_keys(header) if not key.tiff_tag_location}
    try:
        crs = header.parse_crs()
    except CRSError as error:
        raise InputError(UNREADABLE) from error
    across, up = _unit_metres(keys.get(LINEAR_UNIT)), _unit_metres(keys.get(VERTICAL_UNIT))
    if crs is not None and crs.is_geographic and keys.get(MODEL_TYPE) == PROJECTED:
        crs = None  # a custom projection: the code is only that of its datum
    has_wkt = any(getattr(record, "string", "") for record in records)
    if across and crs is not None and crs.is_projected and not has_wkt and not np.isclose(across, _unit(crs), 1e-4):
        crs = None  # a metric zone's code with a unit key for feet: the key is what the points are in
    if vertical := _vertical_crs(keys.get(VERTICAL_CRS)):
        up = up or _unit(vertical)
        if crs and len(crs.axis_info) == 2 and np.isclose(up, _unit(vertical), rtol=1e-9):
            crs = with_heights(crs, vertical)  # so that its datum is known
    return crs, across, up


def _unit(crs: CRS, axis: int = 0) -> float:
    return crs.axis_info[axis].unit_conversion_factor


def _unit_metres(code: int | None) -> float | None:
    units = get_units_map("EPSG", "linear").values() if code else []
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)


def _unit_code(metres: float) -> int | None:
    units = get_units_map("EPSG", "linear").values()
    return next((int(unit.code) for unit in units if np.isclose(unit.conv_factor, metres, 1e-9, 0)), None)


def _vertical_crs(code: int | None) -> CRS | None:
    try:
        crs = CRS.from_epsg(code) if code else None
    except CRSError:
        return None  # GeoTIFF 1.0 put datum codes here, which have no unit
    return crs if crs and crs.is_vertical else None
