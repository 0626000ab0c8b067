from dataclasses import replace

import swarmlib as sw

from . import Derived

CHANGED_PARAMETERS = """
APHID_COUNT = 8
DURATION = 200
RESAMPLE_COUNT = 5
RUN_COUNT = 10
EXCERPT_DURATIONS = [30, 5]
LIVE_EXPERIMENT_COUNT = 1
"""


def swap_model_names(namespace):
    comparison = namespace["fair_comparison"]
    return replace(comparison, models=comparison.models[::-1])


def compare_published_models(_):
    models = {"social": sw.models.Aphids(), "average": sw.models.Aphids(interacting=False)}
    observed = models["social"].simulate(20, duration=120, seed=0)
    return sw.learn.compare(observed, models, runs=60, n_jobs=1)


WRONG_ANSWERS = {
    "stop_probabilities": [[0.193, 0.128], [0.355, 0.355]],  # the interactive model, and "go"
    "fair_comparison": [Derived(swap_model_names), Derived(compare_published_models)],
    "stop_near": [0.492, 0.128],  # the true values at 2 mm and at 10 cm
    "stop_far": [0.07, 0.492],  # the first is the result with a threshold of 0.1 mm
}
