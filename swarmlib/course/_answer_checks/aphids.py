"""Checks for the chapter "Pea aphids: choosing a model".

Each exercise states its own settings, so no check reads the chapter's variables.
"""

from typing import Any

from ... import learn, models
from .._registry import is_near, register_answer, require_type

MIN_RUN_COUNT = 60
THRESHOLD_HINT = "The threshold is a speed, and a step takes half a second. Is the noise in metres?"


def _compute_lone_stop_probability() -> float:
    return float(models.Aphids(interacting=False).curves(0)["stop"])


@register_answer(
    "aphids-null",
    "stop_probabilities",
    "The fitted probabilities of stopping at 2.5 cm and at 10 cm from a neighbour, as a list. A "
    "fit's curves are fit.model.curves(distances), with the distances in metres.",
    'Did you simulate the control model, and read the curve "stop"?',
)
def check_null_fit(answer: list[float]) -> bool:
    # Over eight seeds, the standard deviations are 0.002 and 0.004.
    return is_near(answer, [_compute_lone_stop_probability()] * 2, atol=0.02)


@register_answer(
    "aphids-fair",
    "fair_comparison",
    f"The result of sw.learn.compare on the second recording, with {MIN_RUN_COUNT} runs or more of "
    'the two fitted models, named "social" and "average".',
    "Are both models from your fit, under the right names, with enough runs of the full length?",
)
def check_fair_comparison(answer: Any) -> bool:
    require_type(answer, learn.Comparison)
    if sorted(answer.models) != ["average", "social"]:
        return False
    differences = answer.differences()
    return bool(
        len(answer.distances()) >= 2 * MIN_RUN_COUNT
        and abs(differences.difference["moving"]) < 0.05
        and "social" in set(differences.preferred[["b0 xv", "b1 xv"]])
        and answer.classify_models()["average"] == "does not fit"
    )


@register_answer(
    "aphids-noise",
    "stop_near",
    "The fitted probability of stopping 2 mm from a neighbour, if a step of under 0.5 mm counts as "
    "rest. The threshold is a speed, in metres per second.",
    THRESHOLD_HINT,
)
def check_biased_stop_probability(answer: float) -> bool:
    return is_near(answer, 0.57, atol=0.065)  # 0.570 ± 0.017 over eight seeds


@register_answer("aphids-noise", "stop_far", "The same at 10 cm.", THRESHOLD_HINT)
def check_recovered_stop_probability(answer: float) -> bool:
    # Over eight seeds, the fit is 0.005 ± 0.001 above the truth.
    return is_near(answer, _compute_lone_stop_probability(), atol=0.02)
