import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uav_seg.cloud.poses import PoseBuffer
from uav_seg.cloud.scan import assemble_scan
from uav_seg.mapping.live_map import FREE, OCCUPIED, UNKNOWN

GROUND = [(-1e7, -1e7, -1), (1e7, 1e7, 0.1)]
ORIGIN, YAW = np.array([0.0, 0, 5]), 1.0


def scan(rig, hides, times, world=(GROUND,)):
    """Scans from a turned drone whose body stops the rays at the azimuths that `hides` picks."""
    poses, turn = PoseBuffer(), Rotation.from_euler("z", YAW)
    rotation = turn.as_matrix()
    seen = (rig.returns(world, ORIGIN, rotation) - ORIGIN) @ rotation
    own, other = (hides(np.degrees(np.arctan2(xyz[:, 1], xyz[:, 0]))) for xyz in (rig.rays, seen))
    for _ in range(times):
        rig.stamp += 0.1
        poses.add(rig.stamp, ORIGIN, turn.as_quat())
        rig.map.add_scan(
            assemble_scan(np.vstack([seen[~other], 0.3 * rig.rays[own]]), None, rig.stamp, poses, np.eye(4), 0.4)
        )


def towards(azimuth_deg, range_m, up_m):
    angle = np.radians(azimuth_deg) + YAW
    return ORIGIN + np.array([range_m * np.cos(angle), range_m * np.sin(angle), up_m])


@pytest.mark.parametrize("middle", [40, 180])
def test_a_sector_that_the_body_hides_stays_unknown(rig, middle):
    rig = rig()
    scan(rig, lambda azimuth: np.abs((azimuth - middle + 180) % 360 - 180) < 15, times=5)
    for offset, state in ((-25, FREE), (-11, UNKNOWN), (0, UNKNOWN), (11, UNKNOWN), (25, FREE)):
        places = [towards(middle + offset, range_m, up_m) for range_m in (8, 12, 16) for up_m in (-2, 0, 2)]
        assert (rig.state_at(places) == state).all()


def test_what_the_body_comes_to_hide_is_not_cleared(rig):
    rig, place = rig(), towards(40, 10, 1)
    rig.scan([GROUND], times=4)
    rig.scan([GROUND], extra=place + np.array([[0, 0, 0], [0, 0, 0.11], [0, 0.11, 0]]), times=2)
    assert rig.state_at(place) == OCCUPIED
    scan(rig, lambda azimuth: np.abs(azimuth - 40) < 15, times=25)
    assert rig.state_at(place) == OCCUPIED
    scan(rig, lambda azimuth: azimuth > 999, times=25)
    assert rig.state_at(place) == FREE


def test_a_lidar_that_is_wrapped_up_is_still_a_fault(rig):
    rig = rig()
    scan(rig, lambda azimuth: azimuth > 999, times=3)
    scan(rig, lambda azimuth: azimuth < 999, times=1)
    assert "covered" in rig.map.fault
