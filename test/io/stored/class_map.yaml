field: [label, semantics]
insulators: tower
unlisted: ignore
classes: {0: [], 1: [ground], 2: [ground, vegetation], 7: [shield_wire]}
