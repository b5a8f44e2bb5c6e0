"""A world's shapes as triangles: (N, 3, 3) corners, anticlockwise from outside."""

from pathlib import Path

import numpy as np

from uav_seg.cloud.classes import Label
from uav_seg.sim.world.model import World
from uav_seg.sim.world.shapes import Kind, Shapes, vectors

THIN_M = 0.1  # wires and lattice members are most of a world, so below this radius they get four sides
ROUND_SIDES = 10
_EVEN_STEPS = 1.324717957244746 ** -np.array([1.0, 2.0])  # the R2 sequence leaves no holes, unlike random draws
_SQUARE = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def meshes_by_label(world: World, region: np.ndarray | None = None) -> dict[Label, np.ndarray]:
    """What stands still in a region given by its low and high corner, or anywhere."""
    shapes = world.shapes if region is None else world.shapes.within(region[:, :2])
    meshes = {Label(label): triangles(shapes[shapes.label == label]) for label in np.unique(shapes.label)}
    vertices, faces = world.terrain.mesh(region)
    meshes[Label.GROUND] = np.concatenate([vertices[faces], meshes.get(Label.GROUND, np.empty((0, 3, 3)))])
    return meshes


def true_cloud(world: World, region: np.ndarray, spacing_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Points on every surface in a region, hidden or not, and their labels."""
    rng = np.random.default_rng(0)
    clouds = {label: _scatter(corners, spacing_m, rng) for label, corners in meshes_by_label(world, region).items()}
    labels = np.repeat(np.array(list(clouds), np.uint8), [len(cloud) for cloud in clouds.values()])
    return np.concatenate(list(clouds.values())), labels


def _scatter(corners: np.ndarray, spacing_m: float, rng: np.random.Generator) -> np.ndarray:
    """Points about that far apart. Slivers, such as a wire's, get them by length."""
    area = np.linalg.norm(_normals(corners), axis=1) / 2
    length = np.linalg.norm(np.ptp(corners, axis=1), axis=1)
    counts = (np.maximum(area / spacing_m**2, length / spacing_m / 4) + rng.random(len(corners))).astype(int)
    shares = np.arange(counts.sum())[:, None] * _EVEN_STEPS % 1
    shares = np.where(shares.sum(axis=1, keepdims=True) > 1, 1 - shares, shares)
    first, second, third = (np.repeat(corners[:, corner], counts, axis=0) for corner in range(3))
    return first + shares[:, :1] * (second - first) + shares[:, 1:] * (third - first)


def triangles(shapes: Shapes) -> np.ndarray:
    """Porous crowns become solid."""
    kind, thin = shapes.kind, shapes.radius < THIN_M
    rings = [
        _tubes(shapes[(kind == Kind.CAPSULE) & thin], 4),
        _tubes(shapes[(kind == Kind.CAPSULE) & ~thin], ROUND_SIDES),
        _boxes(shapes[kind == Kind.BOX]),
        _roofs(shapes[kind == Kind.ROOF]),
        _spheroids(shapes[kind == Kind.SPHEROID]),
        _cones(shapes[kind == Kind.CONE]),
    ]
    corners = np.concatenate([_skin(stack) for stack in rings])
    return corners[np.linalg.norm(_normals(corners), axis=1) > 1e-9]


def write_stl(path: Path, corners: np.ndarray) -> None:
    faces = np.zeros(len(corners), _STL_FACE)
    normals = _normals(corners)
    faces["corners"], faces["normal"] = corners, normals / np.linalg.norm(normals, axis=1, keepdims=True)
    path.write_bytes(bytes(80) + len(faces).to_bytes(4, "little") + faces.tobytes())


def _normals(corners: np.ndarray) -> np.ndarray:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _skin(rings: np.ndarray) -> np.ndarray:
    """Close each stack of convex rings, given as (shapes, rings from the bottom up, corners anticlockwise, 3)."""
    following = np.roll(rings, -1, axis=2)
    bottom, top = rings[:, 0], rings[:, -1]
    faces = [
        (rings[:, :-1], following[:, :-1], following[:, 1:]),
        (rings[:, :-1], following[:, 1:], rings[:, 1:]),
        (bottom[:, :1], bottom[:, 2:], bottom[:, 1:-1]),
        (top[:, :1], top[:, 1:-1], top[:, 2:]),
    ]
    return np.concatenate([np.stack(np.broadcast_arrays(*face), axis=-2).reshape(-1, 3, 3) for face in faces])


def _circle(sides: int) -> np.ndarray:
    angles = np.arange(sides) * 2 * np.pi / sides
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _upright(shapes: Shapes, outline: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Rings of one outline, with half sizes `x` and `y` at heights `z`, each (shapes, rings), turned and placed."""
    x, y, z = x[..., None] * outline[:, 0], y[..., None] * outline[:, 1], z[..., None]
    tilt, yaw = shapes.tilt[:, None, None], shapes.yaw[:, None, None]
    y, z = y * np.cos(tilt) - z * np.sin(tilt), y * np.sin(tilt) + z * np.cos(tilt)
    return shapes.a[:, None, None] + vectors(x * np.cos(yaw) - y * np.sin(yaw), x * np.sin(yaw) + y * np.cos(yaw), z)


def _boxes(shapes: Shapes) -> np.ndarray:
    x, y, z = np.hsplit(shapes.b, 3)
    return _upright(shapes, _SQUARE, x, y, z * (-1, 1))


def _roofs(shapes: Shapes) -> np.ndarray:
    x, y, z = np.hsplit(shapes.b, 3)
    return _upright(shapes, _SQUARE, np.column_stack([x, shapes.radius]), y * (1, 0), z * (0, 1))


def _spheroids(shapes: Shapes) -> np.ndarray:
    x, y, z = np.hsplit(shapes.b, 3)
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, 7)
    return _upright(shapes, _circle(ROUND_SIDES), x * np.cos(latitudes), y * np.cos(latitudes), z * np.sin(latitudes))


def _cones(shapes: Shapes) -> np.ndarray:
    return _upright(shapes, _circle(ROUND_SIDES), shapes.b[:, :2], shapes.b[:, :2], shapes.b[:, 2:] * (0, 1))


def _tubes(shapes: Shapes, sides: int) -> np.ndarray:
    """Prisms that stand in for capsules. They reach halfway into the round ends."""
    along = shapes.b - shapes.a
    along[~along.any(axis=1), 2] = 1.0
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    across = np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    radius = shapes.radius[:, None]
    ring = _circle(sides) @ np.stack([radius * across, radius * np.cross(along, across)], axis=1)
    ends = np.stack([shapes.a - along * radius / 2, shapes.b + along * radius / 2], axis=1)
    return ends[:, :, None] + ring[:, None]
