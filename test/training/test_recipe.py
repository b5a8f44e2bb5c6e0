"""The loss and the optimisers, against their equations."""

import numpy as np
import pytest
import torch

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.schemes import SCHEMES, target_of
from uav_seg.models.empower_lite import EmpowerLite, LiteSettings
from uav_seg.training.config import TrainConfig
from uav_seg.training.data.scenes import Points
from uav_seg.training.optimiser import make_optimisers, orthogonalise
from uav_seg.training.recipe import Crop, Recipe

EITHER = target_of(Label.GROUND, Label.VEGETATION)
TARGETS = [EITHER, EITHER, target_of(Label.WIRE), 0, 0, target_of(Fine.JUMPER)]
POINTS = Points(np.array([(0, 0, 0)] * 4 + [(3, 3, 3), (9, 9, 9)], np.float32), np.array(TARGETS, np.uint32))


def small(**settings):
    torch.manual_seed(0)
    return EmpowerLite(LiteSettings(widths=(16, 16), blocks=(1, 1), **settings))


def batch(network, teacher=None, **config):
    recipe = Recipe(network, TrainConfig(**config), teacher)
    return recipe.batch([Crop.of(POINTS, 0.5)], network.describe)[1]


@pytest.mark.parametrize("name", SCHEMES)
def test_a_scheme_gives_each_fine_class_one_output(name):
    targets = np.array([target_of(fine) for fine in Fine], np.uint32)
    assert SCHEMES[name].right(targets).sum(1).tolist() == [0] + [1] * (len(Fine) - 1)


def test_the_loss_by_hand_with_coarse_labels_and_fine_outputs():
    network = small(classes="fine")
    targets = batch(network, class_weights={"jumper": 5, "wire": 3, "vegetation": 2})
    logits = torch.randn(10, len(network.scheme))
    first, _, third = (dict(zip(network.scheme.names, row.softmax(0), strict=True)) for row in logits[:3])
    wires = ("conductor", "shield_wire", "optical_cable", "jumper", "spacer", "guy_wire")
    mixed = -(first["ground"] + first["vegetation"]).log() / 2 - 3 * sum(first[name] for name in wires).log() / 4
    torch.testing.assert_close(targets.cross_entropy(logits), (mixed - 5 * third["jumper"].log()) / 3)
    assert targets.allowed[2].tolist() == [name == "jumper" for name in network.scheme.names]
    assert (targets.allowed[:2].sum(1) != 1).all()


def test_frequency_weights_are_one_less_each_classes_share_of_the_labelled_points():
    targets = batch(small(), class_weights="frequency")
    weight = {
        tuple(row.nonzero().ravel().tolist()): float(w) for row, w in zip(targets.right, targets.weights, strict=True)
    }
    assert weight == pytest.approx({(): 0, (1, 2): 1 - 1 / 4, (4,): 1 - 2 / 4})


def test_a_teacher_shares_labelled_voxels_and_has_the_others_to_itself():
    teacher, logits = small(voxel_m=1.0), torch.randn(3, 7)
    torch.nn.init.zeros_(teacher.head.weight)
    taught = -(teacher.head.bias.detach().softmax(0) * logits.log_softmax(1)).sum(1)
    labelled = 0.6 * batch(small(), class_weights={}).cross_entropy(logits)
    expected = labelled + taught @ torch.tensor([1 - 0.6 * 0.75, 1, 0.4]) / 3
    found = batch(small(), teacher, class_weights={}, teacher_share=0.4).cross_entropy(logits)
    torch.testing.assert_close(found, expected, atol=0.01, rtol=0)


@pytest.mark.parametrize(("name", "look_ahead"), [("sgd", 0.0), ("nag", 0.9)])
def test_nag_takes_its_gradient_ahead_and_sgd_where_it_stands(name, look_ahead):
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(layer.weight)
    (optimiser,) = make_optimisers(layer, name)
    optimiser.param_groups[0]["lr"] = 0.05
    position, velocity = 1.0, 0.0
    for _ in range(8):
        optimiser.zero_grad()
        layer.weight.square().sum().backward()
        optimiser.step()
        velocity = 0.9 * velocity - 0.05 * 2 * (position + look_ahead * velocity)
        position += velocity
        assert layer.weight.item() == pytest.approx(position + look_ahead * velocity, abs=1e-3)


def test_orthogonalise_keeps_the_singular_vectors_and_evens_the_values():
    x = torch.randn(3, 16, 40, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1, 16)[:, None]
    u, _, v = torch.linalg.svd(x, full_matrices=False)
    torch.testing.assert_close(u.mT @ orthogonalise(x) @ v.mT, torch.eye(16).expand(3, 16, 16), atol=0.1, rtol=0.3)
