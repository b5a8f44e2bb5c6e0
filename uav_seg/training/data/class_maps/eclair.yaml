# ECLAIR (Melekhov et al., 2024), as LAZ. The codes are those of configs/test.yaml in SharperShape/eclair-dataset.
version: 1
classes:
  0: []  # undefined
  1: other  # unassigned: whatever is in no class below
  2: ground
  3: vegetation
  4: building
  5: other  # noise
  6: wire  # transmission
  7: wire  # distribution
  8: tower  # poles, with their crossarms, transformers and down guys
  9: tower
  10: other  # fences
  11: other  # vehicles
