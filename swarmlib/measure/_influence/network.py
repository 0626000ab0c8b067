"""The network of who follows whom, and its hierarchy."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from ..._utils.validation import FloatArray, check_float, check_probability
from ...trajectory import Trajectory
from .._results import describe_variable, tag_result
from .delays import PAIR_DIMS, build_delay_matrix
from .pairs import PairCorrelations, correlate_pairs
from .significance import compute_p_values

#: The relative tolerance of the least-squares fit of the lead times.
LEAD_TIME_TOLERANCE = 1e-12

P_VALUE_LABELS = {
    "shift_p_value": "p-value against time shifts",
    "direction_p_value": "p-value against a symmetric correlation",
    "p_value": "p-value, adjusted for the number of pairs",
}


def compute_leader_network(
    traj: Trajectory,
    max_lag: int | None = None,
    *,
    alpha: float | None = 0.05,
    min_correlation: float = 0.5,
    min_overlap: int | None = None,
    max_tracks: int | None = None,
) -> xr.Dataset:
    """Return who follows whom, more than chance would explain.

    As in Nagy et al. (2010), a link runs from a leader to a follower if their directional
    correlation peaks at a positive delay, at `min_correlation` or more. Here it must also pass two
    tests, each corrected for the number of lags:

    - The peak exceeds what independent agents give. The null shifts one track circularly in time,
      by every possible amount, which preserves each track's own autocorrelation.
    - The correlation is higher at the delay than at its negative. Agents that copy each other
      equally pass the first test, but not this one.

    The larger p-value is adjusted for the number of pairs, by Benjamini and Hochberg's method.

    Both tests use a Gaussian tail, and need many irregular turns: a few turns, or steady circling,
    give no link. A link shows who turns first, not why. Two agents that react to the same
    stimulus at different speeds are linked too.

    Parameters
    ----------
    traj : Trajectory
    max_lag : int, optional
        In frames. By default 20, or a quarter of a shorter recording.
    alpha : float or None
        The false discovery rate. With None, links need not pass the tests.
    min_correlation : float
        The lowest peak that makes a link, from -1 to 1.
    min_overlap, max_tracks : int, optional
        As for :func:`compute_directional_correlation`.

    Returns
    -------
    xarray.Dataset
        `plot.measure` draws the links as arrows, with each agent at the height of its lead time.

        - `link` (leader, follower), of bool.
        - `delay`, the peak's `correlation`, and the `overlap` in frames (leader, follower).
        - `p_value` (leader, follower), which is adjusted, and its parts `shift_p_value` and
          `direction_p_value`, which are not. They describe the pair, so they are symmetric.
        - `lead_time` (individual): the times whose differences best fit the links' delays, by
          least squares. Their mean is 0 in each connected part. NaN for an agent with no link.
        - `hierarchy`: the fraction of links that are on no directed cycle (Luo and Magee, 2011).
          It is 1 if the agents can be ranked so that every link points down, and NaN with no link.

    Examples
    --------
    The second walker repeats the first one's turns 4 frames later. The third is independent.

    >>> angles = np.random.default_rng(0).normal(0, 0.4, (1000, 3)).cumsum(axis=0)
    >>> angles[4:, 1] = angles[:-4, 0]
    >>> traj = sw.Trajectory(np.stack([np.cos(angles), np.sin(angles)], axis=-1).cumsum(axis=0))
    >>> network = sw.measure.compute_leader_network(traj)
    >>> np.argwhere(network.link.values)
    array([[0, 1]])
    >>> network.lead_time.values.round(6)
    array([ 2., -2., nan])
    """
    if alpha is not None:
        alpha = check_probability("alpha", alpha)
    if check_float("min_correlation", min_correlation, minimum=-1) > 1:
        raise ValueError(f"min_correlation must be from -1 to 1, not {min_correlation}.")
    correlations = correlate_pairs(traj, max_lag, min_overlap, max_tracks)
    peak_lags, peak_heights = correlations.find_peaks()
    p_values = _test_pairs(correlations, peak_lags)
    link_mask = peak_heights >= min_correlation
    if alpha is not None:
        link_mask &= p_values["p_value"] <= alpha
    links = correlations.build_matrix(
        link_mask & (peak_lags > 0), link_mask & (peak_lags < 0), False
    )
    lead_times = traj.dt * _fit_lead_times(links, correlations.build_matrix(peak_lags, -peak_lags))

    def label_symmetric(values: np.ndarray, label: str, fill_value: float = np.nan) -> xr.Variable:
        matrix = correlations.build_matrix(values, values, fill_value)
        return xr.Variable(PAIR_DIMS, matrix, describe_variable(label))

    variables = {
        "link": (PAIR_DIMS, links, describe_variable("the follower follows the leader")),
        "delay": build_delay_matrix(traj, correlations, peak_lags),
        "correlation": label_symmetric(peak_heights, "peak directional correlation"),
        "overlap": label_symmetric(correlations.overlaps, "common frames of a tested pair", 0),
        **{name: label_symmetric(p_values[name], label) for name, label in P_VALUE_LABELS.items()},
        "lead_time": ("individual", lead_times, describe_variable("lead time", traj.time_unit)),
        "hierarchy": ((), _compute_flow_hierarchy(links), describe_variable("flow hierarchy")),
    }
    attrs = correlations.attrs | {"min_correlation": float(min_correlation)}
    if alpha is not None:
        attrs["alpha"] = alpha
    network = xr.Dataset(variables, {"individual": correlations.ids}, attrs)
    return tag_result(network, "leader_network")


def _test_pairs(correlations: PairCorrelations, peak_lags: FloatArray) -> dict[str, FloatArray]:
    """Return the arrays (pairs,) of P_VALUE_LABELS, with NaN for a track paired with itself."""
    distinct_mask = correlations.pairs[:, 0] != correlations.pairs[:, 1]
    p_values = np.full((len(P_VALUE_LABELS), len(peak_lags)), np.nan)
    if distinct_mask.any():
        unadjusted = compute_p_values(
            correlations.tracks,
            correlations.pairs[distinct_mask],
            np.nan_to_num(peak_lags[distinct_mask]).astype(int),
            len(correlations.lags),
        )
        adjusted = stats.false_discovery_control(unadjusted.max(axis=0))
        p_values[:, distinct_mask] = np.vstack([unadjusted, adjusted])
    return dict(zip(P_VALUE_LABELS, p_values))


def _fit_lead_times(links: NDArray[np.bool_], delays: FloatArray) -> FloatArray:
    """Return the minimum-norm least-squares solution of t[leader] - t[follower] = delay."""
    linked_mask = links.any(axis=0) | links.any(axis=1)
    if not linked_mask.any():
        return np.full(len(links), np.nan)
    leaders, followers = np.nonzero(links)
    identity = sparse.eye_array(len(links), format="csr")
    incidence = identity[leaders] - identity[followers]
    lead_times = lsqr(incidence, delays[links], atol=LEAD_TIME_TOLERANCE, btol=LEAD_TIME_TOLERANCE)
    return np.where(linked_mask, lead_times[0], np.nan)


def _compute_flow_hierarchy(links: NDArray[np.bool_]) -> float:
    """Return the fraction of links that join two different strongly connected components."""
    if not links.any():
        return np.nan
    _, component_labels = connected_components(sparse.csr_array(links), connection="strong")
    leaders, followers = np.nonzero(links)
    return float(np.mean(component_labels[leaders] != component_labels[followers]))
