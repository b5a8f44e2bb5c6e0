import laspy
import numpy as np
import pytest
from pyproj import CRS


def _line_site(seed=0, slope=0.0):
    """(N, 3) metres and LAS codes: 200 m of open land with three poles, their wires and a dozen trees."""
    rng = np.random.default_rng(seed)
    parts = [(rng.uniform((0, -25, 0), (200, 25, 0.05), (20_000, 3)), 2)]
    x = np.arange(10, 190, 0.25)
    sagging = 11 + 1.5 * (((x - 10) % 90) / 45 - 1) ** 2
    parts += [(np.column_stack([x, 0 * x + y, sagging]), 14) for y in (-2, 0, 2)]
    parts += [(rng.uniform((x - 0.1, -0.1, 0), (x + 0.1, 0.1, 13), (200, 3)), 15) for x in (10, 100, 190)]
    for number in range(12):
        ways = rng.normal(size=(500, 3))
        ways *= 3.5 * rng.random((500, 1)) ** (1 / 3) / np.linalg.norm(ways, axis=1, keepdims=True)
        parts.append((np.add(ways, (15 + 15 * number, (-1) ** number * rng.uniform(14, 18), 10.5)), 5))
    xyz = np.vstack([points for points, _ in parts])
    xyz[:, 2] += slope * xyz[:, 0]
    return xyz, np.concatenate([np.full(len(points), code, np.uint8) for points, code in parts])


def _save_las(path, xyz, crs=None, point_format=6, version="1.4", **fields):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.offsets, header.scales = np.median(xyz, axis=0).round(), [0.001] * 3
    if crs:
        header.add_crs(CRS(crs))
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    for name, values in fields.items():
        las[name] = values
    path.parent.mkdir(exist_ok=True)
    las.write(path)
    return path


@pytest.fixture(scope="session")
def line_site():
    return _line_site


@pytest.fixture(scope="session")
def save_las():
    return _save_las
