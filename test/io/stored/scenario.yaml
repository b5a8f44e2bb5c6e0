version: 1
start: [0, -60, 0]
goal: [15, 55, 26]
fence: [[-100, -100], [100, 100]]
ceiling_m: 70
terrain: {relief_m: 5, slope: 0.1, cliff_m: 3}
lines:
  - {route: [[-200, 0], [40, 0]], family: cup, arm_height_m: 26, string_m: 2.5, bundle: 2, wire_radius_m: 0.01,
     strain_share: 0.5, v_strings: true, optical_cable: false}
buildings: [{at: [-45, -55], use: house, size_m: [10, 8, 6], roof: gable, yaw_deg: 30}]
trees: [{at: [-30, -50], species: dense, height_m: 9}]
woods: [{area: [[50, 50], [80, 80]], species: dense, trees_per_hectare: 80}]
hedges: [{ends: [[-80, 25], [20, 30]]}]
vehicles: [{at: [-25, -68], kind: van, yaw_deg: 90}]
movers: [{ends: [[-90, -24], [90, -24]], kind: car, speed_m_s: 8}]
