import numpy as np
import pytest
import torch

from uav_seg.cloud.classes import Label
from uav_seg.cloud.schemes import SCHEMES
from uav_seg.segmentation import verification
from uav_seg.segmentation.verification import Clusters, Constraint, measure, score

FINE = SCHEMES["fine"]


def rod(start, end):
    return np.linspace(start, end, int(np.linalg.norm(np.subtract(end, start)) / 0.2) + 2)


LEVEL, PLUMB = rod((0.3, 0, 20), (3, 0, 19.7)), rod((0, 0, 19.8), (0, 0, 17))
VEE = np.vstack([rod((0, side, 19.8), (0, 0, 17.6)) for side in (-2, 2)])
IN_SPAN, ADRIFT = rod((30, 0, 17.8), (30, 0, 18.2)), rod((30, 30, 5), (30, 34, 5))


def verify(xyz, classes, probability, scheme, device="cpu"):
    tensors = (torch.tensor(each, device=device) for each in (xyz, classes, probability))
    return verification.verify(*tensors, scheme).cpu().numpy()


def verified(xyz, name, *next_likeliest, device="cpu"):
    """The names that a part ends with, beside a cross-arm that carries two conductors."""
    arm = rod((0, -4, 20), (0, 4, 20))
    wires = np.vstack([rod((3, 0, 19.7), (60, 0, 16)), rod((-20, 0, 17), (1, 0, 17))])
    classes = np.repeat([FINE.names.index(n) for n in (name, "tower", "conductor")], [len(xyz), len(arm), len(wires)])
    probability = np.eye(len(FINE))[:, classes]
    for rank, other in enumerate(next_likeliest):
        probability[FINE.names.index(other), : len(xyz)] = 0.5 / (rank + 1)
    after = verify(np.vstack([xyz, arm, wires]), classes, probability, FINE, device)
    assert np.array_equal(after[len(xyz) :], classes[len(xyz) :])
    return {FINE.names[c] for c in after[: len(xyz)]}


@pytest.mark.parametrize(
    ("xyz", "name"),
    [
        (LEVEL, "strain_insulator"),
        (PLUMB, "line_insulator"),
        (VEE, "v_insulator"),
        (VEE[: len(VEE) // 2], "v_insulator"),
        (VEE, "jumper"),
        (IN_SPAN, "spacer"),
        (LEVEL[:3], "line_insulator"),  # too short to have a direction
        (ADRIFT[::5], "jumper"),  # lone voxels
    ],
)
def test_plausible_parts_are_kept(xyz, name, torch_device):
    assert verified(xyz, name, "guy_wire", device=torch_device) == {name}


@pytest.mark.parametrize(
    ("xyz", "name", "other"),
    [
        (PLUMB, "strain_insulator", "line_insulator"),
        (LEVEL, "line_insulator", "strain_insulator"),
        (PLUMB, "v_insulator", "line_insulator"),
        (IN_SPAN, "jumper", "spacer"),
        (ADRIFT, "spacer", "optical_cable"),
    ],
)
def test_implausible_parts_take_their_next_likeliest_class(xyz, name, other, torch_device):
    assert verified(xyz, name, other, "guy_wire", device=torch_device) == {other}


def test_nothing_loses_the_wires_margin():
    assert verified(ADRIFT, "jumper", "vegetation", "tower", "conductor") == {"conductor"}
    rng = np.random.default_rng(0)
    probability = rng.random((len(FINE), 3000))
    before = probability.argmax(0)
    after = verify(rng.uniform(0, (60, 3, 3), (3000, 3)), before, probability, FINE)
    assert (before != after).any()
    assert set(FINE.labels[np.r_[before[before != after], after[before != after]]]) <= {Label.WIRE, Label.INSULATOR}


def test_a_scheme_without_the_fine_classes_is_left_alone():
    classes = np.arange(len(LEVEL)) % 7
    assert np.array_equal(verify(LEVEL, classes, np.eye(7)[:, classes], SCHEMES["standard"]), classes)


def test_the_score_is_the_weighted_mean_of_the_constraints_that_apply():
    clusters = Clusters(torch.tensor([1, 5, 5.0]), torch.tensor([0.9, 0.9, np.nan]), *torch.zeros(3, 3))
    constraints = [
        Constraint(1, lambda c: c.length_m, high=2),
        Constraint(3, lambda c: c.orientation, low=0.5),
        Constraint(2, lambda c: c.to_wire_m, high=1),
    ]
    assert score(clusters, constraints).tolist() == pytest.approx([1, 5 / 6, 2 / 3])


def test_orientation_is_rise_over_length():
    xyz = torch.tensor(np.vstack([rod((0, 0, 0), (3, 0, 4)), rod((9, 0, 0), (9, 2, 0))]))
    found = measure(xyz, (xyz[:, 0] < 5).long(), 2, xyz.new_tensor([(9, -1, 0)]), xyz[:0])
    assert found.orientation.tolist() == pytest.approx([0, 0.8]) and found.length_m.tolist() == pytest.approx([2, 5])
    assert found.to_tower_m[0] == 1 and found.to_wire_m.isinf().all()
