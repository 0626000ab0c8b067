import numpy as np
import pytest

import swarmlib as sw


@pytest.mark.parametrize(
    ("function_name", "quantity"),
    [
        ("compute_msd", "lag"),
        ("compute_pair_distribution", "distance"),
        ("compute_directional_correlation", "lag"),
        ("compute_heading_order", "time"),
        ("find_groups", "time"),
    ],
)
def test_a_unit_is_not_parsed_as_mathematics(function_name, quantity, ax):
    positions = np.random.default_rng(0).normal(size=(60, 5, 2)).cumsum(axis=0)
    traj = sw.Trajectory(positions, dt=1, length_unit=r"$\oops$", time_unit=r"$\oops$")
    sw.plot.measure(getattr(sw.measure, function_name)(traj), ax)
    assert ax.get_xlabel() == rf"{quantity} (\$\oops\$)"
