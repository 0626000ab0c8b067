"""The sentences of `Comparison.verdict`."""

from collections.abc import Mapping

import pandas as pd

from .distributions import MAX_START_CORRELATION, DistributionSample


def describe_preferences(differences: pd.DataFrame, tests: pd.DataFrame) -> list[str]:
    """Return a sentence for each model that some summary prefers to another model."""
    qualifiers = {
        "fits": "",
        "undecided": " This ranks the two, and does not show that {} is right.",
        "does not fit": " This only ranks the two: {} is itself rejected.",
    }
    lines = []
    groups = differences.groupby(["first", "second", "preferred"], sort=False)
    for (first_model, second_model, preferred_model), rows in groups:
        if preferred_model:
            other_model = second_model if preferred_model == first_model else first_model
            qualifier = qualifiers[tests.outcome[preferred_model]].format(preferred_model)
            summaries = ", ".join(rows.index)
            lines.append(
                f"{preferred_model} is preferred to {other_model} by: {summaries}.{qualifier}"
            )
    return lines or ["No summary prefers one model to another."]


def describe_outcomes(
    tests: pd.DataFrame,
    distributions: Mapping[str, Mapping[str, DistributionSample]],
    noise_by_model: Mapping[str, float],
    level: float,
    margin: float,
) -> list[str]:
    """Return a sentence for each row of `tests`, whose columns are those of `AdequacyTest`."""
    lines = []
    for model, test in tests.iterrows():
        samples = distributions.get(model, {})
        if test.outcome == "fits":
            quantities = ", ".join(samples)
            detail = f"its distributions of {quantities} are within {margin:g} of the observed"
            if noise := noise_by_model.get(model):
                detail += f", with tracking noise of {noise:.2g} added to its runs"
            lines.append(f"{model} fits (p = {test.p:.2g}): {detail}.")
        elif test.outcome == "undecided":
            reason = _describe_undecided_model(samples, level, margin)
            lines.append(f"{model} is undecided (p = {test.p:.2g}): {reason}.")
        else:
            lines.append(f"{model} does not fit, least of all in {test.worst} (p = {test.p:.2g}).")
    if len(tests) > 1 and (tests.outcome == "does not fit").all():
        lines.append("Neither model fits." if len(tests) == 2 else "No model fits.")
    return lines


def _describe_undecided_model(
    samples: Mapping[str, DistributionSample], level: float, margin: float
) -> str:
    bounds = {name: sample.compute_upper_bound(level) for name, sample in samples.items()}
    if not bounds:
        return "no distributions were compared"
    quantity = max(bounds, key=bounds.__getitem__)
    if bounds[quantity] < margin:
        return "it is deterministic, and an error in the start could explain the differences"
    if samples[quantity].start_correlation > MAX_START_CORRELATION:
        return f"the observation is too short, since {quantity} still depends on the start"
    return (
        f"the observation is too short, since the distributions of {quantity} may differ by "
        f"{bounds[quantity]:.2f}, and the margin is {margin:g}"
    )
