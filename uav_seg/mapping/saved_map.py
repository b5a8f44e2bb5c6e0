"""The drone's map as a file: occupied cells and their classes. Free space goes stale, so it is never saved.

The file is an ordinary .npz cloud of voxels with a format version, so every command that reads clouds reads it.
"""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from uav_seg.cloud.classes import LAS_CODES
from uav_seg.cloud.cloud import CLASSIFICATION, Cloud
from uav_seg.errors import InputError
from uav_seg.io.clouds import write_cloud
from uav_seg.io.formats.arrays import MAP_VERSION, MAP_VERSION_KEY
from uav_seg.mapping.live_map import LiveMap

_MERGE_CELLS = 1_000_000


class WholeMap(LiveMap):
    """Also keeps the cells that the window leaves behind, so its memory grows with the land covered."""

    def reset(self) -> None:
        super().reset()
        self._left: list[tuple[np.ndarray, np.ndarray]] = []  # newest first

    def to_keep(self) -> tuple[np.ndarray, np.ndarray]:
        return self._merged([super().to_keep(), *self._left])

    def _move_to(self, corner: np.ndarray) -> None:
        xyz, labels = super().to_keep()
        super()._move_to(corner)
        cells = self._in_cells(xyz)
        left = ((cells < 0) | (cells > self.state.shape)).any(axis=1)
        self._left.insert(0, (xyz[left], labels[left]))
        if sum(len(part) for part, _ in self._left[:-1]) > max(len(self._left[-1][0]), _MERGE_CELLS):
            self._left = [self._merged(self._left)]

    def _merged(self, parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        """Each cell once, with the newest label that it was given."""
        xyz, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
        cells = np.floor(xyz / self.field.voxel)
        order = np.lexsort((labels == 0, *cells.T))
        rows = order[np.diff(cells[order], axis=0, prepend=np.inf).any(axis=1)]
        return xyz[rows], labels[rows]


def save_map(path: str | Path, map: LiveMap) -> None:
    """Writes the map, in the odometry's frame, to a .npz file."""
    if Path(path).suffix.lower() != ".npz":
        raise InputError(f"{path}: a saved map's suffix must be .npz")
    xyz, labels = map.to_keep()
    if not len(xyz):
        raise InputError(f"{path}: not written, because the map is empty")
    header = {MAP_VERSION_KEY: np.array(MAP_VERSION)}
    write_cloud(path, Cloud(xyz, {CLASSIFICATION: LAS_CODES[labels]}, point_size_m=map.field.voxel, header=header))


def is_saved_map(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return f"{MAP_VERSION_KEY}.npy" in archive.namelist()
    except (OSError, BadZipFile):
        return False
