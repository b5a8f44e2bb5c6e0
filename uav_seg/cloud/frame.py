"""Between a file's own coordinates and the metres that all work is done in."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from uav_seg.cloud.rotations import rotation_matrix
from uav_seg.cloud.units import unit_name
from uav_seg.errors import InputError

if TYPE_CHECKING:
    from pyproj import CRS, Transformer

# A map whose metres are further than this from true ones, as Web Mercator's are, would bend every margin.
MAX_SCALE_ERROR = 0.005
MAX_SPREAD_DEG = 3.0  # of latitude, from a cloud's middle to its median point: no survey is so large
EARTH_SURFACE_M = (6.34e6, 6.40e6)  # from its centre


@dataclass(frozen=True)
class Frame:
    """Scales each axis; first projects x and y about the cloud's middle, if they do not measure true distance.

    A cloud whose z is not up is then turned about its origin, by the least turn that levels it."""

    metres_per_unit: tuple[float, float, float] = (1.0, 1.0, 1.0)
    crs: "CRS | None" = None
    projection: "Transformer | None" = None
    up: tuple[float, float, float] | None = None  # a unit vector along the file's axes, if the user gave one

    @cached_property
    def levelling(self) -> np.ndarray | None:
        """(3, 3): turns a vector along the file's axes into one whose z is up. None if the file's z is."""
        if self.up is None or self.up == (0.0, 0.0, 1.0):
            return None
        x, y, z = self.up
        return rotation_matrix((y, -x, 0, 1 + z) if x or y else (1, 0, 0, 0))

    @property
    def in_metres(self) -> bool:
        return self.metres_per_unit == (1.0, 1.0, 1.0) and self.projection is None

    @property
    def in_degrees(self) -> bool:
        return self.crs is not None and self.crs.is_geographic

    @property
    def is_on_earth(self) -> bool:
        """A site grid is not."""
        return self.crs is not None and (self.crs.is_projected or self.crs.is_geographic)

    def to_metres(self, coordinates: ArrayLike) -> np.ndarray:
        """(..., 3) in the file's coordinates to float64 metres."""
        xyz = np.asarray(coordinates, np.float64)
        if not self.in_metres:
            xyz = xyz * self.metres_per_unit
        if self.projection is not None:
            xyz[..., 0], xyz[..., 1] = self.projection.transform(xyz[..., 0], xyz[..., 1])
        if self.levelling is None:
            return xyz
        with np.errstate(invalid="ignore"):  # of points with no position
            return xyz @ self.levelling.T

    def from_metres(self, xyz: ArrayLike) -> np.ndarray:
        """(..., 3) metres to the file's coordinates."""
        coordinates = self.along_axes(xyz)
        if self.projection is not None:
            x, y = self.projection.transform(coordinates[..., 0], coordinates[..., 1], direction="INVERSE")
            coordinates[..., 0], coordinates[..., 1] = x, y
        return coordinates / self.metres_per_unit

    def along_axes(self, vectors: ArrayLike) -> np.ndarray:
        """A copy of (..., 3) vectors whose z is up, such as velocities, along the file's own axes."""
        copy = np.array(vectors, np.float64)
        return copy if self.levelling is None else copy @ self.levelling

    def box_to_metres(self, box: ArrayLike) -> np.ndarray:
        """The (2, 3) box in metres that lies inside a box in the file's coordinates, whose edges may bend or lean."""
        low, high = np.reshape(box, (2, 3))
        if self.levelling is not None:
            spread, half = np.abs(self.levelling), (high - low) * self.metres_per_unit / 2
            # Where the file's box is thin, a level one of the same shape pokes out of it, and is shrunk until it fits.
            with np.errstate(invalid="ignore", divide="ignore"):
                level_half = spread @ half * (half / (spread.T @ spread @ half)).min()
            return self.to_metres((low + high) / 2) + np.outer((-1, 1), level_half if (half > 0).all() else 0 * half)
        if self.projection is None:
            return self.to_metres([low, high])
        grid = self.to_metres(np.stack(np.meshgrid(*np.linspace(low, high, 17).T, indexing="ij"), axis=-1))
        faces = [np.moveaxis(grid[..., axis], axis, 0) for axis in range(3)]
        return np.array([[face[0].max() for face in faces], [face[-1].min() for face in faces]])

    def describe(self) -> str:
        across, _, up = (unit_name(scale) for scale in self.metres_per_unit)
        if self.projection is not None:
            return f"x, y in {'degrees' if self.in_degrees else 'map units'}, projected to true metres; z in {up}"
        units = across if across == up else f"x, y in {across}; z in {up}"
        if self.up is None or self.levelling is None:
            return units
        return f"{units}, levelled by {np.degrees(np.arccos(self.up[2])):.0f} degrees"


def has_position(coordinates: np.ndarray) -> np.ndarray:
    """(N,) bool. Column by column is several times as fast as `all(axis=1)`."""
    x, y, z = np.isfinite(coordinates).T
    return x & y & z


def frame_of(crs: "CRS", coordinates: np.ndarray, height_unit_m: float | None = None) -> Frame:
    """The frame of points in `crs`. Heights with no stated unit share that of x and y, or are metres beside degrees."""
    rows = np.flatnonzero(has_position(coordinates))
    sample = coordinates[rows[:: len(rows) // 1000 + 1]] if len(rows) else np.zeros((1, 3))
    middle = np.median(sample, axis=0)
    if crs.is_vertical and len(crs.axis_info) == 1:
        raise InputError(f"{crs.name} is a system of heights alone; give that of x and y too, as in EPSG:2991+6360")
    across = crs.axis_info[0].unit_conversion_factor if not crs.is_geographic else 1.0
    for axis in crs.axis_info:
        if axis.direction == "down":
            raise InputError(f"its z is a depth ({crs.name}); convert it to heights")
        if axis.direction == "up":
            height_unit_m = axis.unit_conversion_factor
    up = height_unit_m or across
    # Some writers call any grid geocentric, so the coordinates decide.
    if crs.is_geocentric and EARTH_SURFACE_M[0] < np.linalg.norm(middle) * across < EARTH_SURFACE_M[1]:
        raise InputError(f"its coordinates are Earth-centred ({crs.name}), so z is not up; project it first")
    spread = np.median(np.abs(sample[:, 1] - middle[1]))
    if crs.is_geographic and (abs(middle[0]) > 360 or abs(middle[1]) > 90 or spread > MAX_SPREAD_DEG):
        raise InputError(f"its coordinates are not a survey's degrees, as {crs.name} says; correct it with --crs")
    projection = _true_scale_projection(crs, middle) if crs.is_geographic or crs.is_projected else None
    return Frame((1.0, 1.0, up), crs, projection) if projection else Frame((across, across, up), crs)


def _true_scale_projection(crs: "CRS", middle: np.ndarray) -> "Transformer | None":
    """A transverse Mercator centred on the cloud, or None if the file's own grid will do."""
    from pyproj import Transformer
    from pyproj.crs import ProjectedCRS
    from pyproj.crs.coordinate_operation import TransverseMercatorConversion

    flat = crs.to_2d()
    geographic = flat.geodetic_crs
    longitude, latitude = Transformer.from_crs(flat, geographic, always_xy=True).transform(*middle[:2])
    if not np.isfinite(longitude + latitude):
        return None
    conversion = TransverseMercatorConversion(latitude_natural_origin=latitude, longitude_natural_origin=longitude)
    projection = Transformer.from_crs(flat, ProjectedCRS(conversion, geodetic_crs=geographic), always_xy=True)
    if crs.is_projected:
        x, y = projection.transform(middle[0] + np.array([0, 1, 0]), middle[1] + np.array([0, 0, 1]))
        scales = np.hypot(x[1:] - x[0], y[1:] - y[0]) / crs.axis_info[0].unit_conversion_factor
        if np.abs(scales - 1).max() < MAX_SCALE_ERROR:
            return None
    return projection
