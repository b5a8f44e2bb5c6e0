"""Simulated corridors, labelled by the network and judged against their true shapes."""

import numpy as np
import pytest
from inspection import DENSITY, SOLID, encroachments, inspected, score, true_axes

from uav_seg.cloud.fine_classes import Fine
from uav_seg.segmentation.segmenter import load_segmenter
from uav_seg.sim.survey import survey_shapes
from uav_seg.sim.world.sites.corridor import corridor


@pytest.mark.parametrize(
    "seed", [41005, 41008], ids=["poles whose heads pass for wire", "poles that stand among trees"]
)
def test_every_tree_by_a_pole_line_is_found_and_no_pole_is_taken_for_one(seed):
    site = corridor(np.random.default_rng(seed))
    xyz, labels, fine = survey_shapes(site.plot.shapes(), site.region, DENSITY, seed, site.plot.terrain)
    truth = encroachments(xyz, np.isin(labels, SOLID) & (fine != Fine.STRAY), true_axes(site.plot.lines))
    counts, _ = score(inspected(xyz, load_segmenter().segment(xyz).labels)[1], truth)
    assert counts["found"] == counts["present"] >= 9 and counts["true"] == counts["findings"]
