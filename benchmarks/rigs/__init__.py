"""Drones and autopilots on the far side of DDS from the nodes, for benchmarks and for the ROS tests."""
