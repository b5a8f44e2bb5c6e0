"""What no multirotor can do. An estimate that shows more has jumped."""

JUMP_M = 1.0  # between two poses, beyond what motion explains
JUMP_DEG = 20.0
MAX_ACCELERATION_M_S2 = 20.0
MAX_TURN_DEG_S = 200.0
