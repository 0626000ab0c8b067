"""Measure how well `Detector` and `Alarm` detect few or mildly sick fish, in simulated schools."""

from dataclasses import astuple, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from ..._sweep.runner import sweep
from ..._utils.validation import check_int
from ...learn import Alarm, Detector, Look, look
from ...learn._detection.detector import FEATURE_GROUPS
from ...models import Fish, FishSchool
from .._tables import summarise_proportion

FISH_COUNT = 100

#: These initial steps, in which the school forms, are not observed.
BURN_IN_STEPS = 600

#: The leading fields of `Fish`, its three radii and four weights, vary between tanks.
VARIED_TRAIT_COUNT = 7

#: Each task's fraction of sick fish, and the relative variation of the traits between its tanks.
TASKS = {
    "all sick": (1.0, 0.0),
    "10% sick": (0.1, 0.0),
    "5% sick": (0.05, 0.0),
    "10% sick, varied tanks": (0.1, 0.2),
}
FEATURE_SETS = {
    "order parameters": FEATURE_GROUPS[:1],
    "crockers": FEATURE_GROUPS[1:2],
    "fish": FEATURE_GROUPS[2:],
    "all": FEATURE_GROUPS,
}
SICK_FRACTIONS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
SEVERITIES = (0.05, 0.1, 0.25, 0.5, 1.0)

#: An alarm monitors successive observation windows. Sickness begins after half of them.
WINDOW_STEPS = 1400
WINDOW_COUNT = 10
FALSE_ALARM_RATE = 0.05

#: The fewest healthy tanks that give a threshold at FALSE_ALARM_RATE: 1 / (19 + 1) = 0.05.
MIN_TANK_COUNT = 19

#: Added to a standard error, because `norm.interval` is NaN for a scale of 0.
MIN_STANDARD_ERROR = 1e-9


def simulate_school(
    seed: np.random.Generator,
    sick_fraction: float = 0,
    severity: float = 1,
    trait_variation: float = 0,
) -> dict[str, np.ndarray]:
    """Return the fields of the `Look` at steps 600 to 2,000, and the mask of the "sick" fish."""
    traits = np.array(astuple(Fish()))
    trait_factors = seed.uniform(1 - trait_variation, 1 + trait_variation, VARIED_TRAIT_COUNT)
    traits[:VARIED_TRAIT_COUNT] *= trait_factors
    model = FishSchool.sick(sick_fraction, severity, fish=Fish(*traits))
    observation = look(model.simulate(FISH_COUNT, seed=seed)[BURN_IN_STEPS:])
    return observation._asdict() | {"sick": model.is_sick(FISH_COUNT)}


def simulate_outbreak(
    seed: np.random.Generator, sick_fraction: float, window_count: int
) -> dict[str, np.ndarray]:
    """Return the arrays of `simulate_school` by window. Fish fall sick after half the windows."""
    model = FishSchool()
    burn_in_duration = BURN_IN_STEPS * model.step
    run = model.simulate(FISH_COUNT, burn_in_duration, burn_in_duration, seed)
    observations = []
    sick_masks = []
    for window_index in range(window_count):
        is_after_onset = window_index >= window_count // 2
        model = replace(model, sick_share=sick_fraction if is_after_onset else 0)
        run = model.simulate(duration=WINDOW_STEPS * model.step, seed=seed, start=run)
        observations.append(look(run))
        sick_masks.append(model.is_sick(FISH_COUNT))
    stacked_fields = map(np.array, zip(*observations))
    return dict(zip(Look._fields, stacked_fields)) | {"sick": np.array(sick_masks)}


def split_run_indices(
    case_indices: tuple[int, int], train_count: int, test_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the training and test indices in a sweep whose cases each hold both kinds of run."""
    runs_per_case = train_count + test_count
    indices = np.add.outer(np.multiply(case_indices, runs_per_case), np.arange(runs_per_case))
    return indices[:, :train_count].ravel(), indices[:, train_count:].ravel()


def _get_observations(results: dict[str, np.ndarray], indices: np.ndarray | slice) -> list[Look]:
    field_arrays = [results[name][indices] for name in Look._fields]
    return [Look(*fields) for fields in zip(*field_arrays)]


def _fit_detector(
    results: dict[str, np.ndarray],
    indices: np.ndarray | slice,
    feature_groups: Any = FEATURE_GROUPS,
) -> Detector:
    observations = _get_observations(results, indices)
    return Detector(feature_groups).fit(observations, results["sick"][indices])


def _summarise_accuracy(
    detector: Detector, results: dict[str, np.ndarray], indices: np.ndarray, **labels: Any
) -> dict[str, Any]:
    """Return the row that counts the correctly classified schools among `indices`."""
    predictions = detector.predict(_get_observations(results, indices))
    return summarise_proportion(predictions == results["sick"][indices].any(axis=1), **labels)


def _summarise_roc_area(
    detector: Detector, results: dict[str, np.ndarray], indices: np.ndarray, **labels: Any
) -> dict[str, Any]:
    """Return the row of the mean ROC area for single fish, in the sick schools at `indices`."""
    fish_scores = map(detector.which, _get_observations(results, indices))
    areas = 100 * np.array(list(map(roc_auc_score, results["sick"][indices], fish_scores)))
    standard_error = areas.std(ddof=1) / len(areas) ** 0.5 + MIN_STANDARD_ERROR
    lower_bound, upper_bound = norm.interval(0.95, areas.mean(), standard_error)
    return labels | {
        "count": None,
        "runs": len(areas),
        "percent": np.round(areas.mean(), 2),
        "low": np.round(lower_bound, 2),
        "high": np.round(min(upper_bound, 100.0), 2),
    }


def detection(size: int = 500, **options: Any) -> pd.DataFrame:
    """Train a detector of sick schools for each of four tasks, and test it on new schools.

    Parameters
    ----------
    size : int
        The number of training schools of each class, 2 or more. The test has twice as many.
    **options
        `seed`, `folder` and `n_jobs`, as in :func:`~swarmlib.sweep`.

    Returns
    -------
    pandas.DataFrame
        One row per `task`, feature set (`sees`), and `measure`: the accuracy on
        schools, or the ROC area for single fish. `count` of `runs` gives the `percent`, and `low`
        and `high` are its 95% interval. The ROC area is the mean over the sick test schools, with a
        normal interval, and has no `count`.

    Examples
    --------
    This study is slow even at a small size, so the example opens its stored table. Calling
    `run_study` would compute that table again.

    >>> from functools import partial
    >>> table = sw.studies.load_stored("detection")
    >>> run_study = partial(sw.studies.detection, size=table.attrs["size"])
    >>> table.task.unique().tolist()
    ['all sick', '10% sick', '5% sick', '10% sick, varied tanks']
    """
    train_count = check_int("size, the training schools per class,", size, minimum=2)
    test_count = 2 * train_count
    conditions = [(0.0, 0.0), (0.0, 0.2), *TASKS.values()]  # the first two are the healthy controls
    cases = [
        {"sick_fraction": sick_fraction, "trait_variation": trait_variation}
        for sick_fraction, trait_variation in conditions
    ]
    results = sweep(simulate_school, cases, train_count + test_count, **options)
    rows = []
    for task, (sick_fraction, trait_variation) in TASKS.items():
        healthy_case = conditions.index((0, trait_variation))
        sick_case = conditions.index((sick_fraction, trait_variation))
        train_indices, test_indices = split_run_indices(
            (healthy_case, sick_case), train_count, test_count
        )
        for feature_name, feature_groups in FEATURE_SETS.items():
            detector = _fit_detector(results, train_indices, feature_groups)
            labels = {"task": task, "sees": feature_name}
            rows.append(
                _summarise_accuracy(detector, results, test_indices, **labels, measure="accuracy")
            )
            if feature_groups == FEATURE_GROUPS and sick_fraction < 1:
                sick_indices = test_indices[test_count:]
                rows.append(
                    _summarise_roc_area(
                        detector, results, sick_indices, **labels, measure="ROC area"
                    )
                )
    return pd.DataFrame(rows)


def detection_map(size: int = 150, **options: Any) -> pd.DataFrame:
    """Measure the accuracy of detection against the fraction of sick fish and their severity.

    Each cell has its own detector. All cells use the same healthy schools.

    Parameters
    ----------
    size : int
        The number of training schools of each class, 2 or more. The test has as many more.
    **options
        `seed`, `folder` and `n_jobs`, as in :func:`~swarmlib.sweep`.

    Returns
    -------
    pandas.DataFrame
        One row per `share` and `severity`, which counts the correctly classified schools. `count`
        of `runs` gives the `percent`, and `low` and `high` are its 95% interval.

    Examples
    --------
    This study is slow even at a small size, so the example opens its stored table. Calling
    `run_study` would compute that table again.

    >>> from functools import partial
    >>> table = sw.studies.load_stored("detection_map")
    >>> run_study = partial(sw.studies.detection_map, size=table.attrs["size"])
    >>> table.pivot(index="share", columns="severity", values="percent").shape
    (7, 5)
    """
    size = check_int("size, the training schools per class,", size, minimum=2)
    cells = list(product(SICK_FRACTIONS, SEVERITIES))
    cases = [{"sick_fraction": fraction, "severity": severity} for fraction, severity in cells]
    results = sweep(simulate_school, [{}, *cases], 2 * size, **options)  # case 0 is healthy
    rows = []
    for case_index, (sick_fraction, severity) in enumerate(cells, start=1):
        train_indices, test_indices = split_run_indices((0, case_index), size, size)
        detector = _fit_detector(results, train_indices)
        labels = {"share": sick_fraction, "severity": severity}
        rows.append(_summarise_accuracy(detector, results, test_indices, **labels))
    return pd.DataFrame(rows)


def alarm(size: int = 200, **options: Any) -> pd.DataFrame:
    """Measure the delay of an alarm that monitors tanks, with 5% false alarms allowed.

    Each tank is observed for 10 windows of 1,400 steps. The detector is trained
    on every window of `size` healthy tanks and `size` outbreaks of 2%. The threshold comes from
    `size` more healthy tanks.

    Parameters
    ----------
    size : int
        The number of tanks per case, 19 or more.
    **options
        `seed`, `folder` and `n_jobs`, as in :func:`~swarmlib.sweep`.

    Returns
    -------
    pandas.DataFrame
        One row per `rule`, `share` of fish that fall sick after window 5, and delay in windows
        (`looks`), which counts the tanks that have raised the alarm within that delay. `count` of
        `runs` gives the `percent`, and `low` and `high` are its 95% interval. Tanks that raised it
        before the onset are excluded. Rows with a share of 0 count false alarms, from window 1 on.

    Examples
    --------
    This study is slow even at a small size, so the example opens its stored table. Calling
    `run_study` would compute that table again.

    >>> from functools import partial
    >>> table = sw.studies.load_stored("alarm")
    >>> run_study = partial(sw.studies.alarm, size=table.attrs["size"])
    >>> table.rule.unique().tolist()
    ['cumulative', 'single look']
    """
    size = check_int("size, the tanks per case,", size, minimum=MIN_TANK_COUNT)
    train_fractions = (0, 0.02)
    calibration_fraction = 0
    test_fractions = (0, 0.01, 0.02, 0.05)
    cases = [
        {"sick_fraction": sick_fraction, "window_count": WINDOW_COUNT}
        for sick_fraction in (*train_fractions, calibration_fraction, *test_fractions)
    ]
    tank_results = sweep(simulate_outbreak, cases, size, **options)
    results = {name: array.reshape(-1, *array.shape[2:]) for name, array in tank_results.items()}
    train_count = len(train_fractions) * size * WINDOW_COUNT
    detector = _fit_detector(results, slice(train_count))
    scores = detector.decision_function(_get_observations(results, slice(train_count, None)))
    scores = scores.reshape(-1, size, WINDOW_COUNT)  # the calibration case, then the test cases

    rows = []
    for rule, memory in (("cumulative", 1), ("single look", 0)):
        calibrated_alarm = Alarm.calibrate(scores[0], FALSE_ALARM_RATE, memory)
        for sick_fraction, alarm_times in zip(
            test_fractions, calibrated_alarm.rings_at(scores[1:])
        ):
            onset = WINDOW_COUNT // 2 if sick_fraction else 0
            delays = alarm_times[alarm_times > onset] - onset
            rows += [
                summarise_proportion(
                    delays <= max_delay, rule=rule, share=sick_fraction, looks=max_delay
                )
                for max_delay in range(1, WINDOW_COUNT - onset + 1)
            ]
    return pd.DataFrame(rows)
