lidars: 2
sensor: mid360,avia
frames: {odometry: map, body: body, sensor: livox, mount: [0.1, 0, 0.05, 0, 15, 0]}
map_file: site.npz
prior: {file: survey.laz, origin: [1000, 2000, 5, 90], obstacles: false}
waypoints_file: waypoints.csv
segmentation: {model: empower, device: cpu, threads: 2, period_s: 0.5}
autopilot: {kind: px4, prefix: /drone/fmu}
sim: {scenario: city, seed: 3, fenced: true, exit_when_done: false}
replay: {bag: flight.mcap, exit_when_done: false}
