from . import Derived

CHANGED_PARAMETERS = """
CORRELATION_TIME = 0.1
AGENT_COUNT = 12
TRAINING_RUN_COUNT = 3
HISTORY_LAGS = (1, 2, 3)
FRICTION = 3
TRACKING_NOISE = 0.003
ARENA_RADIUS = 4
ARENA_DURATION = 5
"""

WRONG_ANSWERS = {
    "error_by_ar1": [0.08, 1.0],  # the first is for the chapter's own random force
    "error_by_tracks": [0.48, 0.0],
    "predicted_bias": [
        Derived(lambda namespace: namespace["predicted_bias"] * namespace["dt"]),
        Derived(lambda namespace: namespace["predicted_bias"] * 2 / 3),
    ],
    "measured_bias": [
        Derived(lambda namespace: namespace["predicted_bias"]),
        Derived(lambda namespace: namespace["measured_bias"] + 1),  # the true friction included
    ],
    "width_ratio": [0.5, 1.0, 4.0],
}
