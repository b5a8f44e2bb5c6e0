from itertools import repeat

import numpy as np
import pytest
import torch

from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.schemes import target_of
from uav_seg.models.fusion import Fusion, FusionSettings
from uav_seg.segmentation.fusion import Opinions
from uav_seg.training import fusion_recipe, losses
from uav_seg.training.config import TrainConfig
from uav_seg.training.data.scenes import Points
from uav_seg.training.fusion_recipe import FusionRecipe, sphere_crop, total_loss
from uav_seg.training.optimiser import make_optimisers

TINY = FusionSettings(widths=(16, 16), blocks=(1, 1), up_widths=(16,), up_blocks=(1,), patch_voxels=(16, 16))


def scene():
    """Ground under a surveyed wire, of no known kind, and a simulated shield wire."""
    ground = np.random.default_rng(0).uniform(0, (10, 6, 0.1), (600, 3))
    wires = [np.linspace((0, 3, z), (10, 3, z), 60) for z in (3, 9)]
    targets = np.repeat([target_of(each) for each in (Label.GROUND, Label.WIRE, Fine.SHIELD_WIRE)], [600, 60, 60])
    return Points(np.vstack([ground, *wires]).astype(np.float32), targets.astype(np.uint32))


@pytest.fixture
def recipe():
    torch.manual_seed(0)
    return FusionRecipe(Fusion(TINY), TrainConfig(voxels_per_step=200, class_weights={}))


def test_the_total_is_the_papers_sum(recipe):
    network, batch = recipe.network, recipe.gather(repeat(scene()), np.random.default_rng(0))
    targets = batch.sphere_targets, batch.scene_targets
    logits, z = [torch.randn(len(each), 14) for each in targets], torch.randn(len(batch.scene_targets), 32)
    expected = sum(
        losses.focal_loss(each.likelihood(said), each.shares) + losses.lovasz_loss(said.softmax(1).T, each.allowed.T)
        for each, said in zip(targets, logits, strict=True)
    )
    allowed = batch.scene_targets.allowed
    classes = torch.where(allowed.sum(1) == 1, allowed.byte().argmax(1), -1)
    weights, known = torch.where(classes == network.scheme.names.index("shield_wire"), 5.0, 1.0), classes >= 0
    expected += 0.1 * losses.prototype_loss(z, network.prototypes, batch.scene_targets.allowed.T, weights)
    expected += 0.5 * losses.contrastive_loss(z[known], classes[known], weights[known])
    assert (weights == 5).any() and not known.all()
    torch.testing.assert_close(total_loss(network, batch, *logits, z), expected, atol=1e-3, rtol=0)


def test_both_branches_and_the_prototypes_learn(recipe):
    optimisers, history = make_optimisers(recipe.network, "adam"), []
    for _ in range(15):
        loss = recipe.loss(repeat(scene()), np.random.default_rng(0))
        loss.backward()
        assert all(weight.grad.any() for weight in recipe.network.parameters())
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = 0.01
            optimiser.step()
            optimiser.zero_grad()
        history.append(loss.item())
    assert history[-1] < 0.8 * history[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_sphere_crop_is_the_voxels_nearest_to_one_of_them(seed):
    points = scene()
    crop = sphere_crop(np.random.default_rng(seed), points, 0.25, 100)
    assert len(crop.voxels) == 100
    assert np.array_equal(crop.voxels.cells[crop.voxel_of_point], np.floor(crop.points.xyz / 0.25))
    distances = np.linalg.norm(crop.voxels.cells[:, None] - np.floor(points.xyz / 0.25), axis=2)
    inside = distances.min(axis=0) == 0
    assert inside.sum() == len(crop.points)
    assert (distances[:, inside].max(axis=1) <= distances[:, ~inside].min(axis=1)).any()


@pytest.mark.parametrize(("local_is_right", "alpha"), [(True, 0.8), (False, 0.2)])
def test_alpha_moves_just_as_far_as_the_right_branch_needs(recipe, monkeypatch, local_is_right, alpha):
    def consult(network, tiles, own):
        right, wrong = torch.zeros(2, 14, len(own))
        right[1], right[2], wrong[2] = 2 / 3, 1 / 3, 1  # ground wins with over three quarters of the say
        return Opinions(wrong, right) if local_is_right else Opinions(right, wrong)

    monkeypatch.setattr(fusion_recipe, "consult", consult)
    recipe.tune([])
    assert recipe.network.alpha == 0.5
    recipe.tune([scene()])
    assert recipe.network.alpha.item() == pytest.approx(alpha)
