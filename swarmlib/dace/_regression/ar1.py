"""Fit a rule whose residuals follow a first-order autoregressive process."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._spatial.environments import Environments, merge_units
from ..._utils.validation import FloatArray
from .._accelerations import check_accelerations
from .._basis.basis import BaseBasis
from .._model import Model
from .._support import measure_support
from .design import QR_CHUNK_BYTES, iterate_design_chunks, summarise_chunks
from .fit import fit
from .statistics import Statistics
from .summaries import QRFactor
from .validation import check_dataset, prepare_fit

#: The iteration stops when ρ changes by less than the tolerance, or after this many updates.
RHO_TOLERANCE = 1e-8
MAX_RHO_UPDATES = 50

#: The bound on |ρ|, which keeps the process stationary.
MAX_RHO = 0.99

#: Below this relative squared error a fit counts as exact, and its residuals do not define ρ.
EXACT_FIT_TOLERANCE = 1e-12


class AR1(NamedTuple):
    """The result of :func:`fit_ar1`: a rule F, and the autocorrelation ρ of its residuals.

    Examples
    --------
    >>> force = sw.dace.RandomForce(1, persistence=0.8)
    >>> run = sw.models.ManyBody().simulate(30, seed=0, drive=force)
    >>> data = sw.dace.trajectory_data(run, lagged=True)
    >>> model, rho = sw.dace.fit_ar1(sw.dace.Basis.social_force(), *data)
    >>> round(rho, 1)
    0.8
    """

    model: Model  #: the rule F, without the random force
    rho: float  #: the fraction of one step's residual that remains in the next

    def predict(
        self, envs: Environments, lagged_envs: Environments, lagged_accs: ArrayLike
    ) -> FloatArray:
        """Predict accelerations as F(t) + ρ (a(t − dt) − F(t − dt)).

        Parameters
        ----------
        envs : Environments
        lagged_envs : Environments
        lagged_accs : array (samples, 2)
            The same agents' environments and accelerations one frame earlier, in the same units.

        Returns
        -------
        array (samples, 2)
            Accelerations, in the units of `envs`.

        Examples
        --------
        The last residual explains part of the next, so the error falls:

        >>> force = sw.dace.RandomForce(1, persistence=0.8)
        >>> run = sw.models.ManyBody().simulate(30, seed=0, drive=force)
        >>> data = sw.dace.trajectory_data(run, lagged=True)
        >>> envs, accs, lagged_envs, lagged_accs = data
        >>> ar1 = sw.dace.fit_ar1(sw.dace.Basis.social_force(), *data)
        >>> errors = ar1.predict(envs, lagged_envs, lagged_accs) - accs
        >>> print(f"{errors.std():.1f}, from {(ar1.model.predict(envs) - accs).std():.1f}")
        0.6, from 1.0
        """
        lagged_predictions = self.model.predict(lagged_envs)
        merge_units([envs, lagged_envs])
        residuals = check_accelerations(lagged_envs, lagged_accs) - lagged_predictions
        return self.model.predict(envs) + self.rho * residuals


def fit_ar1(
    basis: BaseBasis,
    envs: Environments,
    accs: ArrayLike,
    lagged_envs: Environments,
    lagged_accs: ArrayLike,
    *,
    reflections: bool = False,
    lam: float | None = None,
    prior: float | None = 4,
) -> AR1:
    """Fit a(t) = F(t) + η(t), where η(t) = ρ η(t − dt) + white noise, in 2D.

    The rule F and ρ are fitted in turn until ρ converges (Cochrane and Orcutt, 1949). The four
    data arguments come from ``trajectory_data(..., lagged=True)``.

    Parameters
    ----------
    basis : Basis or Composite
        Scales that it was not given come from the data.
    envs : Environments
    accs : array (samples, 2)
        The acceleration that followed each environment.
    lagged_envs : Environments
    lagged_accs : array (samples, 2)
        The same agents' environments and accelerations one frame earlier, in the same units.
    reflections : bool
        Make the rule mirror symmetric.
    lam : float, optional
        The ridge penalty λ. By default the value that maximises the evidence.
    prior : float or None
        The exponent of the degrees in the smoothness prior γ. None makes γ = 1.

    Returns
    -------
    AR1
        The `model` F, with all columns fitted jointly, and `rho`, from −0.99 to 0.99. `rho` is 0
        if F fits the data exactly.

    Examples
    --------
    Recover the persistence of a random force:

    >>> force = sw.dace.RandomForce(1, persistence=0.8)
    >>> run = sw.models.ManyBody().simulate(30, seed=0, drive=force)
    >>> data = sw.dace.trajectory_data(run, lagged=True)
    >>> round(sw.dace.fit_ar1(sw.dace.Basis.social_force(), *data).rho, 1)
    0.8
    """
    basis, accs = prepare_fit(basis, envs, accs)
    lagged_accs = check_dataset(basis, lagged_envs, lagged_accs)
    units = merge_units([envs, lagged_envs])
    support = measure_support(basis, envs)
    if basis.dims != 2:
        raise ValueError(f"fit_ar1 needs a basis in 2D, not one with frame={basis.frame!r}.")
    if len(accs) != len(lagged_accs):
        raise ValueError(
            f"lagged_accs must have a row for each of the {len(accs):,} in accs, not "
            f"{len(lagged_accs):,}."
        )
    # One factor of both designs side by side gives the whitened problem for any ρ.
    chunk_pairs = zip(
        iterate_design_chunks(basis, envs, accs, QR_CHUNK_BYTES),
        iterate_design_chunks(basis, lagged_envs, lagged_accs, QR_CHUNK_BYTES),
    )
    joint_chunks = ([np.vstack([*chunk, *lagged_chunk])] for chunk, lagged_chunk in chunk_pairs)
    [joint_factor] = summarise_chunks(QRFactor, joint_chunks, basis + basis, reflections)
    rows, lagged_rows = np.hsplit(joint_factor.matrix, 2)

    def fit_whitened_data(rho: float) -> Model:
        parts = (QRFactor.from_chunks([rows - rho * lagged_rows]),)
        whitened_statistics = Statistics(basis, len(envs), parts, envs.dt, support, **units)
        return fit(whitened_statistics, lam=lam, prior=prior, self_fit="joint")

    rho = 0.0
    model = fit_whitened_data(rho)
    for _ in range(MAX_RHO_UPDATES):
        previous_rho = rho
        rho = _estimate_autocorrelation(rows, lagged_rows, model.coefficients)
        model = fit_whitened_data(rho)
        if abs(rho - previous_rho) < RHO_TOLERANCE:
            break
    return AR1(model, rho)


def _estimate_autocorrelation(
    rows: np.ndarray, lagged_rows: np.ndarray, coefficients: np.ndarray
) -> float:
    """Regress the residuals on the lagged residuals. Both matrices have the target last."""
    weights = np.r_[coefficients, -1]
    residuals = rows @ weights
    lagged_residuals = lagged_rows @ weights
    lagged_squared_error = np.linalg.norm(lagged_residuals) ** 2
    if lagged_squared_error <= EXACT_FIT_TOLERANCE * np.linalg.norm(lagged_rows[:, -1]) ** 2:
        return 0.0
    slope = np.vdot(lagged_residuals, residuals).real / lagged_squared_error
    return float(np.clip(slope, -MAX_RHO, MAX_RHO))
