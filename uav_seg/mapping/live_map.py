"""The drone's own map: a window that moves with it, built scan by scan."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SensorModel
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.lines.catenary import Wire
from uav_seg.mapping.boxes import joined
from uav_seg.mapping.distance_field import CAP_CELLS, DistanceField, add_obstacles
from uav_seg.mapping.live import cells, clearing, window
from uav_seg.mapping.live.cell_margins import boxes_of, outgrown, settle
from uav_seg.mapping.live.cells import BLOCK, FREE, OCCUPIED, UNKNOWN
from uav_seg.mapping.live.field import FieldUpdate, LiveField, ObstaclesNear
from uav_seg.mapping.live.forgotten import Forgotten
from uav_seg.mapping.live.free_space import clearance, open_cells, steepest
from uav_seg.mapping.live.lidars import TICK_S, LidarState
from uav_seg.mapping.live.range_image import RangeImage, range_image, without_blocked
from uav_seg.mapping.live.shore import shore_layer
from uav_seg.mapping.live.strays import Strays, beside_cells, judge_strays, on_surfaces
from uav_seg.mapping.live.supports import mark_supports
from uav_seg.mapping.live.trails import off_trails, vacate_trails
from uav_seg.mapping.live.votes import vote
from uav_seg.mapping.live.wire_candidates import look_round, mark_alone
from uav_seg.mapping.live.wires import Changes, Wires
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.mapping.tracks.model import Tracks
from uav_seg.runtime.threads import alongside

__all__ = ["FREE", "OCCUPIED", "UNKNOWN", "LiveMap"]

Sensors = SensorModel | None | Sequence[SensorModel | None]  # one for each LiDAR; None infers the field of view

VOXEL_M = 0.5
_UPKEEP_PERIOD_S, _SUPPORTS_PERIOD_S = 0.25, 0.55
_EXACT_M = 32.0  # farther off, the field may lag behind a box that grows within its cell
_SURE_SHARE = 0.65  # of a sensor's range; beyond, silence is usual


class LiveMap:
    """Occupied, free and unknown cells, their classes, and the distance field. It is not thread-safe."""

    def __init__(self, config: Config, sensor: Sensors) -> None:
        self._voxel = config.map.voxel_m or VOXEL_M
        self._shape = window.window_shape(config.map.window_m, self._voxel)
        margins = config.margins.by_label()  # cells hold single precision, which must not round a margin down
        single = margins.astype(np.float32)
        self._margins = np.where(single < margins, np.nextafter(single, np.float32(np.inf)), single).astype(np.float64)
        sensors = sensor if isinstance(sensor, Sequence) else [sensor]
        self.lidar_names = ["the LiDAR"] if len(sensors) == 1 else [f"LiDAR {n + 1}" for n in range(len(sensors))]
        self._lidars = list(map(LidarState, sensors, self.lidar_names))
        self.reset()

    def reset(self) -> None:
        """Forgets everything but the sensors."""
        self._table = cells.empty_table(self._shape)
        self._strays = Strays()
        self._wires = Wires(self._table, self._strays, self._margins[Label.WIRE])
        self._field = LiveField(self._table, self._voxel, self._margins, self._wires.run_ons_near)
        window.claim_memory(self._table, self.field.depth)
        self.state = self._table.state
        self.fault: str | None = None
        self.scans = 0
        self._forgotten = Forgotten()
        self._corner: np.ndarray | None = None  # of the window, in blocks from the world's origin
        self._clock = self._upkeep_time = self._supports_time = 0.0
        self._eye = np.zeros(3)  # the sensor, in cells
        for lidar in self._lidars:
            lidar.reset()

    # One scan's update, in the order that it runs.

    def add_scan(self, scan: Scan, moving: np.ndarray | None = None) -> None:
        """`moving` marks the returns of tracked things: they stop rays, but occupy no cell."""
        if not (np.isfinite(scan.origin).all() and np.isfinite(scan.rotation).all()):
            raise InputError("a scan's pose is not finite")
        xyz, origin = _points(scan.xyz), np.array(scan.origin, np.float64)
        if moving is not None and np.shape(moving) != (len(xyz),):
            raise InputError(f"{len(xyz)} returns came with {np.size(moving)} marks of what moves")
        still = xyz[~np.asarray(moving, bool)] if moving is not None and np.any(moving) else xyz
        lidar = self._lidars[scan.lidar]
        self._clock, self.scans = lidar.advance(scan, self._clock), self.scans + 1
        self._follow(origin)
        image = range_image(xyz, origin, scan.rotation, lidar.sensor, self.field.origin, self._voxel)
        self._eye = image.eye.position
        touched, hanging = self._occupy(still, lidar.sensor, image)
        hit = self._settle(touched)
        with alongside(hit.run, hit.is_long):  # nothing in this block reads or writes the field
            changes = self._upkeep(hanging, lidar.sensor, self._clear(lidar, image, scan))
        if len(changes.slots):
            self._settle(changes.slots).run_shared()
        if len(changes.added) or len(changes.removed):
            add_obstacles(self.field, self._wires.obstacles(changes.added))
            self._field.take_out(self._wires.obstacles(changes.removed))
        self._field.rebuild_stale(self._eye)

    def _follow(self, position: np.ndarray) -> None:
        """Keeps a position near the middle of the window."""
        corner = window.corner_for(self._table, position / (BLOCK * self._voxel), self._corner)
        if corner is not None:
            self._move_to(corner)

    def _move_to(self, corner: np.ndarray) -> None:
        previous, self._corner = self._corner, corner
        moved = self.field._replace(origin=corner * (BLOCK * self._voxel))
        if previous is None:
            self._field.grid = moved
            if self.prior is not None:
                self.rebuild_field()
            return
        blocks = np.array(self._table.blocks.shape)
        steps = np.clip(corner - previous, -blocks, blocks).astype(np.int64)
        self._forgotten.add(self._boxes(window.leaving(self._table, steps * BLOCK)))
        self._field.grid = moved
        with alongside(partial(window.slide, self.field.depth, steps * BLOCK)):
            window.move_window(self._table, steps)
        self._field.rebuild_ends(steps * BLOCK)
        for view in (view for lidar in self._lidars for view in lidar.views):
            view.eye.position[:] -= (corner - previous) * BLOCK

    def _occupy(self, xyz: np.ndarray, sensor: SensorModel, image: RangeImage) -> tuple[np.ndarray, np.ndarray]:
        """Enters the returns that are not strays. Lists their cells, and those of them that may hang in the air."""
        table, voxel = self._table, self._voxel
        near = sensor.wire_range_m / voxel
        far = max(min(_SURE_SHARE * sensor.max_range_m, clearing.SEEN_THROUGH_M) / voxel, near)
        sure = max(near, far / 2)
        corner, now = self.field.origin, self._clock
        again, new = cells.add_hits(table, xyz, corner, voxel, now, False)
        plain = on_surfaces(image, new, corner, voxel, near)
        first, new = cells.add_hits(table, new[plain], corner, voxel, now, True)[0], new[~plain]
        places = self._in_cells(new)
        beside = beside_cells(table, places, self._eye)
        forms = judge_strays(table, places[~beside], image, voxel, sure, far)
        earlier, borne_out = self._strays.add(new[~beside], forms, corner + self._eye * voxel, now)
        late = cells.add_hits(table, earlier, corner, voxel, now - TICK_S / 2, True)[0]  # as a scan of their own
        last = cells.add_hits(table, np.vstack([new[beside], borne_out]), corner, voxel, now, True)[0]
        touched = np.concatenate([again, first, np.union1d(late, last)])
        hanging = look_round(table, touched, image, voxel, sure, far)
        mark_alone(table, hanging, self._eye, voxel)
        return touched, hanging

    def _settle(self, slots: np.ndarray) -> FieldUpdate:
        """Gives cells their margins, and readies those that changed for the field."""
        return self._field.update_for(settle(self._table, slots, self._margins, self._eye, _EXACT_M / self._voxel))

    def _clear(self, lidar: LidarState, image: RangeImage, scan: Scan) -> RangeImage:
        """Empties the cells that have gone and frees unknown ones. Gives the picture as far as it can be believed."""
        near, far = lidar.sensor.min_range_m / self._voxel, lidar.sensor.wire_range_m / self._voxel
        seen, expected = clearing.sight(self._table, image, max(clearing.SEEN_THROUGH_M / self._voxel, far), far)
        usable = lidar.is_working(len(scan.xyz), expected) and not cells.is_full(self._table)
        self.fault = self._fault()
        if not usable:
            lidar.views.clear()
            return image._replace(visible=np.zeros_like(image.visible))
        shade = clearing.known_surfaces(seen, image, far)
        if len(scan.blocked):  # only now, so that a covered LiDAR is still a fault
            image = without_blocked(image, scan.blocked)
            seen = clearing.Sighting(*(column[image.visible[seen.pixels]] for column in seen))
        clearing.clear_gone(self._table, seen, image, self._voxel, near, far, self._clock)
        view, shore = clearance(image, shade), shore_layer(self._table, self._voxel)
        open_cells(self.state, view, lidar.views, near, far, steepest(lidar.sensor, image.eye), shore)
        lidar.views.append(view)
        return image

    def _fault(self) -> str | None:
        if cells.is_full(self._table):
            return "the map is full: use a larger map.voxel_m or a smaller map.window_m"
        if not any(lidar.has_echoed for lidar in self._lidars):
            return "the LiDAR has given no return yet: is it covered?"
        return next(filter(None, (lidar.fault(self._clock) for lidar in self._lidars)), None)

    def _upkeep(self, hanging: np.ndarray, sensor: SensorModel, image: RangeImage) -> Changes:
        """Looks for new wires. Now and then it fits the known ones and finds grown boxes, or judges supports."""
        is_due = self._clock - self._upkeep_time >= _UPKEEP_PERIOD_S
        changes = self._wires.update(self.field, image, hanging, sensor.wire_range_m, self._clock, is_due)
        if is_due:
            self._upkeep_time, more = self._clock, outgrown(self._table, self._eye, _EXACT_M / self._voxel)
        else:
            more = hanging[:0]
        if self._clock - self._supports_time >= _SUPPORTS_PERIOD_S * (1 + is_due):  # in another scan, if it can
            self._supports_time = self._clock
            more = np.concatenate([more, mark_supports(self._table, self._eye, self._voxel, _EXACT_M / self._voxel)])
        return changes._replace(slots=np.concatenate([more, changes.slots]))

    # What else goes in.

    def add_labels(self, xyz: np.ndarray, labels: np.ndarray, confidence: np.ndarray) -> None:
        """Votes on the classes of occupied cells. No label occupies or frees a cell."""
        xyz, labels, confidence = _points(xyz), np.asarray(labels), np.array(confidence, np.float32)
        if labels.shape != (len(xyz),) or confidence.shape != labels.shape:
            raise InputError(f"{len(xyz)} points came with {labels.size} labels and {confidence.size} confidences")
        known = np.where((labels > 0) & (labels < len(Label)), labels, Label.UNLABELLED).astype(np.uint8)
        self._settle(vote(self._table, self._in_cells(xyz), known, confidence, self._voxel)).run_shared()

    def forget_trails(self, movers: Tracks) -> None:
        """Takes out the earlier returns of things that surely move, as of the last scan."""
        if len(movers.radius):
            vacate_trails(self._table, movers, self.field.origin, self._voxel, self._clock)
            self._strays.held = off_trails(self._strays.held, movers, self._clock)

    def mark_free(self, low: np.ndarray, high: np.ndarray) -> None:
        """Frees the unknown cells that a small box touches: where the drone stands, or has flown."""
        if self._corner is None:
            self._follow((np.asarray(low) + high) / 2)
        first = np.clip(np.floor(self._in_cells(low)), 0, self._shape).astype(int)
        stop = np.clip(np.ceil(self._in_cells(high)), 0, self._shape).astype(int)
        box = self.state[first[0] : stop[0], first[1] : stop[1], first[2] : stop[2]]
        np.maximum(box, FREE, out=box)

    def set_prior(self, obstacles_near: ObstaclesNear) -> None:
        """Adds obstacles that no scan clears. They change no cell's state, so they never make space free."""
        self._field.prior = obstacles_near
        self.rebuild_field()

    def rebuild_field_round(self, low: np.ndarray, high: np.ndarray) -> None:
        """Takes out what another has drawn into the field within a box."""
        first, stop = np.floor(self._in_cells(low) - CAP_CELLS), np.ceil(self._in_cells(high) + CAP_CELLS)
        self._field.rebuild(first.astype(np.int64), stop.astype(np.int64))

    def rebuild_field(self) -> None:
        self._field.rebuild_all()

    # What comes out.

    @property
    def field(self) -> DistanceField:
        return self._field.grid

    @property
    def prior(self) -> ObstaclesNear | None:
        return self._field.prior

    @property
    def sensor(self) -> SensorModel:
        """What the planner steers by: the first LiDAR's field of view, with the shortest wire range of all."""
        return replace(self._lidars[0].sensor, wire_range_m=min(lidar.sensor.wire_range_m for lidar in self._lidars))

    @property
    def wires(self) -> list[Wire]:
        """The measured stretches, as last fitted, in world metres."""
        return self._wires.fits

    def obstacles_near(self, low: np.ndarray, high: np.ndarray) -> Obstacles:
        seen = self._boxes(self._field.slots_reaching(self._in_cells(low), self._in_cells(high)))
        others = self._field.others_near(np.array(low, np.float64), np.array(high, np.float64))
        return joined(seen, *others) if others else seen

    def occupied(self) -> tuple[np.ndarray, np.ndarray]:
        """The centres of occupied cells, (N, 3) in world metres, and their labels."""
        slots = cells.obstacle_slots(self._table)
        return self.field.origin + (self._table.cells["index"][slots] + 0.5) * self._voxel, self._boxes(slots).label

    def to_keep(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for a saved map, where labels alone set margins: what has a wire's margin by shape is a wire."""
        xyz, labels = self.occupied()
        by_shape = self._table.cells["margin"][cells.obstacle_slots(self._table)] > self._margins[labels]
        return xyz, np.where(by_shape, np.uint8(Label.WIRE), labels)

    def take_forgotten(self) -> Obstacles:
        """The obstacles that have left the window since the last call: the latest, if there were very many."""
        return self._forgotten.take()

    def _in_cells(self, xyz: np.ndarray) -> np.ndarray:
        return (np.asarray(xyz, np.float64) - self.field.origin) * (1 / self._voxel)

    def _boxes(self, slots: np.ndarray) -> Obstacles:
        least = self._margins[Label.UNLABELLED]
        return Obstacles(*boxes_of(self._table.cells, slots, self.field.origin, self._voxel, least))


def _points(xyz: np.ndarray) -> np.ndarray:
    points = np.require(xyz, np.float64, ["C", "W"])
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"points must have the shape (N, 3), not {points.shape}")
    return points
