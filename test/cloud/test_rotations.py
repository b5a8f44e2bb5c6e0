import numpy as np
from scipy.spatial.transform import Rotation

from uav_seg.cloud.rotations import mount_matrix, position_and_quaternion, rotation_matrix


def test_they_agree_with_scipy_on_random_and_on_half_turns():
    rng = np.random.default_rng(0)
    angles = np.vstack([rng.uniform(-360, 360, (50, 3)), 180 * np.eye(3), np.zeros((1, 3)), [[0, 90, 180]]])
    turns = Rotation.from_euler("xyz", angles, degrees=True)
    assert np.allclose(rotation_matrix(3 * turns.as_quat()), turns.as_matrix())
    for row, matrix in zip(angles, turns.as_matrix(), strict=True):
        pose = mount_matrix([1, 2, 3, *row])
        position, xyzw = position_and_quaternion(pose)
        assert np.allclose(pose[:3, :3], matrix) and np.allclose(Rotation.from_quat(xyzw).as_matrix(), matrix)
        assert position.tolist() == [1, 2, 3] and np.isclose(np.linalg.norm(xyzw), 1)
