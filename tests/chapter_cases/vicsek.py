import numpy as np

CHANGED_PARAMETERS = """
NOISES = (4, 0.5, 1.5, 3)
BOX = 20
SWEEP_AGENT_COUNTS = (30, 60)
RUN_COUNT = 1
"""

WRONG_ANSWERS = {
    "order_of_10": [0.1, 0.61],
    "order_of_800": [0.03, 0.665],  # the lower bound, and the upper bound
    "predict_order_3d": [
        lambda eta: 1 - eta / (2 * np.pi),
        lambda eta: 0.5,
        lambda eta: np.sin(eta / 2) / (eta / 2),  # the bound in 2D
    ],
    "measured_3d": [{1: 0.959, 3: 0.665, 5: 0.239}, {1: 0.5, 3: 0.5, 5: 0.5}],
    "order_fixed": [0.01, 0.62],
    "order_moving": [0.3, 0.62],  # the second is the order at the default speed
}
