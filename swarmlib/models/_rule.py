"""The base class of models in which an agent's acceleration is a function of its environment."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._spatial.arena import Arena, as_arena
from .._spatial.environments import Environments, as_cutoff, stack_past_velocities
from .._spatial.periodic import as_box, compute_backward_velocities, get_periods, wrap_positions
from .._utils.strides import is_whole_stride
from .._utils.validation import FloatArray, check_float, check_ints, get_common_step
from ..trajectory import Trajectory
from ._rule_integrator import RuleIntegrator
from ._rule_start import StartDistribution, compute_start_width, draw_positions, draw_velocities
from ._simulation import Seed, Start, check_dims, convert_start, prepare_simulation
from ._start_agents import impute_start_velocities, select_start_agents


class Rule:
    """The base class of rules, in which an agent's acceleration is a function of its environment.

    The known rules derive from it, and so does a fitted :class:`swarmlib.dace.Model`. A subclass
    sets `cutoff`, `dims` and `step`, and defines :meth:`predict`.

    Attributes
    ----------
    cutoff : float
        Neighbours are the agents within this distance.
    dims : int
        2 or 3.
    step : float
        The default time step of a simulation.
    lags : int
        The number of past velocities that it reads, by default 0.
    arena : Circle, Annulus, Polygon or None
        Its walls, by default none. See :meth:`placed`.
    drive : RandomForce, EmpiricalForce, RandomPropulsion or None
        Its random force, by default none.
    length_unit : str
        The unit of length of its simulations, by default "" for unknown.
    time_unit : str
        Likewise the unit of time.
    y_axis : str
        Likewise the direction of y, as in :class:`~swarmlib.Trajectory`.

    Examples
    --------
    >>> class Drag(sw.models.Rule):
    ...     cutoff = 0.0
    ...     dims = 2
    ...     step = 0.5
    ...
    ...     def predict(self, envs):
    ...         return -envs.velocities
    >>> Drag().simulate(duration=1, start=([[0, 0]], [[4, 0]])).velocities[:, 0, 0]
    array([4., 2., 1.])
    """

    cutoff: float
    dims: int
    step: float
    lags: int = 0
    arena: Arena | None = None
    drive: Any = None
    length_unit: str = ""
    time_unit: str = ""
    y_axis: str = ""

    def __post_init__(self) -> None:
        check_dims(self.dims)
        as_cutoff(self.cutoff)
        check_float("step", self.step, exclusive_minimum=0)

    def predict(self, envs: Environments) -> FloatArray:
        """Return the acceleration in each environment.

        Parameters
        ----------
        envs : Environments
            From :func:`~swarmlib.dace.environments` or :func:`~swarmlib.dace.trajectory_data`.

        Returns
        -------
        array (samples, dims)
            In the rule's units of length / time².

        Examples
        --------
        Every subclass defines it. Here a single agent at speed 1 accelerates towards speed √2.

        >>> sw.models.ManyBody().predict(sw.dace.environments([[0, 0]], [[1, 0]]))
        array([[0.5, 0. ]])
        """
        raise NotImplementedError

    def placed(self, arena: Arena | None = None, drive: Any = None) -> Rule:
        """Return this rule inside reflecting walls, and under a random force.

        ``rule.placed(model.arena, model.drive)`` gives it the arena and drive of a fitted model.

        Parameters
        ----------
        arena : Arena, optional
            The walls, in the rule's unit of length. By default the rule's own, if it has any.
        drive : RandomForce, EmpiricalForce or RandomPropulsion, optional
            Added to the acceleration in simulations. By default the rule's own, if it has one.

        Returns
        -------
        Rule
            A new rule with the same :meth:`predict`. The original is unchanged.

        Examples
        --------
        >>> rule = sw.models.ManyBody().placed(sw.dace.Circle((0, 0), 3), sw.dace.RandomForce(1))
        >>> run = rule.simulate(10, duration=5, seed=0)
        >>> print(np.linalg.norm(run.positions, axis=2).max() <= 3)
        True
        """
        return PlacedRule(self, arena or self.arena, drive or self.drive)

    def select_orders(self, orders: Iterable[int]) -> Rule:
        """Return a rule that has only some of this rule's body orders.

        Parameters
        ----------
        orders : iterable of int
            1 is the term of an agent alone, 2 that of each neighbour, 3 that of each pair of
            neighbours, and so on. The rule must have `contributions`, as a dACE model does.

        Returns
        -------
        Rule
            Its acceleration is the sum of those terms. It keeps the arena and the drive.

        Examples
        --------
        With the 1-body term alone, agents ignore each other and keep their headings.

        >>> run = sw.models.ManyBody().select_orders([1]).simulate(10, duration=5, seed=0)
        >>> headings = np.arctan2(run.velocities[..., 1], run.velocities[..., 0])
        >>> np.allclose(headings[0], headings[-1])
        True
        """
        if not hasattr(self, "contributions"):
            raise TypeError(
                f"{type(self).__name__} has no method contributions, so it has no body orders. "
                "Fit a dace.Model to it, or select the orders before calling placed."
            )
        return PartialRule(self, self.arena, self.drive, check_ints("orders", orders, minimum=1))

    def simulate(
        self,
        n_agents: int | None = None,
        duration: float = 3.0,
        record_every: float | None = None,
        seed: Seed = None,
        *,
        start: Start | None = None,
        step: float | None = None,
        box: ArrayLike | None = None,
        past: ArrayLike | None = None,
        drive: Any = None,
    ) -> Trajectory:
        """Run the rule. In each step, every velocity changes and then moves its agent.

        Parameters
        ----------
        n_agents : int
            Needed unless `start` is given. They start with speeds from 0.2 to 2.5 (1 for Boids
            and Zonal), in a square with the density of 30 agents in 12², or a cube with that of 40
            in 10³, or uniformly over the rule's arena.
        duration, record_every : float
            In model time. By default every step is recorded.
        seed : int or numpy.random.Generator, optional
            Draws the start and the `drive`.
        start : Trajectory or (positions, velocities), optional
            A trajectory gives its last frame, its box, clock, ids and units, and the past that a
            rule needs. Unless its velocities are measured, they are backward differences. Only the
            agents that are present in that frame are simulated.
        step : float, optional
            The time step, by default the rule's own. A rule that uses the past accepts no other.
        box : float or array (dims,), optional
            The period of each axis. By default space is open.
        past : array (lags, agents, dims), optional
            The velocities before the start, most recent first. By default, those of the start.
        drive : RandomForce, EmpiricalForce or RandomPropulsion, optional
            Added to the rule's acceleration. By default the rule's own, which a model that was
            learnt from tracks has. ``RandomForce(0)`` turns that off.

        Returns
        -------
        Trajectory
            With ``floor(duration / record_every) + 1`` frames, `record_every` apart. It has the
            rule's units, and its cutoff as `rule_cutoff` if that is positive and finite.

        Raises
        ------
        FloatingPointError
            If the run diverges: one step would cross the arena or half the box, or is 1,000 times
            both the cutoff and the initial displacements. The message names the step.

        Examples
        --------
        >>> sw.models.ManyBody().simulate(10, duration=1, seed=0, box=20)
        <Trajectory: 10 agents in 2D, 21 frames, dt = 0.05, periodic box 20 × 20>
        """
        step = self._resolve_step(step)
        # The box and the past are read from start, so it needs the rule's units already here.
        start = convert_start(start, self.length_unit, self.time_unit, periodic=True)
        if isinstance(start, Trajectory):
            start = self._select_start_frames(start, step)
        simulation = prepare_simulation(
            n_agents,
            duration,
            step if record_every is None else record_every,
            seed,
            start,
            dims=self.dims,
            length_unit=self.length_unit,
            time_unit=self.time_unit,
            periodic=True,
        )
        frames = simulation.build_frame_buffer(step)
        if isinstance(start, Trajectory):
            if box is None:
                box = start.box
            if past is None and self.lags:
                past = self._get_past_velocities(start, step)
        box = as_box(box, self.dims)
        periods = get_periods(box, self.dims)
        rng = simulation.rng
        if start is None:
            self._draw_start(periods, rng, frames.positions[0], frames.velocities[0])
        elif self.arena:
            self.arena.check_points_inside(frames.positions[0])
            # Tracking errors can put a recorded agent slightly beyond a wall.
            self.arena.reflect_agents(frames.positions[0], frames.velocities[0].copy())

        velocity_history = self._build_velocity_history(frames.velocities[0], past)
        drive = drive or self.drive
        draw_force = None if drive is None else drive.start(velocity_history[:, 0], rng)
        integrator = RuleIntegrator(
            self._compute_accelerations, draw_force, self.cutoff, self.arena, periods, step
        )
        integrator.fill_frames(frames, velocity_history)
        if box is not None:
            for positions in frames.positions:  # frame by frame, to avoid a copy of the whole run
                positions[:] = wrap_positions(positions, periods)
        rule_cutoff = self.cutoff if 0 < self.cutoff < math.inf else None
        return simulation.build_trajectory(box=box, y_axis=self.y_axis, rule_cutoff=rule_cutoff)

    def _compute_accelerations(self, envs: Environments) -> FloatArray:
        """Return the accelerations in a simulation. A subclass may skip the checks of `predict`."""
        return self.predict(envs)

    def _resolve_step(self, step: float | None) -> float:
        if step is None and self.step is None:
            raise ValueError(
                "step is None, and this model was not trained at a single time step, so it has no "
                "default. Pass step."
            )
        step = self.step if step is None else check_float("step", step, exclusive_minimum=0)
        if self.lags and self.step and not get_common_step(step, self.step):
            raise ValueError(
                f"This rule reads past velocities at intervals of {self.step:g}, so it cannot run "
                f"at a step of {step:g}. Omit step, or refit the rule to data at that step."
            )
        return step

    def _select_start_frames(self, start: Trajectory, step: float) -> Trajectory:
        """Return the last frames of `start`, with backward-difference velocities as in training."""
        stride = round(step / start.dt)
        if self.lags and is_whole_stride(start.dt, step) and 1 < stride < start.n_frames:
            start = start[(start.n_frames - 1) % stride :: stride]  # the past is read at `step`
        last_frames = select_start_agents(start, frame_count=self.lags + 2)
        if start.velocities_are_estimated and start.n_frames > 1:
            velocities = compute_backward_velocities(
                last_frames.positions, last_frames.dt, last_frames.box
            )
            last_frames = last_frames.replace(velocities=velocities)[1:]
        return impute_start_velocities(last_frames)

    def _get_past_velocities(self, start: Trajectory, step: float) -> FloatArray:
        """Return up to `lags` frames of velocities before the last frame, most recent first."""
        is_at_step = is_whole_stride(start.dt, step) and round(step / start.dt) == 1
        if start.n_frames > 1 and not is_at_step:
            raise ValueError(
                f"This rule needs past velocities at step={step:g}, but start has "
                f"dt={start.dt:g}. Pass past, or pass start as (positions, velocities)."
            )
        return start.velocities[::-1][1 : 1 + self.lags]

    def _build_velocity_history(self, velocities: FloatArray, past: ArrayLike | None) -> FloatArray:
        """Return (agents, 1 + lags, dims), most recent first. A short `past` repeats its end."""
        history = stack_past_velocities(velocities, past)
        lag_indices = np.minimum(np.arange(1 + self.lags), history.shape[1] - 1)
        return history[:, lag_indices].copy()

    def _draw_start(
        self,
        periods: FloatArray,
        rng: np.random.Generator,
        positions: FloatArray,
        velocities: FloatArray,
    ) -> None:
        """Fill two arrays (agents, dims) with a random start."""
        distribution = self._get_start_distribution()
        if self.arena:
            positions[:] = self.arena.draw_uniform_points(len(positions), rng)
        else:
            width = compute_start_width(*positions.shape)
            draw_positions(distribution, width, periods, rng, positions)
        draw_velocities(distribution, rng, velocities)

    def _get_start_distribution(self) -> StartDistribution:
        return StartDistribution()


@dataclass(frozen=True)
class PlacedRule(Rule):
    """A rule with another arena or drive: the result of :meth:`Rule.placed`."""

    rule: Rule
    arena: Arena | None = None
    drive: Any = None

    def __post_init__(self) -> None:
        as_arena(self.arena, self.rule.dims)
        for name in ("cutoff", "dims", "step", "lags", "length_unit", "time_unit", "y_axis"):
            object.__setattr__(self, name, getattr(self.rule, name))

    def predict(self, envs: Environments) -> FloatArray:
        return self.rule.predict(envs)

    def _get_start_distribution(self) -> StartDistribution:
        return self.rule._get_start_distribution()


@dataclass(frozen=True)
class PartialRule(PlacedRule):
    """Some of a rule's body orders: the result of :meth:`Rule.select_orders`."""

    orders: tuple[int, ...] = ()

    def predict(self, envs: Environments) -> FloatArray:
        terms = self.rule.contributions(envs)  # type: ignore[attr-defined]
        return terms[np.isin(np.arange(1, len(terms) + 1), self.orders)].sum(axis=0)
