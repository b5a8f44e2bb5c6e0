"""The simulated drone, its controller and its odometry."""
