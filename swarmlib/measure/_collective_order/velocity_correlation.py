"""The connected correlation of velocity fluctuations, its length and its susceptibility."""

import math
from itertools import pairwise
from numbers import Integral

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..._spatial.periodic import get_periods
from ..._spatial.sightings import IndexArray
from ..._utils.arrays import compute_norms, compute_ratio, freeze_array
from ..._utils.jit import kernel
from ..._utils.threads import show_progress
from ..._utils.validation import FloatArray, check_choice, check_int
from ...trajectory import Trajectory, require_trajectory
from .._bins import DistanceBins, as_edges, build_distance_bins, find_bin_index
from .._pairs import iterate_close_pairs
from .._results import describe_variable, tag_result
from .frames import ROUNDING_TOLERANCE, CentredBatch, iterate_centred_batches, pad_to_3d

DEFAULT_BIN_COUNT = 40

#: The default range exceeds the diameter by this factor, so that no typical pair is on its edge.
DIAMETER_MARGIN = 1.01


def compute_velocity_correlation(
    traj: Trajectory,
    bins: int | ArrayLike | None = None,
    *,
    quantity: str = "velocity",
    subtract_rotation: bool = False,
    subtract_dilatation: bool = False,
) -> xr.DataArray:
    r"""Return the connected correlation of velocity fluctuations (Cavagna et al. 2010).

    .. math:: C(r) = \langle \varphi_i \cdot \varphi_j \rangle_{r_{ij} = r}, \qquad
              \varphi_i = \frac{v_i - \bar v}{\sqrt{\frac1N \sum_k |v_k - \bar v|^2}}

    :math:`\bar v` is the mean velocity of the frame, and the average is over the pairs
    :math:`i \ne j` of all frames. The correlation length :math:`\xi` is the first distance at which
    C falls through 0. The susceptibility of Attanasi et al. (2014) is :math:`\chi = Q(\xi)`, where

    .. math:: Q(r) = \frac1N \sum_{i \ne j,\; r_{ij} < r} \varphi_i \cdot \varphi_j .

    Fluctuations sum to zero, so independent agents give :math:`C = -1/(N - 1)`, and :math:`\xi`
    cannot exceed the size of the group. C is a mean over the pairs that exist, so a wall needs no
    correction. The cost is proportional to the pairs within the last edge, by default about
    :math:`N^2` per frame: for thousands of agents, pass shorter `bins` or ``traj[::10]``.

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D. A frame with no fluctuation is skipped.
    bins : int or array (bins + 1,), optional
        The increasing edges of the distance bins, or a number of equal bins from 0 to the group's
        median diameter, at most half a periodic box. By default 40.
    quantity : "velocity", "heading" or "speed"
        The quantity whose fluctuations are correlated. A heading is a unit vector.
    subtract_rotation, subtract_dilatation : bool
        Also subtract each frame's least-squares rigid rotation or uniform expansion. Attanasi et
        al. subtract both. Otherwise a mill's rotation counts as a fluctuation.

    Returns
    -------
    xarray.DataArray (distance,)
        C at the centre of each bin, and NaN for a bin with no pair. Its coordinates are
        `pair_count`, `cumulative_correlation` (Q at the bin's upper edge), and the scalars
        `correlation_length` and `susceptibility`. Those two are 0 if Q is never positive, and NaN
        if C does not fall through 0 within `bins`. The figure is the curve, with ξ marked.

    Examples
    --------
    Two pairs move in opposite directions.

    >>> positions = [[0, 0], [1, 0], [0, 3], [1, 3]]
    >>> velocities = [[1, 0], [1, 0], [-1, 0], [-1, 0]]
    >>> traj = sw.Trajectory([positions], [velocities])
    >>> correlation = sw.measure.compute_velocity_correlation(traj, bins=[0, 2, 4])
    >>> correlation.values
    array([ 1., -1.])
    >>> correlation.correlation_length.item(), correlation.susceptibility.item()
    (2.0, 1.0)
    """
    require_trajectory(traj)
    check_choice("quantity", quantity, ("velocity", "heading", "speed"))
    if quantity == "speed" and (subtract_rotation or subtract_dilatation):
        raise ValueError(
            "subtract_rotation and subtract_dilatation apply to vectors, so they must be False "
            "with quantity='speed'."
        )
    edges = _resolve_edges(traj, bins)
    distance_bins = build_distance_bins(edges, includes_last_edge=True)
    product_sums = np.zeros(len(distance_bins.upper_edges))
    pair_counts = np.zeros(len(product_sums), dtype=np.int64)
    sighting_count = 0
    with show_progress(traj.n_frames, "frame") as progress:
        for batch in iterate_centred_batches(traj, unit_headings=quantity == "heading"):
            fluctuations, valid_mask = _compute_fluctuations(
                batch, quantity, subtract_rotation, subtract_dilatation
            )
            frame_offsets = np.cumulative_sum(valid_mask.sum(axis=1), include_initial=True)
            sighting_count += frame_offsets[-1]
            # Read-only like those of `Sightings`, so that numba compiles the search once.
            offsets = freeze_array(batch.offsets[valid_mask])
            freeze_array(frame_offsets)
            vectors = pad_to_3d(fluctuations)[valid_mask]
            for pairs in iterate_close_pairs(offsets, frame_offsets, traj.box, edges[-1]):
                _add_products(*pairs, vectors, distance_bins, product_sums, pair_counts)
            progress.update(len(valid_mask))
    centres = (edges[:-1] + edges[1:]) / 2
    correlation = compute_ratio(product_sums, pair_counts)[1:-1]
    # Q counts each pair for both agents, and includes the pairs below edges[0].
    cumulative = compute_ratio(2 * product_sums[:-1].cumsum(), np.asarray(sighting_count))
    length, susceptibility = _find_first_zero(centres, correlation, cumulative)
    coordinates = {
        "distance": ("distance", centres, describe_variable("distance", traj.length_unit)),
        "pair_count": ("distance", pair_counts[1:-1], describe_variable("pairs")),
        "cumulative_correlation": (
            "distance",
            cumulative[1:],
            describe_variable("cumulative correlation", "1"),
        ),
        "correlation_length": (
            (),
            length,
            describe_variable("correlation length", traj.length_unit),
        ),
        "susceptibility": ((), susceptibility, describe_variable("susceptibility", "1")),
    }
    attributes = describe_variable(f"{quantity} correlation", "1") | {
        "bin_edges": edges,
        "subtract_rotation": int(subtract_rotation),  # netCDF has no boolean attribute
        "subtract_dilatation": int(subtract_dilatation),
    }
    result = xr.DataArray(correlation, coordinates, "distance", "correlation", attributes)
    return tag_result(result, "velocity_correlation")


def estimate_diameter(traj: Trajectory) -> float:
    """Return twice the median over frames of the largest distance from the centre, or NaN."""
    radii = np.zeros(traj.n_frames)
    for batch in iterate_centred_batches(traj):
        radii[batch.frames] = compute_norms(batch.offsets).max(axis=1, initial=0)
    if not radii.any():
        return math.nan
    half_period = get_periods(traj.box, traj.dims).max() / 2
    return float(min(2 * np.median(radii[radii > 0]), half_period))


def _resolve_edges(traj: Trajectory, bins: int | ArrayLike | None) -> FloatArray:
    if bins is None or isinstance(bins, Integral):
        bin_count = DEFAULT_BIN_COUNT if bins is None else check_int("bins", bins, minimum=1)
        diameter = np.nan_to_num(estimate_diameter(traj), nan=1.0)  # no pair, so any range serves
        return np.linspace(0, DIAMETER_MARGIN * diameter, bin_count + 1)
    return as_edges(bins, minimum=0)


def _compute_fluctuations(
    batch: CentredBatch, quantity: str, subtract_rotation: bool, subtract_dilatation: bool
) -> tuple[FloatArray, np.ndarray]:
    """Return φ (frames, columns, components), and the mask of the cells where it is defined."""
    values = compute_norms(batch.velocities)[..., None] if quantity == "speed" else batch.velocities
    agent_counts = batch.valid_mask.sum(axis=1)[:, None, None]
    means = compute_ratio(values.sum(axis=1, keepdims=True), agent_counts, 0.0)
    fluctuations = (values - means) * batch.valid_mask[..., None]
    # Translation, rotation and dilatation are orthogonal, so each is fitted separately.
    if subtract_rotation:
        fluctuations -= _fit_rotation(batch.offsets, fluctuations)
    if subtract_dilatation:
        projections = _sum_products(batch.offsets, fluctuations)
        rates = compute_ratio(projections, _sum_products(batch.offsets, batch.offsets), 0.0)
        fluctuations -= rates * batch.offsets
    squared_sums = _sum_products(fluctuations, fluctuations)
    fluctuating_mask = squared_sums > ROUNDING_TOLERANCE**2 * _sum_products(values, values)
    fluctuations *= np.sqrt(compute_ratio(agent_counts, squared_sums, 0.0))
    return fluctuations, batch.valid_mask & fluctuating_mask[..., 0]


def _sum_products(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the sum of the agents' dot products in each frame, (frames, 1, 1)."""
    return np.einsum("fad,fad->f", first, second)[:, None, None]


def _fit_rotation(offsets: FloatArray, velocities: FloatArray) -> FloatArray:
    """Return ω × r, where ω solves (inertia tensor) ω = angular momentum in each frame."""
    offsets_3d = pad_to_3d(offsets)
    momenta = np.cross(offsets_3d, pad_to_3d(velocities)).sum(axis=1)
    inertia = _sum_products(offsets, offsets) * np.eye(3) - offsets_3d.mT @ offsets_3d
    # The tensor is singular for collinear agents.
    inverses = np.linalg.pinv(inertia, rtol=ROUNDING_TOLERANCE, hermitian=True)
    angular_velocities = np.matvec(inverses, momenta)
    return np.cross(angular_velocities[:, None], offsets_3d)[..., : offsets.shape[-1]]


@kernel
def _add_products(
    first_rows: IndexArray,
    second_rows: IndexArray,
    squared_distances: FloatArray,
    vectors: FloatArray,
    bins: DistanceBins,
    product_sums: FloatArray,
    pair_counts: np.ndarray,
) -> None:
    """Add the dot product of each pair of rows of 3D `vectors` to the bin of its distance."""
    for pair in range(len(first_rows)):
        i = np.uint64(first_rows[pair])
        j = np.uint64(second_rows[pair])
        product = 0.0
        for axis in range(3):
            product += vectors[i, axis] * vectors[j, axis]
        bin_index = find_bin_index(bins, squared_distances[pair])
        product_sums[bin_index] += product
        pair_counts[bin_index] += 1


def _find_first_zero(
    centres: FloatArray, correlation: FloatArray, cumulative: FloatArray
) -> tuple[float, float]:
    """Return ξ and χ, given C at the bins' `centres`, and Q at their edges."""
    filled_indices = np.flatnonzero(~np.isnan(correlation))
    if len(filled_indices) and (cumulative <= 0).all():
        return 0.0, 0.0
    for inner, outer in pairwise(filled_indices):
        # Q > 0 excludes the noise of distant bins, in a group whose neighbours are anticorrelated.
        if correlation[inner] > 0 >= correlation[outer] and cumulative[inner + 1] > 0:
            fraction = correlation[inner] / (correlation[inner] - correlation[outer])
            length = centres[inner] + fraction * (centres[outer] - centres[inner])
            return float(length), float(cumulative[inner + 1])
    return math.nan, math.nan
