# Every parameter of the nodes, at its default. Put the ones that you change in a file of the same shape, and give it
# as params_file:=FILE, in this one's place. All nodes take the same set, and read it once, at start.
/**:
  ros__parameters:
    lidars: 1  # their topics are points, points_2, points_3, ...
    # os1, mid360, avia, vlp16, xt32 or a preset's file; auto takes only the view that the returns prove.
    sensor: auto  # for LiDARs that differ, one each, separated by commas

    frames:
      odometry: odom  # these two name the pose on /tf; an odometry message brings its own names
      body: base_link
      sensor: ""  # where the rays start, for clouds that are not in the sensor's frame
      # mount: [0.0, 0.0, 0.1, 0.0, 0.0, 0.0]  # of the first LiDAR, if TF lacks it: x y z (m), roll pitch yaw (deg)

    autopilot:
      kind: none  # mavros (PX4 or ArduCopter), px4 (its own topics), or none
      prefix: ""  # of its topics, if that is not /mavros or /fmu

    # The least distance from the trajectory. A class's margin can only add to clearance_m.
    margins:
      clearance_m: 1.0
      tower_m: 3.0
      wire_m: 5.0
      # ground_m: 2.0
      # vegetation_m: 2.0
      # building_m: 2.0

    limits:
      speed_m_s: 8.0
      acceleration_m_s2: 4.0
      jerk_m_s3: 8.0
      climb_m_s: 3.0
      descent_m_s: 1.5
      yaw_rate_deg_s: 90.0
      emergency_factor: 1.5  # times the acceleration, to brake for a wire seen late or to dodge

    drone:
      radius_m: 0.4  # returns from within it are the drone's own legs and arms
      tracking_error_m: 0.3

    # ROS refuses a list that mixes 1 and 1.0, so write every number in a list with a decimal point.
    map:
      window_m: [160.0, 160.0, 96.0]  # moves with the drone
      # voxel_m: 0.5

    planner:
      seed: 0
      # bounds: [-100.0, -100.0, -5.0, 100.0, 100.0, 60.0]  # fence and ceiling: x0 y0 z0 x1 y1 z1

    map_file: ~/.ros/uav_seg_map.npz  # for the services save_map and load_map
    waypoints_file: ""  # for the service start_waypoints; in the prior's coordinates, if there is one

    prior:
      file: ""  # a saved map, or a survey with classes
      # origin: [0.0, 0.0, 0.0, 0.0]  # of the odometry's frame, in the file's coordinates: x y z, and yaw (deg)
      obstacles: true  # false: the file only gives the frame of waypoints

    segmentation:
      model: auto  # a model's name, a weights file, or none
      device: auto
      threads: 1
      period_s: 1.0

    sim:
      scenario: corridor
      seed: 0
      fenced: false  # navigation takes the world's bounds for its fence; sim.launch.py turns it on
      exit_when_done: true

    replay:
      bag: ""
      exit_when_done: true
