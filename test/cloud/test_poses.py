import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from uav_seg.cloud.poses import PoseBuffer
from uav_seg.errors import InputError

LEVEL = (0, 0, 0, 1)


def test_agrees_with_scipy_whatever_the_order_and_the_sign_of_the_quaternions():
    rng = np.random.default_rng(0)
    times = 1.7e9 + np.sort(rng.uniform(0, 0.9, 20))
    positions, rotations = rng.normal(size=(20, 3)), Rotation.from_quat(rng.normal(size=(20, 4)))
    poses = PoseBuffer()
    for i in rng.permutation(20):
        poses.add(times[i], positions[i], rotations[i].as_quat() * rng.choice([-1, 1]))
    asked = np.append(rng.uniform(times[0], times[-1], 50), times)
    found = poses.at(asked)
    np.testing.assert_allclose(found[:, :3, :3], Slerp(times, rotations)(asked).as_matrix(), atol=1e-6)
    np.testing.assert_allclose(found[:, 0, 3], np.interp(asked, times, positions[:, 0]), atol=1e-6)


def test_motion_is_continued_a_little_past_the_ends_and_no_further():
    poses = PoseBuffer()
    for time in np.arange(0, 1.001, 0.02):
        poses.add(time, (8 * time, 0, 0), LEVEL)
    np.testing.assert_allclose([poses.at(t)[0, 0, 3] for t in (-0.1, 1.1)], [-0.8, 8.8])
    with pytest.raises(InputError, match=r"2000\.000 s.*0\.000 to 1\.000"):
        poses.at([2000.0])


def test_late_odometry_goes_on_at_its_latest_rate_of_turn():
    poses = PoseBuffer()
    for time in np.arange(0, 1.001, 0.02):
        poses.add(time, (0, 0, 0), Rotation.from_euler("y", 100 * max(time - 0.95, 0), degrees=True).as_quat())
    assert np.degrees(Rotation.from_matrix(poses.at(1.04)[0, :3, :3]).magnitude()) == pytest.approx(9, abs=0.2)


def test_one_pose_is_held_and_none_is_an_error():
    poses = PoseBuffer()
    with pytest.raises(InputError, match="none has arrived"):
        poses.at([5.0])
    poses.add(5.0, (1, 2, 3), LEVEL)
    np.testing.assert_allclose(poses.at([4.9, 5.0, 5.1])[:, :3, 3], [(1, 2, 3)] * 3)


def test_old_poses_expire_and_a_clock_set_back_starts_afresh():
    poses = PoseBuffer(keep_s=10)
    for time in range(100):
        poses.add(time, (0, 0, 0), LEVEL)
    assert (poses.oldest, poses.newest) == (89, 99)
    poses.add(3.0, (0, 0, 0), LEVEL)
    assert len(poses) == 1


@pytest.mark.parametrize(("position", "quaternion"), [((np.nan, 0, 0), LEVEL), ((0, 0, 0), (0, 0, 0, 0))])
def test_a_broken_pose_is_refused(position, quaternion):
    with pytest.raises(InputError):
        PoseBuffer().add(0.0, position, quaternion)
