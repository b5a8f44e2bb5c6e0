# WHU-Urban-3D, airborne and mobile. The codes are the raw ones, as its toolkit pywhu3d 0.2.17 lists them.
# The data comes as HDF5: docs/training.md shows how to save it as .npz.
version: 1
field: semantics
classes:
  -1: []
  0: []  # unknown
  200000: []  # bridge or flyover

  # Airborne
  200101: building
  200200: ground  # water
  200301: vegetation  # street tree
  200400: vegetation  # grove
  200500: vegetation  # low
  200601: other  # street lamp
  200700: wire
  200800: ground
  200900: []  # everything else, among which would be any tower

  # Mobile; the airborne scenes use its two codes for road users too
  100100: building
  100200: [building, other]  # landscape structure
  100300: vegetation  # tree
  100400: other  # sign
  100500: other  # vehicle
  100600: other  # pedestrian; from the air, a light vehicle
  100700: other  # bollard
  100801: other  # bin
  100851: other  # post box
  100901: other  # hydrant
  100951: other  # bench
  101100: other  # street lamp
  101200: tower  # utility pole
  101300: other  # lamp fitting
  101400: tower  # utility pole fitting
  101500: other  # attached sign
  101600: vegetation  # flower bed
  101701: [building, other]  # shelter
  101801: other  # street furniture
  102000: vegetation  # tree
  102200: wire  # transmission line
  102400: ground  # carriageway
  102600: ground  # cycle lane
  102800: other  # road barrier
  103500: [tower, other]  # pole
  104002: ground  # manhole cover
  104202: ground  # road marking
  105100: other  # traffic light
  105200: other  # municipal pole
  105300: other  # camera
  105400: other  # cabinet
  105500: other  # bus stop sign
  105600: [building, other]  # bus shelter
  105700: wire
  105800: other  # wall or fence
  106100: ground
  106200: vegetation  # low
  155700: []
