import numpy as np
from scipy.special import expit

from . import Derived

CHANGED_PARAMETERS = """
FISH_COUNT = 30
SICK_COUNT = 2
SEVERITY = 0.1
LOOK_STEPS = 100
STUDY_SIZE = 10
EPOCH_COUNT = 5
TRAINING_SIZE = 6
TEST_SIZE = 3
LOOK_COUNT = 3
ONSET = 1
FALSE_ALARM_RATE = 0.3
"""


def transform_solution(name, function):
    """Return the mistake of applying `function` to each value of the solution's dictionary."""
    return Derived(lambda solution: {key: function(value) for key, value in solution[name].items()})


WRONG_ANSWERS = {
    "precision": [0.99, 0.5, 0.005],
    "required_evidence": [0.0, -np.log(199), np.log10(199), np.log(99)],
    "area_by_symptom": [
        {"published": 0.99, "lethargy": 0.5, "avoidance": 0.5, "erratic": 0.5},
        transform_solution("area_by_symptom", lambda area: 1 - area),
    ],
    "evidence_by_noise": [
        {0: -5.0, 0.3: -4.0, 1: 0.0, 3: 5.0},
        transform_solution("evidence_by_noise", expit),  # probabilities, and not log odds
        Derived(  # the noise was never added
            lambda solution: dict.fromkeys((0, 0.3, 1, 3), solution["evidence_by_noise"][0])
        ),
    ],
}
