"""Response curves of a fitted or known rule, for an agent with one neighbour or none.

The agent heads along x, and its past velocities equal its present one. All values are in the rule's
units.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._spatial.environments import EnvironmentArrays, Environments
from .._utils.validation import FloatArray, as_coordinates, check_choice, check_float, check_int
from ..models._rule import Rule
from ._basis.options import DEFAULT_SCALES
from ._model import Model

#: The number of evenly spaced bearings in an average. It trades angular resolution against time.
BEARING_COUNT = 24

#: `alignment` divides the speed by this to get its finite-difference step.
SPEED_TO_STEP_RATIO = 5

X_AXIS = 0
Y_AXIS = 1

Z_SIGNS_BY_WALL = {"bottom": -1.0, "top": 1.0}


def get_typical_speed(rule: Rule) -> float:
    """Return the default `speed`: the median of a model's data, or 1 for a known rule."""
    if not isinstance(rule, Model):
        return 1.0
    if rule.support and rule.support.median_speed:
        return rule.support.median_speed
    return rule.basis.members[0].vscale / DEFAULT_SCALES["vscale"]


def speed_regulation(rule: Rule, speeds: ArrayLike) -> FloatArray:
    """Evaluate the forward acceleration of an isolated agent, far from any wall or landmark.

    Parameters
    ----------
    rule : Model or Rule
        A fitted model, or a known rule such as :class:`~swarmlib.models.ManyBody`.
    speeds : array (...)
        In the rule's units.

    Returns
    -------
    array (...)
        The acceleration along the heading at each speed. It falls through 0 at a preferred speed.

    Examples
    --------
    This rule has the 1-body term (1 − v²/2) v:

    >>> sw.dace.speed_regulation(sw.models.ManyBody(), [1, 2])
    array([ 0.5, -2. ])
    """
    velocities = _build_axis_vectors(rule, X_AXIS, speeds)
    unused_offsets = np.full_like(velocities, np.nan)
    accelerations = _predict_pairs(rule, velocities, unused_offsets, velocities, neighbour_count=0)
    return accelerations[..., X_AXIS]


def pair_response(
    rule: Rule, r: ArrayLike, u: ArrayLike = 0, speed: float | None = None
) -> FloatArray:
    """Evaluate the acceleration that one neighbour adds, for an agent that heads along x.

    It is the only neighbour, unless the model has `neighbour_counts`, as one from
    :func:`learn_rule` does. Then it is one more in a typical group: see :func:`embed_in_group`.

    Parameters
    ----------
    rule : Model or Rule
        A fitted model, or a known rule such as :class:`~swarmlib.models.ManyBody`.
    r : array (..., dims)
        The neighbour's position minus the agent's, in the rule's units. None may be zero.
    u : array (..., dims) or float
        The neighbour's velocity minus the agent's. It is broadcast against `r`.
    speed : float, optional
        The agent's. By default the median of a model's training data, or 1 for a known rule.

    Returns
    -------
    array (..., dims)
        The acceleration with the neighbour, minus that without. It is 0 beyond the cutoff.

    Examples
    --------
    >>> rule = sw.models.CustomRule(lambda env: (env.r + 3 * env.u).sum(axis=0))
    >>> sw.dace.pair_response(rule, r=(2, 0), u=(0, 1))
    array([2., 3.])
    """
    speed = get_typical_speed(rule) if speed is None else speed
    offsets = as_coordinates("r", r)
    velocity = _build_axis_vectors(rule, X_AXIS, check_float("speed", speed, minimum=0))
    if offsets.shape[-1:] != (rule.dims,):
        raise ValueError(f"r must have shape (..., {rule.dims}), not {offsets.shape}.")
    if not offsets.any(axis=-1).all():
        raise ValueError("r includes an offset of zero, whose bearing is undefined.")
    velocity, offsets, relative_velocities = np.broadcast_arrays(
        velocity, offsets, as_coordinates("u", u)
    )
    states = (velocity, offsets, relative_velocities)
    if isinstance(rule, Model):
        rule = rule._embedded_model
    with_neighbour = _predict_pairs(rule, *states, neighbour_count=1)
    return with_neighbour - _predict_pairs(rule, *states, neighbour_count=0)


def pair_force(rule: Rule, distances: ArrayLike, speed: float | None = None) -> FloatArray:
    """Evaluate the attraction to a neighbour with the same velocity, averaged over its bearing.

    Parameters
    ----------
    rule : Model or Rule
        A fitted model, or a known rule such as :class:`~swarmlib.models.ManyBody`.
    distances : array (...)
        To the neighbour, in the rule's length unit. None may be zero.
    speed : float, optional
        The agent's. By default the median of a model's training data, or 1 for a known rule.

    Returns
    -------
    array (...)
        The acceleration towards the neighbour: positive for attraction, and negative for
        repulsion. It is a mean over 24 bearings, which in 3D lie in the xy plane.

    Examples
    --------
    A spring of stiffness 2, which is cut off at a distance of 5:

    >>> rule = sw.models.CustomRule(lambda env: 2 * env.r.sum(axis=0), cutoff=5)
    >>> sw.dace.pair_force(rule, [1, 2, 6]).round(6)
    array([2., 4., 0.])
    """
    bearings = _build_bearings(rule)
    offsets = as_coordinates("distances", distances)[..., None, None] * bearings
    attractions = (pair_response(rule, offsets, 0, speed) * bearings).sum(axis=-1)
    return attractions.mean(axis=-1)


def alignment(rule: Rule, distances: ArrayLike, speed: float | None = None) -> FloatArray:
    """Evaluate the rate at which an agent matches a neighbour's sideways velocity.

    It is a central difference, for a sideways velocity of a fifth of `speed`.

    Parameters
    ----------
    rule : Model or Rule
        A fitted model, or a known rule such as :class:`~swarmlib.models.ManyBody`.
    distances : array (...)
        To the neighbour, in the rule's length unit. None may be zero.
    speed : float, optional
        The agent's. By default the median of a model's training data, or 1 for a known rule.

    Returns
    -------
    array (...)
        The rate, in inverse time, averaged over 24 bearings. It is positive for alignment.

    Examples
    --------
    >>> rule = sw.models.CustomRule(lambda env: 0.5 * env.u.sum(axis=0), cutoff=5)
    >>> sw.dace.alignment(rule, [1, 2, 6]).round(6)
    array([0.5, 0.5, 0. ])
    """
    offsets = as_coordinates("distances", distances)[..., None, None] * _build_bearings(rule)
    if speed is None:
        speed = get_typical_speed(rule)
    else:
        speed = check_float("speed", speed, exclusive_minimum=0)
    step = speed / SPEED_TO_STEP_RATIO
    left_response = pair_response(rule, offsets, _build_axis_vectors(rule, Y_AXIS, step), speed)
    right_response = pair_response(rule, offsets, _build_axis_vectors(rule, Y_AXIS, -step), speed)
    return (left_response - right_response)[..., Y_AXIS].mean(axis=-1) / (2 * step)


def order_sizes(rule: Rule, envs: Environments) -> FloatArray:
    """Measure how much each body order contributes to the acceleration.

    Parameters
    ----------
    rule : Model or ManyBody
        Any rule with the method `contributions`.
    envs : Environments
        The samples to average over.

    Returns
    -------
    array (orders,)
        The root mean square of the 1-body term, the 2-body term and so on, in the units of `envs`.

    Examples
    --------
    This rule has a 3-body term and no 4-body term:

    >>> rule = sw.models.ManyBody(three=2)
    >>> envs, accs = sw.dace.trajectory_data(rule.simulate(30, duration=1, seed=0))
    >>> sw.dace.order_sizes(rule, envs).round(2)
    array([0.62, 0.74, 0.81, 0.  ])
    """
    if not hasattr(rule, "contributions"):
        raise TypeError(
            f"rule is a {type(rule).__name__}, which has no body orders. Fit a model to its runs."
        )
    return np.sqrt((rule.contributions(envs) ** 2).sum(axis=2).mean(axis=1))


def wall_force(
    model: Model,
    distances: ArrayLike,
    speed: float | None = None,
    angle: float | None = None,
    *,
    wall: str = "side",
) -> FloatArray:
    """Evaluate the attraction to the nearest wall.

    Parameters
    ----------
    model : Model
        With a wall term, as from ``fit_tracks(..., arena=...)``.
    distances : array (...)
        To the wall, in the model's length unit. None may be zero.
    speed : float, optional
        The agent's. By default the median of the model's training data.
    angle : float, optional
        The agent's heading to the wall, in radians: 0 is straight at it, and π/2 is along it. By
        default the result is averaged over all headings. In 3D, the headings to a side wall are
        horizontal, and the default heading to the bottom or the top is along it.
    wall : "side", "bottom" or "top"
        In 3D, whether the wall is beside the agent, at lower z or at higher z. Only a model with
        ``frame="vertical"`` can respond differently to each.

    Returns
    -------
    array (...)
        The acceleration towards the wall: positive for attraction, and negative for repulsion. It
        is 0 beyond the reach of the wall term.

    Examples
    --------
    Learn a repulsion of (2 − d)² within a distance d = 2 of the wall:

    >>> arena = sw.dace.Circle((0, 0), 5)
    >>> positions, velocities = np.random.default_rng(0).uniform(-3.5, 3.5, (2, 500, 2))
    >>> repulsion = (2 - arena.distance(positions)).clip(0) ** 2
    >>> accs = -(repulsion / np.linalg.norm(positions, axis=1))[:, None] * positions
    >>> basis = sw.dace.Basis((1,)).with_wall(arena, reach=2)
    >>> model = sw.dace.fit(basis, sw.dace.environments(positions, velocities), accs)
    >>> sw.dace.wall_force(model, [0.5, 1, 1.5]).round(2)
    array([-2.25, -1.  , -0.25])
    """
    if not isinstance(model, Model) or not model.basis.arena:
        raise ValueError("model has no wall term. Fit one with fit_tracks(..., arena=...).")
    check_choice("wall", wall, ("side",) if model.dims == 2 else ("side", *Z_SIGNS_BY_WALL))
    speed = get_typical_speed(model) if speed is None else speed
    pair_model = _extract_external_terms(model, "arena")[0]
    if wall == "side":
        return _evaluate_attraction(pair_model, distances, speed, angle)
    angle = np.pi / 2 if angle is None else check_float("angle", angle)
    normal = np.array([0, 0, Z_SIGNS_BY_WALL[wall]])
    heading = np.cos(angle) * normal + (np.sin(angle), 0, 0)
    offsets = as_coordinates("distances", distances)[..., None] * normal
    if not offsets.any(axis=-1).all():
        raise ValueError("distances includes zero, at which the bearing is undefined.")
    velocities = np.broadcast_to(check_float("speed", speed, minimum=0) * heading, offsets.shape)
    return _predict_pairs(pair_model, velocities, offsets, -velocities, neighbour_count=1) @ normal


def landmark_force(
    model: Model,
    distances: ArrayLike,
    speed: float | None = None,
    angle: float | None = None,
    *,
    term: int = 0,
) -> FloatArray:
    """Evaluate the attraction to one landmark.

    Parameters
    ----------
    model : Model
        Fitted with a basis from :meth:`Basis.with_landmarks`.
    distances : array (...)
        To the landmark, in the model's length unit. None may be zero.
    speed : float, optional
        The agent's. By default the median of the model's training data.
    angle : float, optional
        The agent's heading to the landmark, in radians: 0 is straight at it. By default the result
        is averaged over all headings. In 3D, the heading and the landmark are in the xy plane.
    term : int
        The index of the landmark term, in the order of the calls of `with_landmarks`.

    Returns
    -------
    array (...)
        The acceleration towards the landmark: positive for attraction, and negative for repulsion.
        It is 0 beyond the reach of the term.

    Examples
    --------
    Learn an attraction of (3 − d)² within a distance d = 3 of a feeder at the origin:

    >>> positions, velocities = np.random.default_rng(0).uniform(-3, 3, (2, 500, 2))
    >>> distances = np.linalg.norm(positions, axis=1, keepdims=True)
    >>> accs = -((3 - distances).clip(0) ** 2) * positions / distances
    >>> basis = sw.dace.Basis((1,)).with_landmarks([(0, 0)], reach=3)
    >>> model = sw.dace.fit(basis, sw.dace.environments(positions, velocities), accs)
    >>> sw.dace.landmark_force(model, [1, 2, 4]).round(2)
    array([4., 1., 0.])
    """
    pair_models = _extract_external_terms(model, "landmarks") if isinstance(model, Model) else []
    if not pair_models:
        raise ValueError(
            "model has no landmark term. Fit one with basis.with_landmarks(points, reach)."
        )
    if check_int("term", term, minimum=0) >= len(pair_models):
        raise ValueError(
            f"term must be less than {len(pair_models)}, the number of landmark terms, not {term}."
        )
    speed = get_typical_speed(model) if speed is None else speed
    return _evaluate_attraction(pair_models[term], distances, speed, angle)


def _extract_external_terms(model: Model, option: str) -> list[Model]:
    """Return each term that has `option` as a model without it, which a neighbour activates."""
    members = model.basis.members
    boundaries = np.cumsum([len(member) for member in members])
    return [
        Model(replace(member, arena=None, landmarks=None), coefficients)
        for member, coefficients in zip(members, np.split(model.coefficients, boundaries))
        if getattr(member, option)
    ]


def _evaluate_attraction(
    pair_model: Model, distances: ArrayLike, speed: float, angle: float | None
) -> FloatArray:
    """Return the acceleration towards a point in the xy plane, at the bearing `angle`."""
    if angle is None:
        return pair_force(pair_model, distances, speed)
    angle = check_float("angle", angle)
    bearing = np.array([np.cos(angle), np.sin(angle), 0])[: pair_model.dims]
    offsets = as_coordinates("distances", distances)[..., None] * bearing
    return pair_response(pair_model, offsets, 0, speed) @ bearing


def _build_bearings(rule: Rule) -> FloatArray:
    """Return evenly spaced unit vectors in the xy plane, (BEARING_COUNT, dims)."""
    angles = 2 * np.pi * (np.arange(BEARING_COUNT) + 0.5) / BEARING_COUNT
    x_components = _build_axis_vectors(rule, X_AXIS, np.cos(angles))
    return x_components + _build_axis_vectors(rule, Y_AXIS, np.sin(angles))


def _build_axis_vectors(rule: Rule, axis: int, components: ArrayLike) -> FloatArray:
    """Return vectors (..., dims) that have `components` along `axis`, and are otherwise 0."""
    if not isinstance(rule, Rule):
        raise TypeError(f"rule must be a fitted model or a Rule, not {type(rule).__name__}.")
    return as_coordinates("speeds", components)[..., None] * np.eye(rule.dims)[axis]


def _predict_pairs(
    rule: Rule,
    velocities: FloatArray,
    offsets: FloatArray,
    relative_velocities: FloatArray,
    neighbour_count: int,
) -> FloatArray:
    """Predict for agents at the origin, each with its own neighbour if `neighbour_count` is 1."""
    # The agents' rows are followed by the neighbours' rows.
    positions = np.reshape([0 * offsets, offsets], (-1, rule.dims))
    all_velocities = np.reshape([velocities, velocities + relative_velocities], (-1, rule.dims))
    velocity_histories = all_velocities[:, None].repeat(1 + rule.lags, axis=1)
    sample_count = len(positions) // 2
    agent_rows = np.arange(sample_count)
    neighbour_rows = np.arange(sample_count, 2 * sample_count, dtype=np.int32)
    counts = np.full(sample_count, neighbour_count)
    periods = np.full((sample_count, rule.dims), np.inf)
    table = EnvironmentArrays(
        positions, velocity_histories, neighbour_rows, agent_rows, agent_rows, counts, periods
    )
    return rule.predict(Environments(table, np.inf, rule.step)).reshape(velocities.shape)
