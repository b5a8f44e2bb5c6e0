"""From a survey's metres to WGS 84, by transforms of stated accuracy only.

Left to itself, PROJ passes heights through unchanged when it lacks a datum or a geoid grid. That is tens of metres.
"""

import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pyproj import CRS, Geod, Transformer
from pyproj.crs import CompoundCRS
from pyproj.datadir import get_user_data_dir
from pyproj.exceptions import CRSError, ProjError
from pyproj.transformer import AreaOfInterest, TransformerGroup

from uav_seg.cloud.frame import Frame
from uav_seg.errors import InputError

ELLIPSOID = "ellipsoid"
MAX_ERROR_M = 5.0
WGS84, WGS84_ELLIPSOID, WGS84_EGM96 = "EPSG:4326", "EPSG:4979", "EPSG:4326+5773"


@dataclass(frozen=True)
class Georeference:
    frame: Frame
    to_wgs84: Transformer
    height_unit_m: float | None  # of the heights that `to_wgs84` converts; None if it converts none
    to_egm96: Transformer | None  # None: missions give heights over their take-off points

    @property
    def absolute(self) -> bool:
        return self.to_egm96 is not None

    @property
    def accuracy_m(self) -> float:
        """As the EPSG register states it."""
        return sum(step.accuracy for step in (self.to_wgs84, self.to_egm96) if step is not None)

    def locate(self, xyz: np.ndarray) -> np.ndarray:
        """(N, 3): longitude, latitude and, if `absolute`, metres over the ellipsoid."""
        x, y, _ = self.frame.from_metres(xyz).T
        if self.height_unit_m is None:
            return _finite(np.column_stack([*self.to_wgs84.transform(x, y), xyz[:, 2]]))
        return _finite(np.column_stack(self.to_wgs84.transform(x, y, xyz[:, 2] / self.height_unit_m)))

    def sea_level_heights(self, xyz: np.ndarray) -> np.ndarray:
        """Metres over the EGM96 geoid."""
        assert self.to_egm96 is not None
        return _finite(self.to_egm96.transform(*self.locate(xyz).T)[2])

    def headings(self, xyz: np.ndarray, yaw: np.ndarray) -> np.ndarray:
        """Degrees clockwise from true north, -180 to 180. A grid's y axis can be several degrees off it."""
        ahead = xyz + 10 * np.column_stack([np.cos(yaw), np.sin(yaw), np.zeros(len(yaw))])
        return Geod(ellps="WGS84").inv(*self.locate(xyz).T[:2], *self.locate(ahead).T[:2])[0]


def georeference(
    frame: Frame, places: np.ndarray, absolute: bool = False, height_datum: str | None = None
) -> Georeference:
    """The best transform that is valid at all of `places`, (N, 3) metres. A `height_datum` replaces the file's."""
    if frame.crs is None or (rough := to_degrees(frame.crs)) is None:
        raise InputError("names no coordinate system on the Earth; give it with --crs, or export only --autopilot live")
    flat, *vertical = map(_registered, _registered(frame.crs).sub_crs_list or [frame.crs])
    area = _area(rough, frame.from_metres(places))
    if not absolute and height_datum is None:
        return Georeference(frame, _transform(flat.to_2d(), WGS84, area), None, None)

    if height_datum is not None and height_datum.lower() == ELLIPSOID:
        to_wgs84, unit = _transform(flat.to_2d(), WGS84, area), None
    else:
        vertical = vertical if height_datum is None else [_vertical_crs(height_datum)]
        source = CompoundCRS(f"{flat.name} + {vertical[0].name}", [flat.to_2d(), vertical[0]]) if vertical else flat
        if len(source.axis_info) < 3:
            raise InputError(
                f"states no height datum; give --height-datum {ELLIPSOID} or a code such as EPSG:5709, "
                "or leave out --absolute for heights over the take-off point"
            )
        to_wgs84, unit = _transform(source, WGS84_ELLIPSOID, area), source.axis_info[2].unit_conversion_factor
        if not np.isclose(unit, frame.metres_per_unit[2], rtol=1e-4):
            raise InputError(f"is read as {frame.describe()}, unlike {source.name}; give both systems with --crs A+B")
    return Georeference(frame, to_wgs84, unit, _transform(CRS(WGS84_ELLIPSOID), WGS84_EGM96, area))


@lru_cache(maxsize=4)
def to_degrees(crs: CRS | None, may_guess: bool = True) -> Transformer | None:
    """To longitude and latitude, for a map and never for a flight. None for a site grid, which is tied to no place."""
    if crs is None or not (crs.is_projected or crs.is_geographic):
        return None
    try:
        return Transformer.from_crs(crs.to_2d(), WGS84, always_xy=True, allow_ballpark=may_guess)
    except ProjError:
        return None


def datum_is_unknown(frame: Frame) -> bool:
    """Whether `to_degrees` has to take the survey's datum for WGS 84."""
    return to_degrees(frame.crs, may_guess=False) is None and to_degrees(frame.crs) is not None


def _registered(crs: CRS) -> CRS:
    """Without the datum shift that older files attach, which has no stated accuracy."""
    return crs.source_crs if crs.is_bound and crs.source_crs else crs


def _vertical_crs(code: str) -> CRS:
    try:
        crs = CRS.from_user_input(code)
    except CRSError:
        crs = None
    if crs is None or crs.is_compound or not crs.is_vertical or crs.axis_info[0].direction != "up":
        raise InputError(f"'{code}' is not a height datum; give {ELLIPSOID} or a vertical code such as EPSG:5709")
    return crs


def _area(rough: Transformer, coordinates: np.ndarray) -> AreaOfInterest:
    """Only chooses among transforms, so a rough position will do."""
    longitude, latitude = _finite(np.array(rough.transform(*coordinates.T[:2])))
    longitude = (longitude + 180) % 360 - 180
    # Before 9.5, PROJ finds no transform for an area that is a mere point.
    return AreaOfInterest(longitude.min(), latitude.min(), longitude.max() + 1e-7, latitude.max() + 1e-7)


def _transform(source: CRS, target: str, area: AreaOfInterest) -> Transformer:
    """One fixed operation. Outside its grids it gives infinity, where PROJ's default would fall back to a guess."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about missing grids, which are named below if they matter
        group = TransformerGroup(source, target, always_xy=True, area_of_interest=area, allow_ballpark=False)
    usable = [option for option in group.transformers if 0 <= option.accuracy <= MAX_ERROR_M and _holds(option, area)]
    if usable:
        return min(usable, key=lambda option: option.accuracy)
    way = f"from {source.name} to {CRS(target).name}"
    for operation in group.unavailable_operations:
        if 0 <= operation.accuracy <= MAX_ERROR_M:
            grids = " and ".join(grid.short_name for grid in operation.grids if not grid.available)
            raise InputError(
                f"the transform {way} needs {grids}: fetch with `pyproj sync --file NAME`, "
                f"or copy from the proj-data package to {get_user_data_dir()}"
            )
    raise InputError(f"no transform {way} is known to be good to {MAX_ERROR_M:g} m at this place; check --crs")


def _holds(transformer: Transformer, area: AreaOfInterest) -> bool:
    if transformer.area_of_use is None:
        return True
    west, south, east, north = transformer.area_of_use.bounds
    width = (east - west) % 360 or 360  # an area may cross the date line
    across = all((longitude - west) % 360 <= width for longitude in (area.west_lon_degree, area.east_lon_degree))
    return across and south <= area.south_lat_degree and area.north_lat_degree <= north


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError("a position is outside the area in which its coordinate system or geoid is defined")
    return values
