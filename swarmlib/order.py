"""Order parameters: one number per frame, as an array (frames,).

Sums run over the agents that are present, and that have a velocity where one is needed. A smaller
sample gives higher order and larger distances, so compare each series with :func:`count_agents`. A
frame with fewer than two agents gives NaN. A ratio with a zero denominator, as when all agents are
at rest, is 0.
"""

from __future__ import annotations  # xarray and pandas are imported only for a conversion

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ._spatial.group_sums import MomentumSums, VelocitySums, sum_angular_momenta, sum_velocities
from ._spatial.nearest import compute_nearest_distances
from ._spatial.periodic import get_periods
from ._utils.arrays import compute_ratio, is_present
from ._utils.validation import FloatArray, check_float
from .trajectory import Trajectory, iterate_frame_blocks, require_trajectory

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

__all__ = [
    "OrderSeries",
    "absolute_angular_momentum",
    "alignment",
    "angular_momentum",
    "count_agents",
    "nearest_neighbour_distance",
    "neighbour_distances",
    "polarization",
    "share_moving",
    "summary",
]


class OrderSeries(dict[str, np.ndarray]):
    """A dictionary of arrays (frames,) that records their times and units.

    :func:`summary` returns one. Any other series of the same trajectory can be added to it.

    Parameters
    ----------
    traj : Trajectory
        The motion that the series describe. Only its times and units are stored.
    series : dict of arrays (frames,)
        The names that :func:`summary` uses have its units and descriptions.

    Examples
    --------
    >>> traj = sw.Trajectory(np.zeros((3, 4, 2)), dt=0.5)
    >>> series = sw.order.OrderSeries(traj, {"N": sw.order.count_agents(traj)})
    >>> series, series.times
    ({'N': array([4, 4, 4])}, array([0. , 0.5, 1. ]))
    """

    def __init__(self, traj: Trajectory, series: Mapping[str, np.ndarray]) -> None:
        require_trajectory(traj)
        super().__init__(series)
        self.times = traj.times
        self.time_unit = traj.time_unit
        self.length_unit = traj.length_unit

    def to_xarray(self) -> xr.Dataset:
        """Return each series as a variable along the coordinate `time`.

        Returns
        -------
        xarray.Dataset
            A known unit is in ``attrs["units"]``, and is "1" for a dimensionless series.

        Examples
        --------
        >>> traj = sw.Trajectory([[[0, 0], [3, 4]]] * 2, dt=0.5, time_unit="s", length_unit="cm")
        >>> dataset = sw.order.summary(traj).to_xarray()
        >>> dataset.D_NN.sel(time=0.5).item(), dataset.D_NN.units, dataset.time.units
        (5.0, 'cm', 's')
        """
        import xarray as xr

        length_attributes = {"units": self.length_unit} if self.length_unit else {}
        time_attributes = {"units": self.time_unit} if self.time_unit else {}
        attributes_by_name = {
            "P": {"long_name": "polarization", "units": "1"},
            "M_ang": {"long_name": "angular momentum", "units": "1"},
            "M_abs": {"long_name": "absolute angular momentum", "units": "1"},
            "D_NN": {"long_name": "nearest-neighbour distance", **length_attributes},
        }
        variables = {
            name: ("time", values, attributes_by_name.get(name)) for name, values in self.items()
        }
        return xr.Dataset(variables, coords={"time": ("time", self.times, time_attributes)})

    def to_dataframe(self) -> pd.DataFrame:
        """Return a table with a column for each series.

        Returns
        -------
        pandas.DataFrame
            Indexed by time.

        Examples
        --------
        >>> traj = sw.Trajectory([[[0, 0], [3, 4]]] * 2, dt=0.5)
        >>> sw.order.summary(traj).to_dataframe()["D_NN"].to_dict()
        {0.0: 5.0, 0.5: 5.0}
        """
        return self.to_xarray().to_dataframe()


def count_agents(traj: Trajectory) -> NDArray[np.intp]:
    r"""Return the number of agents that have a position and a velocity, in each frame.

    The order parameters are computed from these agents. :math:`D_{NN}` needs no velocity, and uses
    ``traj.present.sum(axis=1)`` agents. Random headings give :math:`P \approx 1/\sqrt{N}`, not 0.

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D.

    Returns
    -------
    array of int (frames,)
        0 for an empty frame.

    Examples
    --------
    >>> positions = np.zeros((3, 4, 2))
    >>> positions[2, 0] = np.nan  # agent 0 is absent from the last frame
    >>> sw.order.count_agents(sw.Trajectory(positions))
    array([4, 4, 3])
    """
    block_counts = [
        np.count_nonzero(is_present(block.positions) & is_present(block.velocities), axis=1)
        for block in iterate_frame_blocks(traj, with_velocities=True)
    ]
    return np.concatenate(block_counts)


def polarization(traj: Trajectory) -> FloatArray:
    r"""Return the polarization, which is 1 if all agents have the same heading.

    .. math:: P = \frac{|\sum_i v_i|}{\sum_i |v_i|}

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D.

    Returns
    -------
    array (frames,)
        From 0 to 1. NaN with fewer than two agents, and 0 if all are at rest.

    Examples
    --------
    Two agents' headings are parallel, then perpendicular, then opposite.

    >>> velocities = [[[1, 0], [1, 0]], [[1, 0], [0, 1]], [[1, 0], [-1, 0]]]
    >>> sw.order.polarization(sw.Trajectory(np.zeros((3, 2, 2)), velocities)).round(3)
    array([1.   , 0.707, 0.   ])
    """
    sums = _compute_velocity_sums(traj)
    return _normalise_sums(sums.net_speed, sums.total_speed, sums.agent_count)


def alignment(traj: Trajectory, speed: float | None = None) -> FloatArray:
    r"""Return the order parameter of Vicsek et al. (1995).

    .. math:: \varphi = \frac{|\sum_i v_i|}{N v_0}

    Where all agents have the speed :math:`v_0`, it equals the :func:`polarization`.

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D.
    speed : float, optional
        :math:`v_0`, in length / time. By default the mean speed over the whole trajectory.

    Returns
    -------
    array (frames,)
        Dimensionless, and above 1 only if agents are faster than :math:`v_0`. NaN with fewer than
        two agents, and 0 if all are at rest.

    Examples
    --------
    Unlike the polarization, it decreases when an aligned group slows down.

    >>> velocities = [[[2, 0], [2, 0]], [[1, 0], [1, 0]]]
    >>> sw.order.alignment(sw.Trajectory(np.zeros((2, 2, 2)), velocities), speed=2)
    array([1. , 0.5])
    """
    sums = _compute_velocity_sums(traj)
    if speed is None:
        reference_speed: float = sums.total_speed.sum() / max(sums.agent_count.sum(), 1)
    else:
        reference_speed = check_float("speed", speed, exclusive_minimum=0)
    return _normalise_sums(sums.net_speed, sums.agent_count * reference_speed, sums.agent_count)


def share_moving(traj: Trajectory, threshold: float = 0.0) -> FloatArray:
    r"""Return the fraction of agents whose speed is above `threshold`.

    .. math:: f = \frac1N \sum_i \mathbf{1}[|v_i| > \text{threshold}]

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D.
    threshold : float
        In length / time. Tracking noise makes a resting animal seem to move, so measured tracks
        need a threshold above 0.

    Returns
    -------
    array (frames,)
        From 0 to 1. One agent is enough for a value, and a frame with none gives NaN.

    Examples
    --------
    >>> velocities = [[[0, 0], [0.01, 0], [1, 0], [0, 2]]]
    >>> sw.order.share_moving(sw.Trajectory(np.zeros((1, 4, 2)), velocities), threshold=0.1)
    array([0.5])
    """
    sums = _compute_velocity_sums(traj, check_float("threshold", threshold, minimum=0))
    return _normalise_sums(sums.moving_count, sums.agent_count, sums.agent_count, min_agent_count=1)


def angular_momentum(traj: Trajectory) -> FloatArray:
    r"""Return the normalised angular momentum, which is 1 for a single mill.

    .. math:: M_{ang} = \frac{|\sum_i r_i \times v_i|}{\sum_i |r_i| |v_i|}

    :math:`r_i` is relative to the centre of mass. In a periodic box that centre is computed from
    minimum images, and is meaningful only if the group spans less than half the box.

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D.

    Returns
    -------
    array (frames,)
        From 0 to 1. NaN with fewer than two agents, and 0 if the denominator is 0.

    Examples
    --------
    Four agents circle the origin anticlockwise.

    >>> positions = [[1, 0], [0, 1], [-1, 0], [0, -1]]
    >>> velocities = [[0, 1], [-1, 0], [0, -1], [1, 0]]
    >>> sw.order.angular_momentum(sw.Trajectory([positions], [velocities]))
    array([1.])
    """
    sums = _compute_momentum_sums(traj)
    return _normalise_sums(sums.net_momentum, sums.max_momentum, sums.agent_count)


def absolute_angular_momentum(traj: Trajectory) -> FloatArray:
    r"""Return the absolute angular momentum, which is 1 for a single or a double mill.

    .. math:: M_{abs} = \frac{\sum_i |r_i \times v_i|}{\sum_i |r_i| |v_i|}

    Random headings give about :math:`2/\pi` in 2D and :math:`\pi/4` in 3D, not 0. For
    :math:`r_i`, see :func:`angular_momentum`.

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D.

    Returns
    -------
    array (frames,)
        From 0 to 1. NaN with fewer than two agents, and 0 if the denominator is 0.

    Examples
    --------
    In a double mill, two agents circle in each direction.

    >>> positions = [[1, 0], [0, 1], [-1, 0], [0, -1]]
    >>> velocities = [[0, 1], [1, 0], [0, -1], [-1, 0]]
    >>> double_mill = sw.Trajectory([positions], [velocities])
    >>> sw.order.absolute_angular_momentum(double_mill)
    array([1.])
    >>> sw.order.angular_momentum(double_mill)
    array([0.])
    """
    sums = _compute_momentum_sums(traj)
    return _normalise_sums(sums.absolute_momentum, sums.max_momentum, sums.agent_count)


def nearest_neighbour_distance(traj: Trajectory) -> FloatArray:
    r"""Return the mean distance from an agent to its nearest neighbour.

    .. math:: D_{NN} = \frac1N \sum_i \min_{j \ne i} |x_j - x_i|

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D.

    Returns
    -------
    array (frames,)
        In the trajectory's unit of length. NaN with fewer than two agents.

    Examples
    --------
    >>> traj = sw.Trajectory([[[0, 0], [1, 0], [5, 0]]])
    >>> sw.order.nearest_neighbour_distance(traj)  # (1 + 1 + 4) / 3
    array([2.])
    """
    return np.concatenate(list(map(compute_mean_distances, _iterate_nearest_distances(traj))))


def compute_mean_distances(distances: FloatArray) -> FloatArray:
    """Return `nearest_neighbour_distance`, given the result of `neighbour_distances`."""
    finite_mask = np.isfinite(distances)
    agent_counts = np.count_nonzero(finite_mask, axis=1)
    return _normalise_sums(distances.sum(axis=1, where=finite_mask), agent_counts, agent_counts)


def neighbour_distances(traj: Trajectory) -> FloatArray:
    r"""Return each agent's distance to its nearest neighbour.

    .. math:: d_i = \min_{j \ne i} |x_j - x_i|

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D.

    Returns
    -------
    array (frames, agents)
        In the trajectory's unit of length. ``inf`` for an agent that is alone, NaN if it is absent.

    Examples
    --------
    >>> traj = sw.Trajectory([[[0, 0], [1, 0], [5, 0]]])
    >>> sw.order.neighbour_distances(traj)
    array([[1., 1., 4.]])
    >>> sw.order.neighbour_distances(traj.replace(box=7))
    array([[1., 1., 2.]])
    """
    require_trajectory(traj)
    if traj.is_sparse:
        return traj.sightings.build_grid("neighbour distances", compute_sighting_distances(traj))
    return compute_nearest_distances(traj.positions, get_periods(traj.box, traj.dims))


def compute_sighting_distances(traj: Trajectory) -> FloatArray:
    """Return `neighbour_distances` for each of ``traj.sightings``, without building the grid."""
    blocks = _iterate_nearest_distances(traj)
    return np.concatenate([distances[~np.isnan(distances)] for distances in blocks])


def summary(traj: Trajectory) -> OrderSeries:
    """Return the four order parameters of Bhaskar et al. (2019).

    Parameters
    ----------
    traj : Trajectory
        The motion of a group, in 2D or 3D.

    Returns
    -------
    OrderSeries
        A dict of arrays (frames,). "P" is :func:`polarization`, "M_ang" :func:`angular_momentum`,
        "M_abs" :func:`absolute_angular_momentum` and "D_NN" :func:`nearest_neighbour_distance`.

    Examples
    --------
    Four agents in a single mill:

    >>> positions = [[1, 0], [0, 1], [-1, 0], [0, -1]]
    >>> velocities = [[0, 1], [-1, 0], [0, -1], [1, 0]]
    >>> series = sw.order.summary(sw.Trajectory([positions], [velocities]))
    >>> {name: values.round(2).tolist() for name, values in series.items()}
    {'P': [0.0], 'M_ang': [1.0], 'M_abs': [1.0], 'D_NN': [1.41]}
    """
    sums = _compute_momentum_sums(traj)
    series = {
        "P": polarization(traj),
        "M_ang": _normalise_sums(sums.net_momentum, sums.max_momentum, sums.agent_count),
        "M_abs": _normalise_sums(sums.absolute_momentum, sums.max_momentum, sums.agent_count),
        "D_NN": nearest_neighbour_distance(traj),
    }
    return OrderSeries(traj, series)


def _normalise_sums(
    numerator: FloatArray,
    denominator: FloatArray,
    agent_counts: FloatArray,
    min_agent_count: int = 2,
) -> FloatArray:
    """Divide, with 0 for a zero denominator and NaN for fewer than `min_agent_count` agents."""
    ratio = compute_ratio(numerator, denominator, fill_value=0.0)
    ratio[agent_counts < min_agent_count] = np.nan
    return ratio


def _iterate_nearest_distances(traj: Trajectory) -> Iterator[FloatArray]:
    """Yield the distances (frames, columns) of each block of frames."""
    for block in iterate_frame_blocks(traj):
        yield compute_nearest_distances(block.positions, get_periods(traj.box, traj.dims))


def _compute_velocity_sums(traj: Trajectory, threshold: float = 0.0) -> VelocitySums:
    block_sums = [
        sum_velocities(block.positions, block.velocities, threshold)
        for block in iterate_frame_blocks(traj, with_velocities=True)
    ]
    return VelocitySums(*map(np.concatenate, zip(*block_sums)))


def _compute_momentum_sums(traj: Trajectory) -> MomentumSums:
    block_sums = [
        sum_angular_momenta(block.positions, block.velocities, get_periods(traj.box, traj.dims))
        for block in iterate_frame_blocks(traj, with_velocities=True)
    ]
    return MomentumSums(*map(np.concatenate, zip(*block_sums)))
