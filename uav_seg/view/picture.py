"""A cloud and the paths through it, from above and from the side. Points are rasterised here, for speed."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from PIL import Image, ImageDraw
from scipy.ndimage import maximum_filter, minimum_filter

from uav_seg.cloud.classes import COLOURS, Label
from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.io.outputs.own_files import DPI
from uav_seg.lines.model import Envelope, Lines, to_the_right

SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
THIN = (Label.WIRE, Label.TOWER, Label.INSULATOR)  # drawn over everything else, or they would vanish
INK, START, GOAL = "#14213d", "#ffffff", "#ffd60a"
PAPER, HATCH = (244, 247, 251), (190, 197, 207)
IMPLIED, POSSIBLE = "implied wire", "room left for unseen wires"
BANDS = {POSSIBLE: (150, 110, 210, 40), IMPLIED: (31, 120, 209, 85)}  # RGBA; the last is drawn on top
_HATCH_PIXELS = 9
_ON_A_WIRE_M = 2.0  # a thinner envelope is a fit's own error, and would only hide its returns
# Inches: the figure, then left, bottom, width and height of the top view and of the side view.
SIDE_BY_SIDE = ((14.0, 7.2), (1.0, 1.1, 5.3, 5.3), (7.1, 1.1, 6.65, 5.3))
STACKED = ((14.0, 10.0), (1.0, 4.7, 12.75, 4.5), (1.0, 1.1, 12.75, 2.7))

Covers = Callable[[np.ndarray], np.ndarray]  # which of (N, 2) places were surveyed


def check_picture_path(path: str | Path) -> None:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: not a picture format; the suffix must be one of {' '.join(SUFFIXES)}")


def draw(
    path: str | Path,
    xyz: np.ndarray,
    labels: np.ndarray | None,
    paths: Sequence[np.ndarray] = (),
    title: str = "",
    lines: Lines | None = None,
    covers: Covers | None = None,
) -> None:
    """Draws the part of the cloud round `paths`, each (M, 3) metres. Without labels, colour shows height.

    `lines` and `covers` show why a path avoids empty air: wires that did not return, and land that was not surveyed.
    """
    check_picture_path(path)
    paths = [np.asarray(line, float) for line in paths if len(line)]
    focus = np.vstack(paths) if paths else bulk(xyz)
    low, high = focus.min(axis=0), focus.max(axis=0)
    border = max((0.25 if paths else 0.03) * (high - low).max(), 2.0)
    width, depth, _ = high - low + 2 * border
    size, *boxes = STACKED if width > 2 * depth and width > 150 else SIDE_BY_SIDE
    figure = Figure(size, DPI)
    top, side = (figure.add_axes(tuple(np.divide(box, size * 2))) for box in boxes)

    half = max(width / boxes[0][2], depth / boxes[0][3]) * np.array(boxes[0][2:]) / 2
    window = np.array([(low + high)[:2] / 2 - half, (low + high)[:2] / 2 + half])
    (west, south), (east, north), (x, y, z) = *window, xyz.T
    shown = np.flatnonzero((x >= west) & (x < east) & (y >= south) & (y < north) & np.isfinite(z))
    xyz, labels = xyz[shown], None if labels is None else labels[shown]
    heights = bulk(xyz)[:, 2] if len(xyz) else np.array([low[2], high[2]])
    colours = point_colours(xyz[:, 2], labels, heights)
    thin = np.zeros(len(xyz), bool) if labels is None else np.isin(labels, THIN)
    # Among bare obstacles, a ceiling or a canopy would hide what the paths go round.
    cut = high[2] + 0.5 if paths and labels is None else np.inf
    below = xyz[:, 2] < cut
    bare = _pixels_outside(covers, window, _shape(top)) if covers else None
    draw_view(top, xyz[below], colours[below], thin[below], paths, window, bare)
    unseen = _unseen_wires(lines or Lines())
    named = _draw_bands(top, unseen, window)
    top.set(xlabel="x (m)", ylabel="y (m)")
    top.set_title("From above" + ("" if below.all() else f", below z = {cut:.1f} m"), loc="left", fontsize=11)
    named |= _side_view(side, xyz, colours, thin, paths, focus, border, unseen)

    figure.text(0.5, 1 - 0.3 / size[1], title, ha="center", va="center", size=13, weight="bold", parse_math=False)
    handles: list[Artist] = [*legend_handles(labels, bool(paths))]
    for name in sorted(named):
        colour = np.divide(BANDS[name], 255)
        handles.append(Patch(fc=colour, ec=colour[:3], ls="--", label=name))
    if bare is not None and bare.any():
        handles.append(Patch(fc="white", ec=np.divide(HATCH, 255), hatch="////", label="not surveyed"))
    if handles:
        spacing = {"columnspacing": 1.2, "handletextpad": 0.5, "handlelength": 1.5}
        figure.legend(handles=handles, loc="lower center", ncols=len(handles), frameon=False, **spacing)
    with atomic_path(path) as temporary:
        figure.savefig(temporary)


def bulk(xyz: np.ndarray) -> np.ndarray:
    """The (2, 3) box round the points, strays left out."""
    sample = xyz[:: len(xyz) // 100_000 + 1]
    if not len(sample := sample[np.isfinite(sample).all(axis=1)]):
        return np.zeros((2, 3))
    low, high = np.percentile(sample, [1, 99], axis=0)
    reach = (high - low).max() / 2
    near = sample[((sample >= low - reach) & (sample <= high + reach)).all(axis=1)]
    return np.array([near.min(axis=0), near.max(axis=0)])


def point_colours(z: np.ndarray, labels: np.ndarray | None, heights: np.ndarray) -> np.ndarray:
    """(N, 3) uint8 by label or, with none, by height within the low and high of `heights`."""
    if labels is not None:
        return COLOURS[labels]
    return colormaps["viridis"](0.3 + 0.65 * (z - heights[0]) / max(heights[1] - heights[0], 1e-3), bytes=True)[:, :3]


def _side_view(
    axes: Axes,
    xyz: np.ndarray,
    colours: np.ndarray,
    thin: np.ndarray,
    paths: list[np.ndarray],
    focus: np.ndarray,
    border: float,
    unseen: dict[str, np.ndarray],
) -> set[str]:
    """Looks across the first path, at a slice just wide enough to hold them all. Gives the names of its bands."""
    course = paths[0][-1, :2] - paths[0][0, :2] if paths else np.eye(2)[np.argmax(np.ptp(focus, axis=0)[:2])]
    x, y = course / np.hypot(*course) if np.hypot(*course) > 0.01 else (1.0, 0.0)
    turn = np.array([[x, 0, y], [y, 0, -x], [0, 1, 0]])  # to: along the course, up, toward the viewer
    origin = np.array([*focus[0, :2], 0.0])
    points, focus, *paths = ((line - origin) @ turn for line in (xyz, focus, *paths))
    low, high = focus.min(axis=0) - border, focus.max(axis=0) + border
    spare = 0.6 * border  # of depth: what stands well in front of the paths would hide what they pass
    kept = (points[:, 0] > low[0]) & (points[:, 0] < high[0])
    kept &= (points[:, 2] > low[2] + spare) & (points[:, 2] < high[2] - spare) if paths else True
    heights = np.concatenate([focus[:, 1], bulk(points[kept])[:, 1] if kept.any() else []])
    tall = 1.15 * np.ptp(heights) + 1.0
    aspect = axes.bbox.height / axes.bbox.width
    wide = max(high[0] - low[0], tall / aspect)
    stretch = max(int(0.5 * wide * aspect / tall), 1)
    corner = np.array([(low[0] + high[0] - wide) / 2, heights.min() - 0.06 * tall])
    window = np.array([corner, corner + np.array([wide, wide * aspect / stretch])])
    draw_view(axes, points[kept], colours[kept], thin[kept], paths, window)
    axes.set(xlabel="along the course (m)" if paths else "distance (m)", ylabel="z (m)")
    axes.set_title("From the side" + (f", heights × {stretch}" if stretch > 1 else ""), loc="left", fontsize=11)
    # A line that is crossed at a slant would smear over the path, so only the part that the paths meet is drawn.
    near, far = (focus[:, 2].min(), focus[:, 2].max()) if paths else (-np.inf, np.inf)
    turned = {name: (pieces - origin) @ turn for name, pieces in unseen.items()}
    met = {
        name: own[(own[..., 2].max(axis=1) >= near) & (own[..., 2].min(axis=1) <= far)] for name, own in turned.items()
    }
    return _draw_bands(axes, met, window)


def _unseen_wires(lines: Lines) -> dict[str, np.ndarray]:
    """By name in the legend: (N, 8, 3) corners of the pieces of their envelopes."""
    possible = [*lines.possible, *(envelope for span in lines.spans for envelope in span.doubt)]
    possible = [one for one in possible if (one.top - one.bottom).max() > _ON_A_WIRE_M]
    return {
        name: np.concatenate([np.empty((0, 8, 3)), *map(_pieces, envelopes)])
        for name, envelopes in ((POSSIBLE, possible), (IMPLIED, lines.implied))
    }


def _pieces(envelope: Envelope) -> np.ndarray:
    aside = np.outer(envelope.half_width_m, to_the_right(envelope.heading))
    round_it = ((1, envelope.top), (1, envelope.bottom), (-1, envelope.bottom), (-1, envelope.top))
    hoops = np.stack([np.column_stack([envelope.xy + right * aside, z]) for right, z in round_it], axis=1)
    return np.concatenate([hoops[:-1], hoops[1:]], axis=1)


def _draw_bands(axes: Axes, unseen: dict[str, np.ndarray], window: np.ndarray) -> set[str]:
    """One even tint for each kind, however its pieces overlap, with a dashed edge. Gives the names that show."""
    shape, named = _shape(axes), set()
    image = np.zeros((shape[1], shape[0], 4), np.uint8)
    faces = [[0, 1, 2, 3], [4, 5, 6, 7], *([k, (k + 1) % 4, (k + 1) % 4 + 4, k + 4] for k in range(4))]
    for name, pieces in unseen.items():
        pixels = (pieces[..., :2] - window[0]) / (window[1] - window[0]) * shape
        pixels = pixels[((pixels.max(axis=1) >= 0) & (pixels.min(axis=1) < shape)).all(axis=1)]
        pen = ImageDraw.Draw(mask := Image.new("1", tuple(shape.tolist())))
        for face in pixels[:, faces].reshape(-1, 8).tolist():
            pen.polygon(face, fill=1)
        if (inside := np.array(mask)).any():
            rows, columns = np.nonzero(inside & ~minimum_filter(inside, 3))
            dash = (rows // 5 + columns // 5) % 2 == 0
            image[inside] = BANDS[name]
            image[rows[dash], columns[dash], 3] = 255
            named.add(name)
    if named:
        axes.imshow(image, origin="lower", extent=tuple(window.T.ravel()), aspect="auto", interpolation="nearest")
    return named


def _shape(axes: Axes) -> np.ndarray:
    return np.array([axes.bbox.width, axes.bbox.height]).round().astype(int)


def _pixels_outside(covers: Covers, window: np.ndarray, shape: np.ndarray) -> np.ndarray:
    middles = (np.indices(shape[::-1].tolist()).reshape(2, -1)[::-1].T + 0.5) / shape
    return ~covers(window[0] + middles * (window[1] - window[0])).reshape(shape[::-1])


def draw_view(
    axes: Axes,
    points: np.ndarray,
    colours: np.ndarray,
    thin: np.ndarray,
    paths: list[np.ndarray],
    window: np.ndarray,
    unsurveyed: np.ndarray | None = None,
) -> None:
    """`points` and `paths` are across, up and toward the viewer. `unsurveyed` pixels are hatched behind the points."""
    shape = _shape(axes)
    image = np.full((shape[1], shape[0], 3), PAPER, np.uint8)
    if unsurveyed is not None:
        rows, columns = np.arange(shape[1])[:, None], np.arange(shape[0])
        image[unsurveyed] = 255
        image[unsurveyed & ((rows - columns) % _HATCH_PIXELS == 0)] = HATCH
    _raster(image, points, colours, thin, window)
    axes.imshow(image, origin="lower", extent=tuple(window.T.ravel()), aspect="auto", interpolation="nearest")
    many = len(paths) > 4
    for line in paths:
        width = 1.0 if many else 2.2
        halo = [withStroke(linewidth=width + 1.4, foreground="white")]
        axes.plot(*line[:, :2].T, color=INK, lw=width, path_effects=halo)
        for end, marker, fill in ((line[0], "o", START), (line[-1], "D", GOAL)):
            axes.plot(*end[:2], marker, ms=4 if many else 8, mfc=fill, mec=INK, zorder=3)
    axes.set(xlim=window[:, 0], ylim=window[:, 1])
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=6)
    axes.tick_params(labelsize=9, color="#999999")
    axes.spines[:].set_color("#bbbbbb")


def _raster(image: np.ndarray, points: np.ndarray, colours: np.ndarray, thin: np.ndarray, window: np.ndarray) -> None:
    """The nearest point colours each pixel, and steps in depth are darkened so that shapes stand out."""
    shape = np.array(image.shape[1::-1])
    pixel_m = (window[1] - window[0]) / shape
    pixel = np.floor((points[:, :2] - window[0]) / pixel_m).astype(np.int64)
    inside = np.flatnonzero(((pixel >= 0) & (pixel < shape)).all(axis=1))
    if not len(inside):
        return
    cell = pixel[:, 1] * shape[0] + pixel[:, 0]
    depth = np.clip((points[:, 2] - np.median(points[inside, 2])) / pixel_m[0], -1e5, 1e5)  # in pixels
    key = ((depth + 2e5) * 16).astype(np.int64) << 30 | np.arange(len(points))  # SciPy's filters keep 53 bits
    for chosen, is_thin in ((inside[~thin[inside]], False), (inside[thin[inside]], True)):
        nearest = np.zeros(shape[::-1], np.int64)
        np.maximum.at(nearest.reshape(-1), cell[chosen], key[chosen])
        nearest = maximum_filter(nearest, 2 if is_thin else _dot_size(nearest > 0))
        filled, index = nearest > 0, nearest % 2**30
        light = np.ones(filled.shape)
        if not is_thin:
            surface = np.where(filled, depth[index], -np.inf)
            step = maximum_filter(surface, 3)[filled] - surface[filled]
            light[filled] = 0.62 + 0.45 * np.exp(-step / 6)
        image[filled] = np.minimum(colours[index[filled]] * light[filled, None], 255)


def _dot_size(hit: np.ndarray) -> int:
    """Dots wide enough to close the gaps between points."""
    spacing = np.sqrt(maximum_filter(hit, 15).sum() / max(hit.sum(), 1))
    return int(np.clip(np.ceil(1.5 * spacing), 2, 9))


def legend_handles(labels: np.ndarray | None, has_paths: bool) -> list[Line2D]:
    present: list[int] = [] if labels is None else np.flatnonzero(np.bincount(labels)).tolist()
    handles = [
        Line2D([], [], ls="", marker="s", ms=9, color=COLOURS[label] / 255, label=Label(label).name.lower())
        for label in present
    ]
    if has_paths:
        handles.append(Line2D([], [], color=INK, lw=2.2, label="trajectory"))
        for name, marker, fill in (("start", "o", START), ("goal", "D", GOAL)):
            handles.append(Line2D([], [], ls="", marker=marker, ms=8, mfc=fill, mec=INK, label=name))
    return handles
