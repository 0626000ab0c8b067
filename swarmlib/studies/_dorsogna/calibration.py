"""Estimate a continuous (C, ℓ), and measure interval coverage and the detection of a misfit."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import loguniform

from ... import topology
from ..._sweep.runner import sweep
from ...learn import Estimate, Inference
from ...learn._inference.prior_simulations import simulate_prior_draw
from ...models import DOrsogna, Vicsek
from ...trajectory import Trajectory
from .._tables import summarise_proportion

PRIOR = {"C": loguniform(0.1, 3), "ell": loguniform(0.1, 3)}
RUN_OPTIONS: dict[str, Any] = {"n_agents": 200, "duration": 6, "record_every": 0.25}
SCALES = np.geomspace(1e-3, 10, 50)

#: The probability of the interval of an `Estimate`.
INTERVAL_LEVEL = 0.9

#: Each test set has the seed `seed + SEED_STRIDE * its index`, so that it shares no simulation.
SEED_STRIDE = 1000

#: How each test set differs from the training simulations. Only the first is in distribution.
TEST_SET_OVERRIDES: dict[str, dict[str, Any]] = {
    "held out": {},
    "Vicsek flocks": {"model": partial(Vicsek, box=2, speed=1.7), "prior": {"noise": (0, 6)}},
    "150 agents": {"simulate_options": RUN_OPTIONS | {"n_agents": 150}},
    "twice the speed": {"model": partial(DOrsogna, alpha=6)},
    "20% stronger forces": {"model": partial(DOrsogna, Ca=1.2)},
    "C from 5 to 10": {"prior": PRIOR | {"C": (5, 10)}},
}


def compute_features(run: Trajectory) -> np.ndarray:
    """Return the delayed crockers of every second frame."""
    clouds = topology.delayed(run, lag=1, every=2)
    return topology.crocker(clouds, SCALES, n_jobs=1).betti.astype(np.uint16)


def calibration(size: int = 4000, *, seed: int = 0, **options: Any) -> pd.DataFrame:
    """Test the intervals of simulation-based inference of (C, ℓ), and its flag for a misfit.

    It is trained on `size` simulations. It is evaluated on half as many new ones, and on a
    twentieth as many of each of five kinds that are outside the training distribution.

    Parameters
    ----------
    size : int
        The number of training simulations.
    seed : int
        The seed of all simulations.
    **options
        `folder` and `n_jobs`, as in :func:`~swarmlib.sweep`.

    Returns
    -------
    pandas.DataFrame
        One row per kind of `swarms` and `question`. `count` of `runs` gives the `percent`, and
        `low` and `high` are its 95% interval. Rows on coverage leave out flagged swarms, and give
        the median `width` of the 90% intervals as a fraction of the prior's own, on a logarithmic
        scale.

    Examples
    --------
    This study is slow even at a small size, so the example opens its stored table. Calling
    `run_study` would compute that table again.

    >>> from functools import partial
    >>> table = sw.studies.load_stored("calibration")
    >>> run_study = partial(sw.studies.calibration, size=table.attrs["size"])
    >>> table.query("swarms == 'held out'").question.tolist()
    ['flagged', 'C covered', 'ell covered']
    """
    inference = Inference.simulate(
        DOrsogna, PRIOR, compute_features, size, seed=seed, **options, **RUN_OPTIONS
    )
    defaults = {
        "model": DOrsogna,
        "prior": PRIOR,
        "summarise": compute_features,
        "simulate_options": RUN_OPTIONS,
    }
    rows = []
    for index, (test_set_name, overrides) in enumerate(TEST_SET_OVERRIDES.items(), start=1):
        run_count = size // (20 if overrides else 2)
        test_seed = SEED_STRIDE * index + seed
        results = sweep(
            simulate_prior_draw, [defaults | overrides], run_count, seed=test_seed, **options
        )
        estimates = inference.estimate_many(results["features"])
        misfit_mask = np.array([estimate.misfit for estimate in estimates])
        rows.append(summarise_proportion(misfit_mask, swarms=test_set_name, question="flagged"))
        if test_set_name == "Vicsek flocks" or misfit_mask.all():
            continue
        accepted_estimates = [estimate for estimate in estimates if not estimate.misfit]
        for parameter, true_values in zip(PRIOR, results["parameters"][~misfit_mask].T):
            rows.append(
                _summarise_coverage(test_set_name, parameter, accepted_estimates, true_values)
            )
    return pd.DataFrame(rows)


def _summarise_coverage(
    test_set_name: str, parameter: str, estimates: list[Estimate], true_values: np.ndarray
) -> dict[str, Any]:
    """Return the row for the coverage and the relative width of the intervals of `parameter`."""
    intervals = [estimate.interval[parameter] for estimate in estimates]
    lower_bounds, upper_bounds = np.transpose(intervals)
    prior_masses = PRIOR[parameter].cdf(upper_bounds) - PRIOR[parameter].cdf(lower_bounds)
    relative_width = np.median(prior_masses) / INTERVAL_LEVEL
    covered_mask = (lower_bounds <= true_values) & (true_values <= upper_bounds)
    row = summarise_proportion(covered_mask, swarms=test_set_name, question=f"{parameter} covered")
    return row | {"width": round(relative_width, 3)}
