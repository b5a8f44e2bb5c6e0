"""From our arrays to ROS messages, in the classes of rclpy or in those of a bag."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from uav_seg.cloud.rotations import rotation_matrix
from uav_seg.cloud.trajectory import STEP_S, Trajectory
from uav_seg.errors import InputError
from uav_seg.io import pointcloud2

LEVEL, ZERO = np.array([0.0, 0.0, 0.0, 1.0]), np.zeros(3)


@dataclass(frozen=True)
class Builder:
    """Every field is given, as a bag's classes have no defaults, and as a plain float, which rclpy insists on."""

    class_of: Callable[[str], Any]  # by a name such as "std_msgs/Header"
    byte_array: Callable[[bytes], Any]  # as the library holds a uint8[]

    def header(self, stamp: float, frame: str) -> Any:
        return self.class_of("std_msgs/Header")(stamp=self._time("Time", stamp), frame_id=frame)

    def cloud(self, points: np.ndarray, head: Any) -> Any:
        """Any structured array, in its own layout."""
        packed = pointcloud2.encode(points)
        fields = [self.class_of("sensor_msgs/PointField")(**asdict(field)) for field in packed.fields]
        values = vars(packed) | {"fields": fields, "data": self.byte_array(packed.data)}
        return self.class_of("sensor_msgs/PointCloud2")(header=head, is_dense=False, **values)

    def labelled_cloud(self, xyz: np.ndarray, labels: np.ndarray, head: Any, **more: np.ndarray) -> Any:
        return self.cloud(pointcloud2.labelled_points(xyz, labels, **more), head)

    def pose(self, position: Any, head: Any, xyzw: Any = LEVEL) -> Any:
        point = self._vector(position, "geometry_msgs/Point")
        pose = self.class_of("geometry_msgs/Pose")(position=point, orientation=self._quaternion(xyzw))
        return self.class_of("geometry_msgs/PoseStamped")(header=head, pose=pose)

    def path(self, route: np.ndarray | None, head: Any) -> Any:
        poses = [] if route is None else [self.pose(position, head) for position in route]
        return self.class_of("nav_msgs/Path")(header=head, poses=poses)

    def odometry(
        self, head: Any, child: str, position: Any, xyzw: Any, velocity: Any = ZERO, turn_rate: Any = ZERO
    ) -> Any:
        """`velocity` is in the header's frame, and `turn_rate` in the child's."""
        twist = self._twist(velocity @ rotation_matrix(xyzw), self._vector(turn_rate))
        pose = self.pose(position, head, xyzw).pose
        return self.class_of("nav_msgs/Odometry")(
            header=head,
            child_frame_id=child,
            pose=self.class_of("geometry_msgs/PoseWithCovariance")(pose=pose, covariance=np.zeros(36)),
            twist=self.class_of("geometry_msgs/TwistWithCovariance")(twist=twist, covariance=np.zeros(36)),
        )

    def tf(self, head: Any, child: str, position: Any, xyzw: Any) -> Any:
        transform = self._transform(position, xyzw)
        link = self.class_of("geometry_msgs/TransformStamped")(header=head, child_frame_id=child, transform=transform)
        return self.class_of("tf2_msgs/TFMessage")(transforms=[link])

    def trajectory(self, trajectory: Trajectory, frame: str, body_frame: str) -> Any:
        yaw_rate = np.diff(trajectory.yaw, append=trajectory.yaw[-1]) / STEP_S
        columns = trajectory.position, trajectory.velocity, trajectory.acceleration, trajectory.yaw, yaw_rate
        rows = zip(*(values.tolist() for values in columns), strict=True)
        no_turn = self._vector(ZERO)
        points = [
            self.class_of("trajectory_msgs/MultiDOFJointTrajectoryPoint")(
                transforms=[self._transform(position, (0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)))],
                velocities=[self._twist(velocity, self._vector((0.0, 0.0, rate)))],
                accelerations=[self._twist(acceleration, no_turn)],
                time_from_start=self._time("Duration", row * STEP_S),
            )
            for row, (position, velocity, acceleration, yaw, rate) in enumerate(rows)
        ]
        head = self.header(trajectory.start_time, frame)
        return self.class_of("trajectory_msgs/MultiDOFJointTrajectory")(
            header=head, joint_names=[body_frame], points=points
        )

    def _time(self, kind: str, seconds: float) -> Any:
        whole = math.floor(seconds)
        carry, nanosec = divmod(round((seconds - whole) * 1e9), 10**9)
        if not -(2**31) <= whole + carry < 2**31:
            raise InputError(f"a time of {seconds:.0f} s does not fit in a message")
        return self.class_of(f"builtin_interfaces/{kind}")(sec=whole + carry, nanosec=nanosec)

    def _vector(self, xyz: Any, type_name: str = "geometry_msgs/Vector3") -> Any:
        return self.class_of(type_name)(x=float(xyz[0]), y=float(xyz[1]), z=float(xyz[2]))

    def _quaternion(self, xyzw: Any) -> Any:
        x, y, z, w = map(float, xyzw)
        return self.class_of("geometry_msgs/Quaternion")(x=x, y=y, z=z, w=w)

    def _transform(self, position: Any, xyzw: Any) -> Any:
        return self.class_of("geometry_msgs/Transform")(
            translation=self._vector(position), rotation=self._quaternion(xyzw)
        )

    def _twist(self, linear: Any, angular: Any) -> Any:
        return self.class_of("geometry_msgs/Twist")(linear=self._vector(linear), angular=angular)
