"""Random accelerations, which are added to a rule's as its `drive`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .._utils.arrays import compute_complex_headings, normalise_vectors, rotate_quarter_turn
from .._utils.validation import FloatArray, check_float

#: The result of a drive's `start`. It takes the velocities (agents, dims) and the time step,
#: advances the random process, and returns the accelerations.
ForceSampler = Callable[[FloatArray, float], FloatArray]

#: A burst is max(sin(phase), 0) ** 4, standardised by its mean and standard deviation.
BURST_MEAN = 3 / 16
BURST_INVERSE_STD = 16 / math.sqrt(26)

#: The standard deviation of the phase's diffusion in unit time. More makes bursts less regular.
BURST_PHASE_NOISE = 0.5


class AR1Process:
    """An array of independent first-order autoregressive processes, stationary with variance 1."""

    def __init__(self, shape: tuple[int, ...], rng: np.random.Generator) -> None:
        self._rng = rng
        self._values = rng.normal(size=shape)

    def draw_next(self, autocorrelation: FloatArray | float) -> FloatArray:
        """Advance by one step with this `autocorrelation`, and return the new values."""
        innovations = np.sqrt(1 - autocorrelation**2) * self._rng.normal(size=self._values.shape)
        self._values = autocorrelation * self._values + innovations
        return self._values


@dataclass(frozen=True)
class RandomForce:
    r"""A Gaussian acceleration that is correlated in time: the `drive` of a rule.

    Each agent has an independent first-order autoregressive process on each axis. With `size`
    :math:`\sigma`, `persistence` :math:`\rho` and standard normal :math:`\xi_t`,

    .. math:: f_{t+1} = \rho f_t + \sigma \sqrt{1 - \rho^2}\, \xi_t

    Parameters
    ----------
    size : float or (float, float)
        Its standard deviation along each axis, in length / time². A pair is along and across the
        heading, in 2D, and makes the force turn with the agent.
    persistence : float or (float, float)
        Its autocorrelation after one `step`, from 0 to just under 1.
    step : float
        The time step for which `size` and `persistence` hold. In a run at another step, the size
        is scaled so that the velocities diffuse equally fast.

    Examples
    --------
    With no other force, one step changes a velocity by about `size` × `step`.

    >>> rule = sw.models.CustomRule(lambda env: np.zeros(2), cutoff=0)
    >>> force = sw.dace.RandomForce(2, step=0.05)
    >>> run = rule.simulate(500, duration=0.05, seed=0, drive=force)
    >>> print(np.diff(run.velocities, axis=0).std().round(1))
    0.1
    """

    size: Any
    persistence: Any = 0.0
    step: float = 0.05

    def __post_init__(self) -> None:
        check_float("step", self.step, exclusive_minimum=0)
        for name in ("size", "persistence"):
            value = getattr(self, name)
            if np.shape(value) not in ((), (2,)):
                raise ValueError(
                    f"{name} must be one number or a pair (along, across), not {value!r}."
                )
            components = tuple(check_float(name, element, minimum=0) for element in np.ravel(value))
            object.__setattr__(self, name, components if np.ndim(value) else components[0])
        if np.max(self.persistence) >= 1:
            raise ValueError(
                f"persistence must be less than 1, not {self.persistence}. It is the "
                "autocorrelation exp(-step / correlation time)."
            )

    @property
    def turns(self) -> bool:
        """Whether the force's axes rotate with the heading, as they do if a parameter is a pair."""
        return bool(np.ndim(self.size) or np.ndim(self.persistence))

    def at(self, step: float, dims: int) -> tuple[FloatArray, FloatArray]:
        """Return its size and persistence on each axis, at another time step.

        Parameters
        ----------
        step : float
            The time step of a run.
        dims : int
            2 or 3. A force that `turns` accepts only 2.

        Returns
        -------
        size : array (dims,)
            The standard deviations, in length / time².
        persistence : array (dims,)
            The autocorrelations after `step`.

        Examples
        --------
        White noise is twice as large at a quarter of the step.

        >>> sw.dace.RandomForce(1, step=0.2).at(0.05, dims=2)
        (array([2., 2.]), array([0., 0.]))
        """
        if self.turns and dims != 2:
            raise ValueError(
                f"With dims={dims}, size and persistence must be single numbers, not {self.size} "
                f"and {self.persistence}. A pair is defined in 2D only."
            )
        persistence = np.full(dims, self.persistence)
        autocorrelation = persistence ** (step / self.step)
        # The variance of a velocity grows at the rate size² × integrated_time.
        integrated_time = self.step * (1 + persistence) / (1 - persistence)
        variance_ratio = integrated_time / step * (1 - autocorrelation) / (1 + autocorrelation)
        return self.size * np.sqrt(variance_ratio), autocorrelation

    def in_space(self, force: FloatArray, v: FloatArray) -> FloatArray:
        """Convert a force from this drive's axes to the fixed coordinate axes.

        Parameters
        ----------
        force : array (..., dims)
            If the drive `turns`, the components along the heading and to its left.
        v : array (..., dims)
            The agents' velocities, which give the headings.

        Returns
        -------
        array (..., dims)
            The components along x, y and perhaps z. It is `force` itself unless the drive `turns`.

        Examples
        --------
        An agent heads along y, so its left is along -x.

        >>> drive = sw.dace.RandomForce((1, 0.5))
        >>> drive.in_space(np.array([[2.0, 1.0]]), v=np.array([[0.0, 3.0]]))
        array([[-1.,  2.]])
        """
        if not self.turns:
            return force
        rotated_force = (force @ [1, 1j]) * compute_complex_headings(v)
        return rotated_force[..., None].view(float)

    def start(self, v: FloatArray, rng: np.random.Generator) -> ForceSampler:
        process = AR1Process(v.shape, rng)
        convert_to_step = cache(self.at)

        def draw_force(velocities: FloatArray, step: float) -> FloatArray:
            size, autocorrelation = convert_to_step(step, velocities.shape[1])
            return self.in_space(size * process.draw_next(autocorrelation), velocities)

        return draw_force

    def __repr__(self) -> str:
        size = _format_components(self.size)
        persistence = _format_components(self.persistence)
        suffix = ", along and across" if self.turns else ""
        return f"<RandomForce: size {size}, persistence {persistence} in {self.step:g}{suffix}>"


@dataclass(frozen=True)
class RandomPropulsion:
    """A random acceleration that is correlated in time: the `drive` of a rule, in 2D.

    Its components along and across the heading are Ornstein–Uhlenbeck processes.

    Parameters
    ----------
    size : float
        The standard deviation of each component, in length / time².
    time : float
        Their correlation time.
    bursts : bool
        Replace the component along the heading by pulses of the same size, about once per unit
        time.

    Examples
    --------
    With no other force, the accelerations have a standard deviation near `size`.

    >>> rule = sw.models.CustomRule(lambda env: np.zeros(2), cutoff=0)
    >>> run = rule.simulate(500, duration=0.05, seed=0, drive=sw.models.RandomPropulsion(0.3))
    >>> print((np.diff(run.velocities, axis=0) / run.dt).std().round(1))
    0.3
    """

    size: float
    time: float = 0.5
    bursts: bool = False

    def __post_init__(self) -> None:
        check_float("size", self.size, minimum=0)
        check_float("time", self.time, exclusive_minimum=0)

    def start(self, v: FloatArray, rng: np.random.Generator) -> ForceSampler:
        agent_count, dims = v.shape
        if dims != 2:
            raise ValueError(f"RandomPropulsion is defined in 2D only, and the rule has {dims=}.")
        process = AR1Process((2, agent_count, 1), rng)
        phases = rng.uniform(0, 2 * np.pi, (agent_count, 1))

        def draw_force(velocities: FloatArray, step: float) -> FloatArray:
            longitudinal_force, lateral_force = process.draw_next(math.exp(-step / self.time))
            phase_noise = BURST_PHASE_NOISE * math.sqrt(step) * rng.normal(size=phases.shape)
            phases[:] += 2 * np.pi * step + phase_noise
            if self.bursts:
                pulses = np.maximum(np.sin(phases), 0) ** 4
                longitudinal_force = BURST_INVERSE_STD * (pulses - BURST_MEAN)
            headings = normalise_vectors(velocities)
            left_normals = rotate_quarter_turn(headings)
            return self.size * (longitudinal_force * headings + lateral_force * left_normals)

        return draw_force


def _format_components(value: float | tuple[float, float]) -> str:
    return " and ".join(f"{component:.3g}" for component in np.ravel(value))
