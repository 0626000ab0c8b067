import numpy as np

CHANGED_PARAMETERS = """
C_VALUES = (0.6, 0.4)
ELL_VALUES = (0.1, 0.1001, 0.2)
AGENT_COUNT = 30
RUN_COUNT = 3
STUDY_DURATION = 5
PRIOR_RANGE = (0.2, 2)
SIMULATION_COUNT = 200
TRUE_PARAMETERS = ((0.7, 0.23), (8, 0.1))
"""

WRONG_ANSWERS = {
    "training_accuracy": [1 / 6, 0.8],  # chance, and about the accuracy for the true labels
    "validation_accuracy": [0.0, 0.5, 0.8, 1.0],
    "predict_chord_order": [
        lambda R, v, tau: abs(np.cos(v * tau / R)),
        lambda R, v, tau: abs(np.sin(v * tau / (2 * R))),
        lambda R, v, tau: np.cos(v * tau / (2 * R)),  # negative beyond half a turn
    ],
    "ring_radii": [[0.1, 0.294, 1.289], [0.1, 0.5, 0.9]],  # the diameters, and ℓ
    "measured_orders": [[1.0, 1.0, 1.0], [0.944, 0.1, 0.434]],
    "coverage": [0.1, 0.5, 1.0],
    "median_width": [0.8, 4.5],  # the half-width, and the width of the prior's interval
}
