"""The integration of a rule: update order, past velocities and divergence."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import swarmlib as sw
from swarmlib.dace import Annulus, Circle, Polygon
from swarmlib.models import CustomRule


def test_update_is_semi_implicit_and_frames_are_interpolated():
    run = CustomRule(lambda env: [1, 0], step=1).simulate(None, 2, 0.5, start=([[0, 0]], [[0, 0]]))
    assert run.positions[:, 0, 0].tolist() == [0, 0.5, 1, 2, 3]


def test_rule_with_lags_resumes_from_trajectory_and_requires_its_step():
    rule = CustomRule(lambda env: -env.past[1], lags=2)
    run = rule.simulate(3, 1, seed=0)
    assert np.allclose(rule.simulate(duration=0.5, start=run[:11]).positions, run.positions[10:])
    with pytest.raises(ValueError, match="cannot run at a step of"):
        rule.simulate(3, step=0.1)


def test_start_velocities_are_backward_differences():
    environments = []

    def record_environment(environment):
        environments.append(environment)
        return np.zeros(2)

    start = sw.Trajectory([[(time**2, 0)] for time in range(6)])
    CustomRule(record_environment, step=1, lags=2).simulate(duration=1, start=start)
    assert_array_equal(environments[0].past[:, 0], [7, 5])
    assert_array_equal(environments[0].v, [9, 0])


def test_divergence_error_reports_step_number():
    with pytest.raises(FloatingPointError, match="step 1"):
        CustomRule(lambda env: 1e6 * env.v).simulate(2, seed=0)


def test_divergence_in_periodic_box_is_not_reported_as_coincident_agents():
    with pytest.raises(FloatingPointError, match="diverged"):
        CustomRule(lambda env: 100 * env.v).simulate(30, duration=50, seed=0, box=128)


@pytest.mark.parametrize(
    ("arena", "box"),
    [
        (None, None),
        (None, 20),
        (Circle((0, 0), 10), None),
        (Annulus((0, 0), 10, 14), None),
        (Polygon([(0, 0), (9, 0), (9, 9), (0, 9)]), None),
    ],
)
def test_exponential_growth_of_speed_raises(arena, box):
    rule = CustomRule(lambda env: 0.05 * env.v, step=1).placed(arena)
    with pytest.raises(FloatingPointError, match="diverged"):
        rule.simulate(3, duration=200, seed=0, box=box)


@pytest.mark.parametrize("cutoff", [0, 5])
def test_growth_to_bounded_speed_does_not_raise(cutoff):
    rule = CustomRule(lambda env: (1 - env.v @ env.v) * env.v, cutoff)
    run = rule.simulate(duration=20, start=([(0, 0)], [(1e-4, 0)]))
    assert_allclose(run.velocities[-1], [(1, 0)], atol=1e-6)


@pytest.mark.parametrize("stride", [1, 3])
def test_past_is_read_from_start_whose_frame_interval_is_rounded(stride):
    """`learn_rule` accepts such a recording, so its rule must be able to continue it."""
    rule = CustomRule(lambda env: env.past[0], step=stride / 30, lags=1)
    positions, velocities = np.random.default_rng(0).normal(size=(2, 10, 4, 2))
    start = sw.Trajectory(positions, velocities, dt=0.03333)
    run = rule.simulate(duration=rule.step, start=start)
    assert_allclose(run.velocities[1], velocities[-1] + rule.step * velocities[-1 - stride])
