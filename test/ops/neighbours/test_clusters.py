import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import connected_components

from uav_seg.ops.neighbours.clusters import cluster_points

rng = np.random.default_rng(0)
CLOUDS = {
    "one": np.zeros((1, 3)),
    "identical": np.ones((20, 3)),
    "sparse": rng.uniform(0, 7, (200, 3)) + np.array([6e5, -5e6, 0]),
    "dense": rng.uniform(0, 4, (200, 3)),
    "a chain, shuffled": rng.permutation(np.outer(np.arange(500), (0.5, -0.5, 0.1))),
    "strays": np.vstack([(5e6, 0, 0), (5e6, 0.5, 0), (0, 0, -9e11), rng.uniform(0, 5, (100, 3))]),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_clusters_are_the_components_of_the_graph_of_near_pairs(name, torch_device):
    xyz = CLOUDS[name]
    component = connected_components(np.linalg.norm(xyz[:, None] - xyz, axis=2) <= 0.8)[1]
    first = np.unique(component, return_index=True)[1][component]
    assert cluster_points(torch.tensor(xyz, device=torch_device), 0.8).tolist() == first.tolist()
