# DALES (Varney, Asari and Graehling, 2020), as LAS or PLY. The codes are those that drprojects/superpoint_transformer reads.
version: 1
field: [sem_class, classification]
classes:
  0: []  # unknown
  1: ground
  2: vegetation
  3: other  # cars
  4: other  # trucks
  5: wire  # power lines
  6: other  # fences
  7: tower  # poles
  8: building
