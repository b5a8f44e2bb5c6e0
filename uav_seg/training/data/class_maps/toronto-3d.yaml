# Toronto-3D (Tan et al., 2020), as PLY. The codes are those of the README in WeikaiTan/Toronto-3D.
version: 1
field: [scalar_Label, classification]
classes:
  0: []  # unclassified
  1: ground  # road
  2: ground  # road marking
  3: vegetation  # natural
  4: building
  5: wire  # utility line
  6: tower  # pole
  7: other  # car
  8: other  # fence
