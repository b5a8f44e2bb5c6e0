version: 1
margins: {clearance_m: 1.5, ground_m: 2.0, vegetation_m: 2.5, building_m: 3.5, tower_m: 4.0, wire_m: 7.5}
limits: {speed_m_s: 5.0, acceleration_m_s2: 3.0, jerk_m_s3: 6.0, climb_m_s: 2.0, descent_m_s: 1.0, yaw_rate_deg_s: 45.0}
drone: {radius_m: 0.6, tracking_error_m: 0.5}
map: {voxel_m: 0.4, window_m: [120, 120, 64]}
planner: {bounds: [-100, -100, 0, 100, 100, 60], seed: 7}
