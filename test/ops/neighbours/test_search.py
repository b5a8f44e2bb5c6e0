import math

import numpy as np
import pytest
import torch

from uav_seg.ops.neighbours import point_blocks
from uav_seg.ops.neighbours.kd_tree import KdTree
from uav_seg.ops.neighbours.point_blocks import PointBlocks

rng = np.random.default_rng(0)
CLOUDS = {
    "one": np.zeros((1, 3)),
    "few": rng.normal(size=(7, 3)),
    "land": rng.random((1100, 3)) * (30, 30, 1) + (rng.random((1100, 1)) < 0.2) * rng.random((1100, 3)) * (0, 0, 40),
    "line": np.outer(rng.random(257), (300, 1, 0)),
    "lattice": np.argwhere(np.ones((8, 8, 4))),
    "identical": np.ones((70, 3)),
    "stray": np.vstack([rng.normal(size=(128, 3)), [(5e6, 0, 0)]]),
}
pytestmark = pytest.mark.parametrize("name", CLOUDS)


@pytest.fixture(params=["tree", "blocks", "cuda"])
def index(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return {"tree": KdTree, "blocks": PointBlocks, "cuda": lambda xyz: PointBlocks(xyz.to("cuda"))}[request.param]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(point_blocks, "MOST_PAIRS", 100_000)
    monkeypatch.setattr(point_blocks, "CANDIDATES", 100)
    monkeypatch.setattr(point_blocks, "FEW_PAIRS", 5_000)


def points(name):
    return torch.tensor(CLOUDS[name], dtype=torch.float32)


def distances(a, b):
    return (a[:, None].double() - b).norm(dim=2)


@pytest.mark.parametrize(("count", "radius"), [(1, math.inf), (20, math.inf), (32, 1.7)])
def test_nearest_matches_brute_force(index, name, count, radius):
    queries = points(name)
    xyz = queries[::2]
    found = index(xyz).nearest(index(queries), count, radius).cpu().long()
    all_pairs = distances(queries, xyz)
    expected = torch.nn.functional.pad(all_pairs, (0, count), value=math.inf).sort().values[:, :count]
    inside = expected < radius
    assert (found[~inside[:, 0]] == -1).all()
    expected = expected.where(inside, expected[:, :1])[inside[:, 0]]
    torch.testing.assert_close(all_pairs.gather(1, found.clamp(min=0))[inside[:, 0]], expected, rtol=1e-5, atol=1e-5)
    assert all(len(set(row[kept].tolist())) == kept.sum() for row, kept in zip(found, inside, strict=True))


@pytest.mark.parametrize("share", [0.3, 2])
def test_each_pick_is_the_farthest_from_those_before(index, name, share):
    xyz = points(name)
    count = math.ceil(share * len(xyz))
    picks = index(xyz).farthest(count).cpu()
    assert picks[0] == 0
    assert len(picks.unique()) == len(picks) == min(count, len(xyz))
    to_picks = distances(xyz[picks], xyz).cummin(0).values[:-1]
    torch.testing.assert_close(to_picks.gather(1, picks[1:, None])[:, 0], to_picks.amax(1), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("bins", [1, 10, 60])
def test_columns_match_brute_force(index, name, bins):
    xyz = points(name)
    counts, rise = (each.cpu() for each in index(xyz).columns(1.5, bins, 2.0))
    above = xyz[None, :, 2] - xyz[:, None, 2]
    layer = (above / 2 + bins / 2).floor()
    others = (
        (distances(xyz[:, :2], xyz[:, :2]) < 1.5) & ~torch.eye(len(xyz), dtype=bool) & (layer >= 0) & (layer < bins)
    )
    expected = torch.zeros(len(xyz), bins).scatter_add(1, layer.clamp(0, bins - 1).long(), others.float())
    assert torch.equal(counts, expected)
    torch.testing.assert_close(rise, (above * others).sum(1), rtol=1e-4, atol=1e-3)
