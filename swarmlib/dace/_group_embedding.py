"""Measure the neighbour counts at which a normalised model's response curves are read."""

import math
from dataclasses import replace

import numpy as np

from .._spatial.environments import Environments, require_environments
from .._utils.arrays import compute_norms, is_present
from ._basis.basis import Basis
from ._model import Model

#: The neighbours are counted in at most this many evenly spaced samples.
MAX_SAMPLE_COUNT = 2_000


def embed_in_group(model: Model, envs: Environments) -> Model:
    """Return a model whose response curves are those to one more neighbour in a typical group.

    The response curves of a model from :func:`fit`, such as :func:`pair_force`, are for an agent
    with a single neighbour. A `normaliser` gives that neighbour far more weight than any has in a
    group. If the model has several terms, that can even reverse a curve's sign.
    :func:`learn_rule` therefore embeds its rule in the training data.

    Parameters
    ----------
    model : Model
        Terms without a normaliser are unchanged.
    envs : Environments
        Samples of the group, as from :func:`trajectory_data`.

    Returns
    -------
    Model
        A copy whose `neighbour_counts` are the median smooth counts of the neighbours in `envs`.
        Its predictions and simulations are those of `model`.

    Examples
    --------
    This model averages over its neighbours, so each has less effect in a group:

    >>> envs, accs = sw.dace.trajectory_data(sw.models.ManyBody().simulate(30, seed=0))
    >>> model = sw.dace.fit(sw.dace.Basis((3, 2), normaliser=(1, 1)), envs, accs)
    >>> embedded = sw.dace.embed_in_group(model, envs)
    >>> print(0 < sw.dace.alignment(embedded, 1) / sw.dace.alignment(model, 1) < 1)
    True
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be a fitted Model, not {type(model).__name__}.")
    require_environments(envs, model.dims)
    envs, _ = envs.convert_units(model.length_unit, model.time_unit)
    envs = envs.with_cutoff(model.cutoff)
    envs = envs[is_present(envs.positions)]
    if not len(envs):
        raise ValueError("envs has no sample of an agent that is present.")
    envs = envs[:: math.ceil(len(envs) / MAX_SAMPLE_COUNT)]
    sample_indices, offsets, _ = envs.pairs()
    distances = compute_norms(offsets)

    def measure_neighbour_count(member: Basis) -> float:
        if not member.normaliser or member.arena or member.landmarks:
            return 0.0
        weights = (1 - (distances / member.cutoff) ** 2).clip(0) ** 2  # the basis's envelope
        return float(np.median(np.bincount(sample_indices, weights, minlength=len(envs))))

    return replace(model, neighbour_counts=tuple(map(measure_neighbour_count, model.basis.members)))
