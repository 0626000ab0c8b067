CHANGED_PARAMETERS = """
THREE_BODY_STRENGTH = 30  # some runs diverge
FOUR_BODY_STRENGTH = 0
AGENT_COUNT = 12
AGENT_COUNT_3D = 8
TRAINING_RUN_COUNT = 2
MAX_DEGREES = (4, 6, 3)
TWIST_ANGLE = 0
"""

WRONG_ANSWERS = {
    "normalised_error": [0.1, 0.001],  # the error of the plain basis, and the squared error
    "held_out_errors": [[0, 0, 0, 0, 1, 0], [0.23, 0.23, 0.23, 1.07, 0.23, 0.23]],
    "error_by_size": [{2: 3, 3: 2, 4: 1}, {2: 0.001, 3: 0.002, 4: 0.003}],
}
