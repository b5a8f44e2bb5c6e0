import numpy as np
import pytest
from scipy.spatial import ConvexHull, cKDTree
from scipy.spatial.transform import Rotation

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.distances import ShapeIndex, ground_distances, nodes_near
from uav_seg.sim.world.shapes import Kind, join, solids, vectors
from uav_seg.sim.world.terrain import hills
from uav_seg.sim.worlds import make_world


def skin(vertices, triangles, spacing):
    """Points spread over every triangle."""
    corners, points = vertices[triangles], []
    counts = np.ceil(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1) / spacing).astype(int)
    for steps in np.unique(counts):
        u, v = np.indices((steps + 1, steps + 1)).reshape(2, -1) / steps
        weights = np.column_stack([u, v, 1 - u - v])[u + v <= 1 + 1e-9]
        points.append((weights @ corners[counts == steps]).reshape(-1, 3))
    return np.concatenate(points)


def outline(kind, b, radius):
    """Points whose convex hull is the shape, about its own origin."""
    turn, rise = np.meshgrid(np.linspace(0, 2 * np.pi, 61), np.linspace(-np.pi / 2, np.pi / 2, 31))
    ball = vectors(np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)).reshape(-1, 3)
    ring, corners = vectors(np.cos(turn[0]), np.sin(turn[0]), 0), 2.0 * np.indices((2, 2, 2)).reshape(3, -1).T - 1
    return {
        Kind.CAPSULE: np.r_[radius * ball, radius * ball + b],
        Kind.BOX: corners * b,
        Kind.ROOF: np.r_[corners * b * (1, 1, 0), [(radius, 0, b[2]), (-radius, 0, b[2])]],
        Kind.SPHEROID: ball * b,
        Kind.CONE: np.r_[ring * b[0], ring * b[1] + np.array([0, 0, b[2]])],
    }[kind]


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("ridge_share", [0.0, 0.5, 1.0])
def test_distances_and_boxes_match_a_sampled_surface(kind, ridge_share):
    rng = np.random.default_rng([kind, int(10 * ridge_share)])
    a, b, yaw, tilt = rng.normal(0, 50, 3), rng.uniform(0.3, 2, 3), rng.uniform(0, 7), 0.6 * (kind == Kind.BOX)
    b[1] = b[0] if kind == Kind.SPHEROID else b[1]
    radius = 0.4 if kind == Kind.CAPSULE else ridge_share * b[0]
    shape = solids(kind, np.zeros(3), b, Fine.WALL, radius=radius, tilt=tilt).placed(a, yaw)
    hull = ConvexHull(Rotation.from_euler("ZX", [yaw, tilt]).apply(outline(kind, b, radius)) + a)
    surface = skin(hull.points, hull.simplices, 0.03)
    points = a + rng.normal(0, 1.5, (400, 3))
    inside = (points @ hull.equations[:, :3].T + hull.equations[:, 3] < 0).all(axis=1)
    expected = np.where(inside, 0, cKDTree(surface).query(points)[0])
    np.testing.assert_allclose(ShapeIndex(shape).distances(points), expected, atol=0.03)
    assert (hull.points >= shape.boxes[0, 0] - 1e-9).all()
    assert (hull.points <= shape.boxes[0, 1] + 1e-9).all()


def test_distance_to_steep_ground_matches_its_sampled_mesh():
    rng = np.random.default_rng(0)
    terrain = hills(rng, [[-40, -40], [40, 40]], 80, 0.6, 20)
    vertices, triangles = terrain.mesh()
    surface = skin(vertices, triangles, 0.4)
    np.testing.assert_allclose(terrain.height(surface[:, :2]), surface[:, 2], atol=1e-6)
    xy, heights = rng.uniform(-25, 25, (200, 2)), rng.uniform(2, 15, 200)
    points = np.column_stack([xy, terrain.height(xy) + heights])
    np.testing.assert_allclose(ground_distances(terrain, points), cKDTree(surface).query(points)[0], atol=0.03)
    assert not ground_distances(terrain, points - (0, 0, 20)).any()


def test_a_world_finds_the_nearest_of_all_its_shapes_at_each_time():
    world, rng = make_world("city", 2), np.random.default_rng(0)
    time = 7.3
    points = np.r_[
        rng.uniform(*world.bounds, (60, 3)), [mover.positions(time) + np.array([0, 0, 1.0]) for mover in world.movers]
    ]
    shapes = world.shapes_at(time)
    each = np.array([ShapeIndex(shapes[n : n + 1]).distances(points) for n in range(len(shapes))])
    nearest, to_wire = world.distances(points, np.full(len(points), time))
    np.testing.assert_allclose(
        nearest, np.minimum(each.min(axis=0), ground_distances(world.terrain, points)), atol=1e-9
    )
    np.testing.assert_allclose(to_wire, each[np.isin(shapes.label, (Label.WIRE, Label.INSULATOR))].min(axis=0))
    assert world.distances(points[60:], time + 1.5)[0].min() > 0 == nearest[60:].min()


def test_nothing_is_infinitely_far():
    assert ShapeIndex(join([])).distances(np.zeros((1, 3))) == np.inf


def test_lattice_nodes_are_marked_exactly():
    world, near = make_world("forest", 0), np.zeros((20, 22, 12), bool)
    low = world.goal - (15, 15, 5)
    nodes_near(world.shapes, np.full(len(world.shapes), 1.75), low, 1.5, near)
    nodes = low + 1.5 * np.indices(near.shape).reshape(3, -1).T
    assert near.any()
    np.testing.assert_array_equal(near.ravel(), ShapeIndex(world.shapes).distances(nodes) < 1.75)
