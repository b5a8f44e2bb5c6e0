"""What `plan` writes, for random worlds, settings and queries, against brute force; and what it refuses."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

import uav_seg
from uav_seg.api.survey_plans import answer_queries
from uav_seg.cli.main import main
from uav_seg.cloud.classes import Label
from uav_seg.cloud.cloud import Cloud
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.io.clouds import cloud_from_array
from uav_seg.io.trajectories import write_trajectory
from uav_seg.mapping.survey import grid as survey_field
from uav_seg.mapping.survey_map import SurveyMap

PLACES = [(None, (0, 0, 0)), (None, (6e5, 5e6, 900)), ("EPSG:2994", (636000, 849000, 400)), ("EPSG:4326", (10, 60, 5))]
HALF_M, QUERIES = 25, 6


def random_world(rng):
    """A rough slope with roofs, crowns, a tower, strays and a sparse wire: its points, labels, and the whole wire."""
    slope, count = rng.uniform(-0.3, 0.3, 2), int(rng.uniform(1, 4) * (2 * HALF_M) ** 2)
    ground = np.column_stack([rng.uniform(-HALF_M, HALF_M, (count, 2)), rng.normal(0, 0.05, count)])
    roofed = np.zeros(count, bool)
    for corner in rng.uniform(-HALF_M, HALF_M, (3, 2)):
        under = (np.abs(ground[:, :2] - corner) < rng.uniform(2, 7, 2)).all(axis=1)
        ground[under, 2], roofed = rng.uniform(3, 12), roofed | under
    crowns = rng.uniform((-20, -20, 4), (20, 20, 12), (5, 1, 3)) + rng.normal(0, 1.2, (5, 120, 3))
    foot, end = rng.uniform((-22, -22, 0), (-15, 22, 0)), rng.uniform((15, -22, 0), (22, 22, 0))
    tower, share = foot + rng.uniform((-1, -1, 0), (1, 1, 20), (300, 3)), np.linspace(0, 1, 801)
    wire = foot + np.outer(share, end - foot) + np.outer(18 - 4 * share * (1 - share), (0, 0, 1))
    parts = {
        Label.GROUND: ground[~roofed],
        Label.BUILDING: ground[roofed],
        Label.VEGETATION: crowns.reshape(-1, 3),
        Label.TOWER: tower,
        Label.WIRE: wire[:: rng.choice([2, 10, 40])],
        Label.OTHER: rng.uniform((-20, -20, 0), (20, 20, 30), (5, 3)),
    }
    shear = np.eye(3) + np.outer([*slope, 0], (0, 0, 1))
    labels = np.concatenate([np.full(len(xyz), label, np.uint8) for label, xyz in parts.items()])
    return np.vstack(list(parts.values())) @ shear, labels, wire @ shear


def random_settings(rng):
    names = "speed_m_s", "acceleration_m_s2", "jerk_m_s3", "climb_m_s", "descent_m_s", "yaw_rate_deg_s"
    limits = dict(zip(names, rng.uniform((1, 0.5, 1, 0.5, 0.5, 20), (15, 8, 30, 4, 3, 120)), strict=True))
    margins = {"clearance_m": rng.uniform(0.7, 2.5), "tower_m": rng.uniform(1, 4), "wire_m": rng.uniform(2, 7)}
    return Config(limits=limits, margins=margins, map={"voxel_m": rng.choice([None, 0.4, 0.8, 2.0])})


def flown(rows, frame, limits):
    """The curve through a file's rows, ten points to a step, once it is seen to keep to the limits."""
    time, position, velocity, acceleration = rows[:, 0], frame.to_metres(rows[:, 1:4]), rows[:, 4:7], rows[:, 7:10]
    step = np.diff(time)[:, None]
    jerk, t = np.diff(acceleration, axis=0) / step, np.linspace(0, 1, 11)[:, None, None] * step
    speed = velocity[:-1] + t * (acceleration[:-1] + t * jerk / 2)
    curve = position[:-1] + t * (velocity[:-1] + t * (acceleration[:-1] / 2 + t * jerk / 6))
    assert np.allclose(curve[-1], position[1:], atol=1e-4, rtol=0) and np.allclose(speed[-1], velocity[1:], atol=1e-4)
    assert np.abs([velocity[[0, -1]], acceleration[[0, -1]]]).max() < 1e-4
    for values, limit in (
        (np.linalg.norm(speed, axis=2), limits.speed_m_s),
        (speed[..., 2], limits.climb_m_s),
        (-speed[..., 2], limits.descent_m_s),
        (np.linalg.norm(acceleration, axis=1), limits.acceleration_m_s2),
        (np.linalg.norm(jerk, axis=1), limits.jerk_m_s3),
        (np.degrees(np.abs(np.diff(rows[:, 10]))) / step[:, 0], limits.yaw_rate_deg_s),
    ):
        assert values.max() <= limit + 1e-4
    return curve.swapaxes(0, 1).reshape(-1, 3)


def solved_safely(seed, folder):
    """How many of one world's queries were solved. Some of them start on a surface or within a margin."""
    rng, (crs, place) = np.random.default_rng(seed), PLACES[seed % len(PLACES)]
    (xyz, labels, wire), config = random_world(rng), random_settings(rng)
    ends = rng.uniform((-HALF_M, -HALF_M, 0), (HALF_M, HALF_M, 25), (QUERIES, 2, 3))
    ends[:2, 0] = rng.choice(xyz, 2) + rng.uniform((-1, -1, 0), (1, 1, 2), (2, 3))
    anchor = cloud_from_array(np.array([place], float), crs)
    frame, (xyz, wire, ends) = anchor.frame, (points + anchor.xyz[0] for points in (xyz, wire, ends))
    labels, margins = None if seed % 3 == 0 else labels, config.margins.by_label()
    own = np.full(len(xyz), margins[0]) if labels is None else margins[labels]
    kept_from = [(cKDTree(xyz[own == margin]), margin) for margin in np.unique(own)]

    cloud = Cloud(frame.from_metres(xyz), frame=frame)
    answers = answer_queries(cloud, labels, frame.from_metres(ends), config, lambda *_: None)
    for answer, (start, goal) in zip(answers, ends, strict=True):
        if answer.trajectory is None:
            continue
        write_trajectory(folder / "flight.csv", answer.trajectory, frame)
        curve = flown(np.loadtxt(folder / "flight.csv", delimiter=",", skiprows=1), frame, config.limits)
        assert np.allclose(curve[[0, -1]], [start, goal], atol=1e-3, rtol=0)
        assert (xyz.min(axis=0) - 1e-3 <= curve).all() and (curve <= xyz.max(axis=0) + 1e-3)[:, :2].all()
        for tree, margin in kept_from:
            slack = tree.query(curve, distance_upper_bound=margin + 1)[0] - margin
            assert slack.min() >= (-1e-5 if slack[0] >= 0 else slack[0] - 0.26) and slack[-1] >= 0
        if labels is not None:  # between its returns too
            slack = cKDTree(wire).query(curve, distance_upper_bound=margins[Label.WIRE] + 1)[0] - margins[Label.WIRE]
            assert slack.min() >= min(slack[0], 0) - 0.26
    return sum(answer.trajectory is not None for answer in answers)


def test_whatever_is_written_keeps_its_margins_and_limits(tmp_path):
    seeds = range(8)
    assert sum(solved_safely(seed, tmp_path) for seed in seeds) > len(seeds) * QUERIES / 3


@pytest.mark.parametrize("count", [1, 500])
@pytest.mark.parametrize("model", ["none", "auto"])
def test_a_cloud_with_no_extent_is_flown_round(count, model):
    fence = {"planner": {"bounds": (-9, -9, -9, 9, 9, 9)}}
    answer = uav_seg.plan(np.zeros((count, 3)), (-8, 0, 0), (8, 0, 0), model=model, config=fence)
    assert np.linalg.norm(answer.positions, axis=1).min() >= 1


def test_a_span_far_over_everything_else_is_no_stray():
    floor = np.mgrid[-40:40:0.4, -20:20:0.4, 0:1].reshape(3, -1).T
    span = np.linspace((-40, 0, 150), (40, 0, 150), 11)
    labels = np.repeat([Label.GROUND, Label.WIRE, Label.WIRE], [len(floor), len(span), 1])
    survey = SurveyMap(np.vstack([floor, span, (5, 5, 600)]), labels, Config())
    assert len(survey.wires) == 1 and 155 < survey.bounds[1, 2] < 200


def test_jobs_past_the_limits_are_refused_or_coarsened(monkeypatch):
    with pytest.raises(InputError, match="limit is 400 km"):
        SurveyMap(np.linspace((0, 0, 0), (5e6, 5e6, 5e6), 6000), None, Config())
    points = np.random.default_rng(0).uniform(0, 3, (20_000, 3))
    for voxel, cause in ((0.001, "cells"), (0.01, "writes")):
        with pytest.raises(InputError, match=cause):
            SurveyMap(points, None, Config(map={"voxel_m": voxel}))
    slow = {"limits": {"speed_m_s": 0.1}, "planner": {"bounds": (-1e308,) * 3 + (1e308,) * 3}}
    with pytest.raises(InputError, match="limit is 6 h"):
        uav_seg.plan(points[:1], (9, 0, 0), (9000, 0, 0), model="none", config=slow)
    monkeypatch.setattr(survey_field, "MAX_WRITES", 1e6)
    assert SurveyMap(points, None, Config()).field.voxel > 0.3


def test_a_settings_file_among_the_outputs_is_not_written_over(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "1.csv").write_text("planner: {seed: 1}\n")
    assert main(["plan", "cloud.npy", "--queries", "q.csv", "--out", ".", "--config", "1.csv"]) == 2
    assert "also an input" in capsys.readouterr().err
