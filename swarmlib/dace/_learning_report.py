"""The record of what `learn_rule` chose."""

from dataclasses import dataclass

from .._utils.formatting import format_count


@dataclass(frozen=True, repr=False)
class LearningReport:
    """What :func:`learn_rule` chose, and how well the rule fits its training data.

    It is the `report` of the rule, and is saved with it. Lengths and times are in the rule's units.

    Attributes
    ----------
    step : float
        The time step.
    stride : int
        The step, in frames of the recording with the longest frame interval.
    sample_count : int
        The samples to which the mean force was fitted.
    spacing : float
        The median nearest-neighbour distance, or 0 if no agent had a neighbour.
    cutoff, degree, normaliser : float, int, and (float, float) or None
        Those of the short-range pair term, as in :class:`Basis`.
    long_range : float or None
        The cutoff of the long-range pair term, if there is one.
    wall_degree : int or None
        The degree of the wall term, if there is an arena.
    lags : int
        The number of past velocities in the 1-body term.
    speed_class_count : int
        The number of speeds at which the random force has its own distribution.
    is_gaussian : bool
        Whether Gaussian quantiles predicted the validation blocks as well as measured ones.
    validation_r2 : float
        The fraction of the squared accelerations that the fit explains in the validation blocks.
    fitted_r2, calibrated_r2 : float
        The same in all samples, before and after calibration.
    gain_count : int
        The number of gains that calibration changed. It is 0 if they brought no improvement.
    initial_distance, final_distance : float or None
        The mean Hellinger distance of rollouts from the training data, before and after
        calibration, or None without one. :func:`~swarmlib.learn.assess_fidelity` measures it on
        held-out data.

    Examples
    --------
    >>> truth = sw.models.ManyBody().placed(sw.dace.Circle((0, 0), 4), sw.dace.RandomForce(2))
    >>> report = sw.dace.learn_rule(truth.simulate(8, duration=10, seed=0), effort=0).report
    >>> report.step, report.gain_count
    (0.05, 0)
    """

    step: float
    stride: int
    sample_count: int
    spacing: float
    cutoff: float
    degree: int
    normaliser: tuple[float, float] | None
    long_range: float | None
    wall_degree: int | None
    lags: int
    speed_class_count: int
    is_gaussian: bool
    validation_r2: float
    fitted_r2: float
    calibrated_r2: float
    gain_count: int
    initial_distance: float | None
    final_distance: float | None

    def __repr__(self) -> str:
        distribution = "Gaussian" if self.is_gaussian else "measured quantiles"
        rows = {
            "step": f"{self.step:.3g}, a stride of {self.stride}; {self.sample_count:,} samples",
            "pair term": self._format_pair_term(),
            "wall term": f"degree {self.wall_degree}" if self.wall_degree else "none",
            "memory": format_count(self.lags, "past step"),
            "random force": f"{distribution} at {format_count(self.speed_class_count, 'speed')}",
            "one-step R²": f"{self.validation_r2:.2f} on validation blocks",
            "calibration": self._format_calibration(),
        }
        return "\n".join(f"{name + ':':<14}{text}" for name, text in rows.items())

    def _format_pair_term(self) -> str:
        if not self.spacing:
            return "none, as no agent has a neighbour"
        text = (
            f"cutoff {self.cutoff:.4g} ({self.cutoff / self.spacing:.2g} spacings), degree "
            f"{self.degree}, normaliser {self.normaliser}"
        )
        return f"{text}; long range {self.long_range:.4g}" if self.long_range else text

    def _format_calibration(self) -> str:
        if self.initial_distance is None:
            return "none"
        if not self.gain_count:
            return f"no improvement on a Hellinger distance of {self.initial_distance:.2f}"
        return (
            f"{self.gain_count} gains; Hellinger distance from {self.initial_distance:.2f} to "
            f"{self.final_distance:.2f}, training R² from {self.fitted_r2:.2f} to "
            f"{self.calibrated_r2:.2f}"
        )
