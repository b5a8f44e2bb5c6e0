"""Near the take-off point: the climb from the ground, and the ways back to it that do not climb first."""

import numpy as np

from uav_seg.cloud.classes import HANGING, Label
from uav_seg.mapping.boxes import chosen
from uav_seg.mapping.obstacles import Obstacles
from uav_seg.missions.airspace import STEP_M, Airspace, Boxes
from uav_seg.planning.check import chord_slack
from uav_seg.planning.polylines import subdivide

LEVEL_RETURN_M = 50.0  # from nearer home, a DJI drone returns at its present height, whatever it is set to
_PAD_RADIUS_M = 2.0
_PAD_RELIEF_M = 2.0  # what stands lower than this round a take-off point is its ground
_GROUND_SEARCH_M = 16.0


def pad_at(place: np.ndarray, airspace: Airspace) -> np.ndarray | str:
    """The point on the ground at a place in plan, if the way straight up from it is clear; else why not."""
    if not airspace.is_surveyed(place, place):
        return "is on or beside land that the survey did not cover, or covered too sparsely"
    box = np.array([place, place])
    if not len((patch := airspace.store.within(box, _PAD_RADIUS_M)).xyz):
        return f"has no returns within {_PAD_RADIUS_M:g} m, as on water"
    # If the real ground is higher, a flight at heights over it is higher too, which is the safe side.
    pad = np.array([*place, np.quantile(patch.xyz[:, 2], 0.25)])
    if np.isin(patch.labels, (Label.GROUND, Label.BUILDING)).mean() < 0.25:  # a crop may be gone by the flight
        pad[2] = np.fmin(pad[2], airspace.store.within(box, _GROUND_SEARCH_M).ground(pad[None])[0])
    near = _near_home(airspace, pad, pad)
    line_m, least_m = airspace.margins[Label.WIRE], airspace.least_m
    # All boxes are solid below, so the foot of the climb is its worst point.
    for part, cause in (
        (np.isin(near.label, HANGING), f"{line_m:.1f} m of a wire or a tower, in plan"),
        (near.high[:, 2] > pad[2] + _PAD_RELIEF_M, f"{least_m:.1f} m of something over {_PAD_RELIEF_M:g} m tall"),
    ):
        if chord_slack(pad[None], Boxes(chosen(near, part)), 0.0).min() < 0:
            return f"is within {cause}"
    return pad


def can_return_level(way: np.ndarray, pad: np.ndarray, airspace: Airspace) -> bool:
    """Whether, from anywhere near home on the legs through (N, 3) corners, the level way to it is clear."""
    places = subdivide(way, STEP_M) if len(way) > 1 else way
    places = places[np.linalg.norm(places[:, :2] - pad[:2], axis=1) < LEVEL_RETURN_M + airspace.least_m]
    if not len(places):
        return True
    over_pad = np.column_stack([np.tile(pad[:2], (len(places), 1)), places[:, 2]])
    # One path, out to each place and back, is checked in one call.
    there_and_back = np.stack([over_pad, places, over_pad], axis=1).reshape(-1, 3)
    near = Boxes(_near_home(airspace, there_and_back.min(axis=0), there_and_back.max(axis=0)))
    return bool(chord_slack(subdivide(there_and_back, STEP_M), near, 0.0).min() >= 0)


def _near_home(airspace: Airspace, low: np.ndarray, high: np.ndarray) -> Obstacles:
    """A take-off point may be nearer to trees and roofs than the stand-off, but not to the line."""
    near = airspace.obstacles_near(low, high)
    margin = np.where(np.isin(near.label, HANGING), near.margin, airspace.least_m)
    return Obstacles(near.low, near.high, near.label, margin)
