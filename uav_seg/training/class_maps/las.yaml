# The standard LAS codes, and the default. Overlap, bridges and users' own codes count for nothing.
version: 1
unlisted: ignore
classes:
  0: []  # never classified
  1: other
  2: ground
  3: vegetation
  4: vegetation
  5: vegetation
  6: building
  7: []  # noise
  9: ground  # water
  10: ground  # rail
  11: ground  # road
  13: wire
  14: wire
  15: tower
  16: insulator
  18: []  # noise
