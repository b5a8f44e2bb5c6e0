"""One slanted view of a flight through a labelled cloud."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from uav_seg.cloud.classes import COLOURS
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.io.outputs.own_files import DPI
from uav_seg.sim.world.terrain import Terrain, on_ground
from uav_seg.view.picture import INK, THIN, draw_view, legend_handles

SLANT_DEG = 24.0
ROWS_PER_PLUMB_LINE = 10


def draw_birds_eye(
    path: Path, xyz: np.ndarray, labels: np.ndarray, flown: np.ndarray, terrain: Terrain, title: str
) -> None:
    """Seen from the right of the course. Plumb lines to the ground show the path's height."""
    course, slant = np.arctan2(*(flown[-1] - flown[0])[1::-1]), np.radians(SLANT_DEG)
    across = np.array([np.cos(course), np.sin(course), 0.0])
    toward = np.array([np.sin(course) * np.cos(slant), -np.cos(course) * np.cos(slant), np.sin(slant)])
    turn = np.column_stack([across, np.cross(toward, across), toward])
    line, shadow = flown @ turn, on_ground(terrain.height, flown[:, :2]) @ turn

    figure = Figure((14.0, 6.6), DPI)
    axes = figure.add_axes((0.0, 0.07, 1.0, 0.85))
    axes.set_axis_off()
    focus, shape = np.vstack([line, shadow])[:, :2], np.array([1.0, axes.bbox.height / axes.bbox.width])
    centre, half = (focus.min(axis=0) + focus.max(axis=0)) / 2, (np.ptp(focus, axis=0) / shape).max() * 0.75 * shape
    draw_view(
        axes, xyz @ turn, COLOURS[labels], np.isin(labels, THIN), [line], np.array([centre - half, centre + half])
    )
    plumb_lines = np.stack([line, shadow], axis=1)[::-ROWS_PER_PLUMB_LINE, :, :2]
    axes.add_collection(LineCollection([*plumb_lines, shadow[:, :2]], colors=INK, lw=0.7, alpha=0.45, zorder=1))

    figure.text(0.5, 0.96, title, ha="center", va="center", size=13, weight="bold", parse_math=False)
    handles = legend_handles(labels, True)
    figure.legend(handles=handles, loc="lower center", ncols=len(handles), frameon=False)
    with atomic_path(path) as temporary:
        figure.savefig(temporary)
