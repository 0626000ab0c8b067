import numpy as np

from . import Derived

CHANGED_PARAMETERS = """
SWARMS = {"double mill": (0.9, 0.5), "collapse": (0.1, 2)}
AGENT_COUNT = 40
GRID_VALUES = (2, 0.4, 0.1)
DURATION = 8
RUN_COUNT = 1
SOLVER_AGENT_COUNT = 10
TIGHT_TOLERANCE = 0.01
"""

WRONG_ANSWERS = {
    "mill_radius": [
        {50: 0.14, 100: 0.16, 400: 0.23},  # growing with the number of agents
        {50: 0.46, 100: 0.32, 400: 0.28},  # diameters
        {50: 0.16, 100: 0.15, 400: 0.14},
    ],
    "predict_ring_radius": [
        lambda C: 0.5,
        Derived(lambda namespace: lambda C: 2 * namespace["predict_ring_radius"](C)),  # diameter
    ],
    "start_without_mill": [tuple(np.random.default_rng(0).uniform(-1, 1, (2, 200, 2)))],
}
