"""Draws a start and a goal with a hazard on the line between them, and proves that a route exists."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from uav_seg.cloud.classes import Label
from uav_seg.config import Margins
from uav_seg.sim.world.distances import ShapeIndex, ground_distances, nodes_near
from uav_seg.sim.world.model import RESTING_HEIGHT_M, World
from uav_seg.sim.world.movers import Traffic
from uav_seg.sim.world.shapes import Shapes, vectors
from uav_seg.sim.world.sites.plot import Site
from uav_seg.sim.world.structures.traffic import SPEEDS_M_S, Traveller, random_vehicle, traveller
from uav_seg.sim.world.terrain import Terrain, heading, on_ground

LENGTHS_M = (80.0, 150.0)
DESCENTS_M = (3.0, 15.0)
SLACK_M = 1.5  # beyond the default margins, at a goal and at an airborne start
COLUMN_M = 4.0
MOVER_ROOM_M = 6.0
_LATTICE_M = 1.5
_MARGINS = Margins().by_label()
_CANDIDATES, _ROUTE_CHECKS = 1500, 6


class Slack:
    """How far points lie outside the default margins, up to a cap."""

    def __init__(self, terrain: Terrain, shapes: Shapes) -> None:
        self.terrain, self.shapes, self.margins = terrain, shapes, _MARGINS[shapes.label]
        self._indices = {margin: ShapeIndex(shapes[self.margins == margin]) for margin in np.unique(self.margins)}

    def to_shapes(self, xyz: np.ndarray, cap: float = 2.0) -> np.ndarray:
        least = np.full(xyz.shape[:-1], cap).ravel()
        for margin, index in self._indices.items():
            least = index.distances(xyz.reshape(-1, 3), least + margin) - margin
        return least.reshape(xyz.shape[:-1])

    def __call__(self, xyz: np.ndarray, cap: float = 2.0) -> np.ndarray:
        margin = _MARGINS[Label.GROUND]
        return ground_distances(self.terrain, xyz, self.to_shapes(xyz, cap).clip(-margin) + margin) - margin

    def connects(self, ends: np.ndarray, bounds: np.ndarray) -> bool:
        """Whether a route keeps the margins. Distance changes no faster than position, so a step between two nodes of
        a lattice is safe if each has half a step of slack. The ends (2, 3) must have SLACK_M themselves."""
        low = bounds[0] + _LATTICE_M
        shape = tuple(((bounds[1] - low) // _LATTICE_M).astype(int))
        xy = low[:2] + _LATTICE_M * np.moveaxis(np.indices(shape[:2]), 0, -1)
        cells = ((xy - self.terrain.origin) / self.terrain.cell_m).astype(int)
        lift = (_MARGINS[Label.GROUND] + _LATTICE_M / 2) * np.hypot(
            1, self.terrain.slopes[cells[..., 0], cells[..., 1]]
        )
        blocked = low[2] + _LATTICE_M * np.arange(shape[2]) < (self.terrain.height(xy) + lift)[..., None]
        nodes_near(self.shapes, self.margins + _LATTICE_M / 2, low, _LATTICE_M, blocked)
        first, last = ndimage.label(~blocked)[0][tuple(np.round((ends - low) / _LATTICE_M).astype(int).T)]
        return bool(first and first == last)


def draw_mission(site: Site, name: str, seed: int, on_the_ground: bool, descends: bool) -> World | None:
    """None if the site has no room for one."""
    plot = site.plot
    slack = Slack(plot.terrain, plot.shapes())
    for _, (start, goal) in zip(range(_ROUTE_CHECKS), _pairs(site, slack, on_the_ground, descends), strict=False):
        bounds = _bounds(site, slack.shapes, start, goal)
        if slack.connects(np.array([start + vectors(0, 0, COLUMN_M * on_the_ground), goal]), bounds):
            movers = tuple(_movers(site, slack.shapes, start, goal))
            return World(
                name,
                seed,
                plot.terrain,
                slack.shapes,
                start,
                goal,
                bounds,
                on_the_ground,
                movers,
                site.mission,
                site.open_land,
            )
    return None


def _pairs(site: Site, slack: Slack, on_the_ground: bool, descends: bool) -> Iterator[np.ndarray]:
    rng, terrain = site.plot.rng, site.plot.terrain
    hazards, headings = site.hazards(_CANDIDATES)
    before = rng.uniform(*((0.5, 0.85) if on_the_ground else (0.3, 0.7)), (_CANDIDATES, 1))
    rises = -rng.uniform(*DESCENTS_M, _CANDIDATES) if descends else rng.uniform(-1.0, 12.0, _CANDIDATES)
    steps = np.column_stack([rng.uniform(*LENGTHS_M, (_CANDIDATES, 1)) * heading(headings), rises])
    starts = hazards - before * steps
    if on_the_ground:
        starts[:, 2] = terrain.height(starts[:, :2]) + RESTING_HEIGHT_M
        steps = (hazards - starts) / before
    ends, lengths = np.stack([starts, starts + steps], axis=1), np.linalg.norm(steps, axis=1)
    fits = ((ends[..., :2] > site.region[0] + 4) & (ends[..., :2] < site.region[1] - 4)).all(axis=(1, 2))
    fits &= (ends[..., 2] - terrain.height(ends[..., :2]) < site.highest_m).all(axis=1)
    fits &= (lengths >= LENGTHS_M[0]) & (lengths <= LENGTHS_M[1]) & (descends | (steps[:, 2] > -DESCENTS_M[0]))
    ends = ends[fits]
    ends = ends[slack(ends[:, 1]) >= SLACK_M]
    ends = ends[slack(ends[:, 0] + vectors(0, 0, COLUMN_M * on_the_ground)) >= SLACK_M]
    column = ends[:, :1] + vectors(0, 0, np.linspace(0, COLUMN_M, 9))
    ends = ends[slack.to_shapes(column).min(axis=1) >= (1.0 if on_the_ground else 0.5)]
    if on_the_ground:
        pad = terrain.height(ends[:, :1, :2] + 0.5 * heading(np.arange(8) * np.pi / 4))
        ends = ends[np.ptp(pad, axis=1) < 0.25]
    return (pair for pair in ends if slack.to_shapes(np.linspace(pair[0], pair[1], 100)).min() < -0.5)


def _bounds(site: Site, shapes: Shapes, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    terrain, ends = site.plot.terrain, np.array([start, goal])
    room = 25.0 if site.low_ceiling else 40.0
    near = np.clip([ends[:, :2].min(axis=0) - room, ends[:, :2].max(axis=0) + room], *site.region)
    fence = site.region if site.cube else near
    if site.low_ceiling:
        ridge = terrain.height(np.linspace(start[:2], goal[:2], 40)).max()
        return enclose(terrain, fence, max(start[2] + COLUMN_M + 3.0, goal[2] + 4.0, ridge + 10.0))
    bounds = enclose(terrain, fence, clear_above(terrain, shapes, fence, ends))
    if site.cube:
        bounds[1, 2] = bounds[0, 2] + fence[1, 0] - fence[0, 0]
    return bounds


def clear_above(terrain: Terrain, shapes: Shapes, fence: np.ndarray, ends: np.ndarray) -> float:
    """A ceiling that leaves room to fly over everything inside the fence."""
    tops = np.r_[shapes.within(fence).boxes[:, 1, 2], terrain.mesh(fence)[0][:, 2], ends[:, 2]]
    return float(tops.max() + _MARGINS.max() + 7.0)


def enclose(terrain: Terrain, fence: np.ndarray, ceiling: float) -> np.ndarray:
    return np.column_stack([fence, (terrain.mesh(fence)[0][:, 2].min() - 1.0, ceiling)])


def mover(
    rng: np.random.Generator, terrain: Terrain, kind: Traveller, path: np.ndarray, speed_m_s: float | None = None
) -> Traffic:
    step = path[1] - path[0]
    shapes = traveller(rng, kind).placed(np.zeros(3), np.arctan2(step[1], step[0]))
    return Traffic(
        shapes, terrain, path, speed_m_s or rng.uniform(*SPEEDS_M_S[kind]), rng.uniform(0, 2 * np.hypot(*step))
    )


def _movers(site: Site, shapes: Shapes, start: np.ndarray, goal: np.ndarray) -> Iterator[Traffic]:
    """Vehicles on the roads and people across the mission's track, each on the longest clear part of its way."""
    rng, terrain = site.plot.rng, site.plot.terrain
    ways = [(random_vehicle(rng), site.plot.roads[n]) for n in rng.permutation(len(site.plot.roads))[:3]]
    for share in rng.uniform(0.1, 0.9, 2):
        ways.append(("person", (start + share * (goal - start))[:2] + np.outer([-20, 20], heading(rng.uniform(0, 7)))))
    low = shapes.boxes[:, 0, 2] < terrain.height(shapes.a[:, :2]) + 4.0
    index = ShapeIndex(shapes[low])
    for kind, way in ways:
        half_width, half_length = (0.4, 0.4) if kind == "person" else (1.5, 5.5)
        xy = np.linspace(way[0], way[1], int(np.hypot(*(way[1] - way[0])) / half_width))
        clear = index.distances(on_ground(terrain.height, xy) + vectors(0, 0, 1.0), half_width) >= half_width
        clear &= np.linalg.norm(xy[:, None] - [start[:2], goal[:2]], axis=-1).min(axis=1) > MOVER_ROOM_M + half_length
        stops = np.flatnonzero(np.r_[True, ~clear, True])
        longest, bonnet = np.diff(stops).argmax(), int(half_length / half_width)
        run = xy[stops[longest] + bonnet : max(stops[longest + 1] - 1 - bonnet, 0)]
        if len(run) >= 10:
            yield mover(rng, terrain, kind, run[[0, -1]])
