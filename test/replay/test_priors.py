import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.cli.main import main
from uav_seg.cloud.cloud import Cloud
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.flight.navigator import Mode
from uav_seg.io.clouds import read_cloud, write_cloud
from uav_seg.mapping.live_map import FREE
from uav_seg.mapping.prior import PriorSettings, load_prior
from uav_seg.mapping.saved_map import save_map

ORIGIN, YAW_DEG = np.array([500_000.0, 5_700_000.0, 120.0]), 35.0
WIRE = np.linspace((-25, -18, 6), (25, -18, 6), 100)  # the scripted LiDAR never sees it
GOAL = (0, -28, 6)


def surveyed(xyz):
    return Rotation.from_euler("z", YAW_DEG, degrees=True).apply(xyz) + ORIGIN


@pytest.fixture(scope="module")
def site(tmp_path_factory, scripted):
    """A bag, and an aerial survey of its yard in UTM: roofs with no walls, and a wire."""
    folder, plan = tmp_path_factory.mktemp("site"), np.random.default_rng(0).uniform(-35, 35, (40_000, 2))
    z = np.zeros(len(plan))
    for low, high in scripted.YARD[1:]:
        z[((plan >= low[:2]) & (plan <= high[:2])).all(axis=1)] = high[2]
    codes = np.concatenate([np.where(z > 0, 6, 2), np.full(len(WIRE), 14)]).astype(np.uint8)
    write_cloud(folder / "survey.las", Cloud(surveyed(np.vstack([np.c_[plan, z], WIRE])), {"classification": codes}))
    scripted().bag(folder / "flight.mcap", scans=3)
    return folder


def prior(file, error=(0, 0, 0, 0), origin=(*ORIGIN, YAW_DEG), **options):
    return load_prior(PriorSettings(file=str(file), origin=tuple(np.add(origin, error)), **options), Config())


def distance_to_wire(route):
    return np.linalg.norm(np.linspace(route[:-1], route[1:], 10).reshape(-1, 1, 3) - WIRE, axis=2).min()


def test_a_survey_is_used_from_the_first_plan_and_frees_nothing(site, play):
    alone, (blind, *_) = play(site / "flight.mcap", goal=GOAL)
    player, (first, *_) = play(site / "flight.mcap", goal=GOAL, prior=prior(site / "survey.las", (0.2, -0.2, 0.1, 0.3)))
    assert distance_to_wire(blind.update.route) < 2 and distance_to_wire(first.update.route) > 4.5
    assert np.array_equal(player.pipeline.map.state, alone.pipeline.map.state)
    assert player.pipeline.map.obstacles_near(WIRE[50] - 0.1, WIRE[50] + 0.1).margin.max() == 5
    player.pipeline.reset_map()
    assert not len(player.pipeline.map.obstacles_near(WIRE[50] - 0.1, WIRE[50] + 0.1))


@pytest.mark.parametrize(
    "error",
    [
        (2, 0, 0, 0),
        (0, -2, 0, 0),
        (0, 0, 1.5, 0),
        (0, 0, 0, 8),
        (0, 0, 0, -70),
        (15, 9, 0, 0),
        (900, 0, 0, 0),
        (0, 0, 47, 0),
    ],
)
def test_a_wrong_origin_holds_the_drone_and_says_so(site, play, error):
    player, steps = play(site / "flight.mcap", goal=GOAL, prior=prior(site / "survey.las", error, obstacles=False))
    assert player.pipeline.map.prior is None
    assert all(step.update.mode == Mode.BLOCKED and "not confirmed" in step.update.reason for step in steps)


def test_level_ground_alone_confirms_nothing(site, tmp_path, scripted, play):
    bag = scripted(boxes=scripted.YARD[:1]).bag(tmp_path / "field.mcap", scans=1)
    write_cloud(tmp_path / "field.npy", Cloud(surveyed(np.mgrid[-50:50:0.4, -50:50:0.4, :1].reshape(3, -1).T)))
    _, (step,) = play(bag, prior=prior(tmp_path / "field.npy", obstacles=False))
    assert "more structure" in step.update.reason
    with pytest.raises(InputError, match=r"field\.npy.*uav-seg segment"):
        prior(tmp_path / "field.npy")


def test_waypoints_in_the_survey_frame_are_flown_only_with_a_confirmed_origin(site, tmp_path, capsys):
    (tmp_path / "w.csv").write_text("x,y,z,yaw\n{},{},{},0\n".format(*surveyed([8, 0, 4])))
    command = f"replay {site}/flight.mcap --out {tmp_path} --model none --prior {site}/survey.las"
    command += f" --waypoints {tmp_path}/w.csv"
    assert main([*command.split(), "--prior-origin", *map(str, ORIGIN), str(YAW_DEG)]) == 0
    end = np.loadtxt(tmp_path / "trajectory.csv", delimiter=",", skiprows=1)[-1, 1:4]
    assert end[0] > 0.4 and abs(end[1]) < 0.3  # toward (8, 0)
    assert main([*command.split(), "--prior-origin", *map(str, ORIGIN), "90"]) == 3
    assert "not confirmed" in capsys.readouterr().err and not (tmp_path / "trajectory.csv").exists()


def test_a_saved_map_is_a_prior_with_its_classes_and_without_its_free_space(site, tmp_path, scripted, play):
    earlier, _ = play(scripted(5.0).bag(tmp_path / "earlier.mcap", scans=10))
    map = earlier.pipeline.map
    pillar = map.occupied()[0][scripted(boxes=scripted.YARD[3:]).off_surface(map.occupied()[0]) < 0.4]
    map.add_labels(pillar, np.full(len(pillar), 6), np.ones(len(pillar)))
    save_map(tmp_path / "map.npz", map)
    assert len(read_cloud(tmp_path / "map.npz")) == len(map.occupied()[0])

    later = play(site / "flight.mcap", prior=prior(tmp_path / "map.npz", origin=(0, 0, 0, 0)))[0].pipeline.map
    assert later.obstacles_near(pillar.min(axis=0), pillar.max(axis=0)).margin.max() == 3
    assert (later.state == FREE).sum() == (play(site / "flight.mcap")[0].pipeline.map.state == FREE).sum()


def test_maps_of_another_version_and_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "new.npz", xyz=np.eye(3), voxel=0.5, uav_seg_map_version=2)
    np.savez(tmp_path / "pickle.npz", xyz=np.eye(3), uav_seg_map_version=np.array({"a": 1}))
    for name, cause in (("new", "version 2"), ("pickle", "pickle")):
        with pytest.raises(InputError, match=rf"{name}\.npz.*{cause}"):
            read_cloud(tmp_path / f"{name}.npz")
