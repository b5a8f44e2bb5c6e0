import numpy as np
import pytest
from scipy.spatial import cKDTree

from uav_seg.lines.catenary import find_wires, fit_wire


def catenary(stations, constant=800.0, heading=0.7, start=(4e5, 5e6, 30.0)):
    heights = constant * (np.cosh(stations / constant) - 1)
    return start + np.column_stack([np.cos(heading) * stations, np.sin(heading) * stations, heights])


@pytest.mark.parametrize("constant", [150.0, 800.0, 3000.0])
@pytest.mark.parametrize("span", [(-150, 150), (20, 160)])
def test_the_fit_recovers_a_catenary(constant, span):
    rng = np.random.default_rng(0)
    xyz = catenary(np.linspace(*span, 40), constant) + rng.normal(0, 0.02, (40, 3))
    wire = fit_wire(xyz, np.arange(40))
    truth = cKDTree(catenary(np.arange(span[0] - 1, span[1] + 1, 0.02), constant))
    assert truth.query(wire.at(np.linspace(wire.first, wire.last, 100)))[0].max() < 0.1
    assert 1 / wire.curvature == pytest.approx(constant, rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_parallel_and_crossing_wires_are_told_apart(seed):
    rng = np.random.default_rng(seed)
    shapes = [{"start": (0, 0, 30)}, {"start": (0, 4, 30)}, {"start": (0, 0, 34)}, {"start": (0, 0, 20), "heading": 2}]
    xyz = np.vstack([catenary(rng.uniform(-100, 100, 80), **shape) for shape in shapes])
    wires, owner = find_wires(xyz + rng.normal(0, 0.04, xyz.shape), 0.35, 5)
    assert len(wires) == 4
    assert all(len(set(row)) == 1 for row in owner.reshape(4, 80))


def test_a_tower_ends_a_span():
    stations = np.arange(-150.0, 150, 2)
    xyz = np.vstack([catenary(stations, heading=0, start=(x, 0, 30)) for x in (0, 300)])
    wires, _ = find_wires(xyz, 0.35, 5)
    assert [round((wire.last - wire.first) / 10) for wire in wires] == [30, 30]


def test_the_cut_ends_of_two_dense_lines_are_not_joined():
    stations, rng = np.arange(0.0, 40, 0.4), np.random.default_rng(2)
    starts = [(x + side, 0, z + up) for x, z in ((0, 10), (15, 25)) for side in (0, 0.8) for up in (0, 1.2)]
    xyz = np.vstack([catenary(stations, heading=np.pi / 2, start=start) for start in starts])
    wires, _ = find_wires(xyz[np.argsort(xyz[:, 1])] + rng.normal(0, 0.05, xyz.shape), 0.5, 4)
    assert wires and all(abs(wire.east) < 0.1 for wire in wires)


def test_poles_and_scattered_points_are_not_wires():
    pole = np.outer(np.arange(0, 20, 0.5), (0.02, 0, 1))
    scattered = np.random.default_rng(1).uniform(0, 100, (100, 3))
    for xyz in (pole, scattered, np.zeros((9, 3)), np.empty((0, 3))):
        wires, owner = find_wires(xyz, 0.35, 5)
        assert not wires and (owner == -1).all()
