"""The report's drawings, as numbers for its SVG: the map, and each span from the side and from above."""

import base64
import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from uav_seg.cloud.classes import Label
from uav_seg.inspection.coverage import Coverage, boxes_along, surveyed
from uav_seg.inspection.threats.findings import Finding
from uav_seg.lines.model import Envelope, Lines, Span
from uav_seg.lines.store import PointStore

WIDTH = 1000.0  # of every drawing, in SVG units
_MAP_HEIGHT, _SIDE_HEIGHT, _TOP_HEIGHT = 520.0, 280.0, 110.0
_BORDER_M = 30.0
_BUSY_BLOCK_POINTS = 100  # a block with fewer holds strays, which must not set the map's scale
# Indexed by Label. Quieter than the viewer's colours, so that findings stand out.
_COLOURS = np.array(
    [(170,) * 3, (176, 168, 186), (226, 219, 203), (112, 160, 108), (130, 152, 186), (150,) * 3, (70,) * 3, (70,) * 3]
)


@dataclass(frozen=True)
class View:
    """A rectangle of (across, up) metres, drawn WIDTH wide with y down."""

    low: np.ndarray
    high: np.ndarray
    height: float

    @property
    def scale(self) -> np.ndarray:
        return (WIDTH, self.height) / (self.high - self.low)

    def at(self, across: np.ndarray, up: np.ndarray) -> np.ndarray:
        return np.stack([(across - self.low[0]) * self.scale[0], (self.high[1] - up) * self.scale[1]], axis=-1)

    def points(self, across: np.ndarray, up: np.ndarray) -> str:
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in self.at(across, up).tolist() if np.isfinite(y))

    def plan(self, envelope: Envelope) -> str:
        return self.points(*envelope.in_plan().T)

    def ticks(self, axis: int) -> list[tuple[float, str]]:
        least = (self.high - self.low)[axis] / (6 if axis else 10)
        step = next(step for step in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least)) if step >= least)
        values = step * np.arange(math.ceil(self.low[axis] / step), math.floor(self.high[axis] / step) + 1)
        return [(place, f"{value:g}") for place, value in zip(self.at(values, values)[:, axis], values, strict=True)]


class Canvas:
    """Keeps, in each pixel of a view, the label of the return that is nearest the eye."""

    def __init__(self, view: View, pixel_m: float) -> None:
        self.view = view
        self._shape = np.clip((view.high - view.low) / pixel_m, 1, (1.5 * WIDTH, 1.5 * view.height)).astype(int)
        self._keys = np.full(self._shape[::-1], -np.inf)

    def paint(self, across: np.ndarray, up: np.ndarray, nearness: np.ndarray, labels: np.ndarray) -> None:
        x, y = np.floor(self.view.at(across, up) * self._shape / (WIDTH, self.view.height)).astype(int).T
        kept = (x >= 0) & (x < self._shape[0]) & (y >= 0) & (y < self._shape[1])
        keys = np.round(nearness * 20) * len(Label) + labels
        np.maximum.at(self._keys.ravel(), (y * self._shape[0] + x)[kept], keys[kept])

    def picture(self, relief: bool) -> str:
        """A data URL, clear where nothing returned. With `relief`, chance gaps are closed and the surface is lit."""
        keys, seen = self._keys, np.isfinite(self._keys)
        if relief:
            keys = keys[tuple(ndimage.distance_transform_edt(~seen, return_distances=False, return_indices=True))]
            seen = surveyed(seen, float(((self.view.high - self.view.low) / self._shape).min()))
        depth, labels = np.divmod(np.where(np.isfinite(keys), keys, 0), len(Label))
        colours = _COLOURS[labels.astype(int)].astype(float)
        if relief:
            rise = depth - np.pad(depth, ((1, 0), (1, 0)), "edge")[:-1, :-1]
            colours *= 1 + 0.13 * np.tanh(rise / 25)[..., None]
        pixels = np.pad(colours.clip(0, 255).astype(np.uint8), ((0, 0), (0, 0), (0, 1)), constant_values=255)
        image = Image.fromarray(pixels * seen[..., None])
        image.quantize(48, Image.Quantize.FASTOCTREE).save(file := io.BytesIO(), "PNG")
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


@dataclass(frozen=True)
class Overview:
    view: View
    picture: str


@dataclass(frozen=True)
class Profile:
    """Across is metres from the span's start. Up is the height in `side`, and metres to the left in `top`."""

    side: View
    top: View
    side_picture: str
    top_picture: str
    corridor_m: float  # the side view shows returns this near the centre line
    ground: list[tuple[float, float, str]]  # each stretch that was seen: its first and last x, and its SVG points
    unsurveyed: list[tuple[float, float]]  # the first and last x of each stretch
    limit: str  # SVG points of the clearance under the lowest conductor
    implied: list[tuple[str, str]]  # SVG points round each envelope, from the side and from above


def overview(store: PointStore, lines: Lines) -> Overview:
    modelled = [
        *(span.ends for span in lines.spans),
        *(tower.position[None, :2] for tower in lines.towers),
        *(envelope.xy for envelope in lines.onward),
    ]
    shown = np.concatenate(modelled or store.blocks(_BUSY_BLOCK_POINTS) or store.blocks()[:1] or [np.zeros((2, 2))])
    low, high = shown.min(axis=0) - _BORDER_M, shown.max(axis=0) + _BORDER_M
    half = np.array([WIDTH, _MAP_HEIGHT]) * ((high - low) / (WIDTH, _MAP_HEIGHT)).max() / 2
    canvas = Canvas(View((low + high) / 2 - half, (low + high) / 2 + half, _MAP_HEIGHT), 0.5)
    for box in store.blocks():
        if (box[0] < canvas.view.high).all() and (box[1] > canvas.view.low).all():
            patch = store.within(box)
            land = patch.labels != Label.WIRE
            x, y, z = patch.xyz.compress(land, axis=0).T
            canvas.paint(x, y, z, patch.labels[land])
    return Overview(canvas.view, canvas.picture(relief=True))


def profile(store: PointStore, span: Span, covered: Coverage, findings: list[Finding], clearance_m: float) -> Profile:
    curves = [conductor.curve(2.0) for conductor in span.conductors]
    rims = [np.column_stack([one.in_plan(), np.append(one.top, one.bottom[::-1])]) for one in span.implied]
    towers = [tower for tower in span.towers if tower]
    wires = np.concatenate([*curves, *rims] or [np.array([tower.position for tower in towers])])
    corridor = float(np.abs(span.offsets(wires)[1]).max() + clearance_m)
    marked = np.concatenate([wires, *(finding.position[None] for finding in findings)])
    reach = max(corridor, np.abs(span.offsets(marked)[1]).max()) + 10.0
    stations, ground = covered.stations, covered.ground

    bottom = np.nanmin([*ground, *(tower.position[2] for tower in towers), marked[:, 2].min() - clearance_m])
    top = max([*(tower.position[2] + tower.height_m for tower in towers), marked[:, 2].max()])
    side = View(np.array([stations[0], bottom - 2.0]), np.array([stations[-1], top + 4.0]), _SIDE_HEIGHT)
    above = View(np.array([stations[0], -reach]), np.array([stations[-1], reach]), _TOP_HEIGHT)
    side_canvas, top_canvas = Canvas(side, 0.2), Canvas(above, 0.5)
    for box in boxes_along(span, stations):
        patch = store.within(box, reach + 1.0)
        (along, right), z, labels = span.offsets(patch.xyz), patch.xyz[:, 2], patch.labels
        near, land = (np.abs(right) < corridor) & (labels != Label.GROUND), labels != Label.WIRE
        side_canvas.paint(along[near], z[near], right[near], labels[near])
        top_canvas.paint(along[land], -right[land], z[land], labels[land])

    heights = [np.interp(stations, span.offsets(curve)[0], curve[:, 2], np.nan, np.nan) for curve in curves]
    lowest = np.fmin.reduce([np.full(len(stations), np.nan), *heights])
    x = side.at(stations, stations)[:, 0]
    outlines = [(*span.offsets(rim), rim[:, 2]) for rim in rims]
    return Profile(
        side=side,
        top=above,
        side_picture=side_canvas.picture(relief=False),
        top_picture=top_canvas.picture(relief=True),
        corridor_m=corridor,
        ground=[(x[r][0], x[r][-1], side.points(stations[r], ground[r])) for r in _runs(np.isfinite(ground))],
        unsurveyed=[(x[max(r.start - 1, 0)], x[min(r.stop, len(x) - 1)]) for r in _runs(covered.unsurveyed)],
        limit=side.points(stations, lowest - clearance_m),
        implied=[(side.points(along, z), above.points(along, -right)) for along, right, z in outlines],
    )


def _runs(flags: np.ndarray) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(flags)[0])]
