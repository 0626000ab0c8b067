"""One conclusion from three tests of a learnt rule: time shifts, forecasts and rollouts."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from ... import dace
from ..._utils.validation import check_probability
from ...models import Rule
from ...trajectory import Trajectory, require_trajectory
from .adequacy import compute_alpha
from .result import Comparison

#: Fewer blocks give no usable estimate of the variance of their scores.
MIN_BLOCKS = 3

#: More blocks give more degrees of freedom, but are shorter and so less independent.
MAX_BLOCKS = 10

#: A block is at least this many smoothing widths long, so that it contains a whole forecast.
MIN_BLOCK_WIDTHS = 3

#: The layout of a printed `Conclusion`, in characters.
LINE_WIDTH = 88
TITLE_WIDTH = 13


class ForecastComparison(NamedTuple):
    """The result of :func:`compare_forecasts`.

    Examples
    --------
    An interval above 0 shows that the model forecasts better than the control:

    >>> forecasts = sw.learn.ForecastComparison(r2=0.4, control_r2=0.1, low=0.2, high=0.4)
    >>> forecasts.low > 0
    True
    """

    r2: float  #: of the model, as a mean over the blocks
    control_r2: float  #: the same for the control
    low: float  #: the lower confidence limit of `r2` - `control_r2`, or -inf below three blocks
    high: float  #: the upper limit, or inf


@dataclass(frozen=True, repr=False)
class Conclusion:
    """The result of :func:`draw_conclusion`. Print it.

    Attributes
    ----------
    outcome : str
        "supported": there is a social signal, it improves the forecast, and no rollout summary
        prefers the control. "no evidence": no test favours the social terms. "conflicting": one
        test favours them and another contradicts it or diverges. "unconfirmed": there is a signal,
        and the forecast neither confirms nor contradicts it.
    findings : dict of str
        The result of each test, in a sentence.
    explanation : str
        The conclusion in words, with the reason why tests differ.

    Examples
    --------
    With invented results, in which two tests favour the social terms and a rollout diverges:

    >>> social = sw.dace.SocialTest(p=0.025, evidence=30.0, null=np.zeros(39))
    >>> forecasts = sw.learn.ForecastComparison(r2=0.4, control_r2=0.1, low=0.2, high=0.4)
    >>> conclusion = sw.learn.draw_conclusion(social, forecasts, FloatingPointError("Diverged."))
    >>> conclusion.outcome, list(conclusion.findings)
    ('conflicting', ['Time shifts', 'Forecast', 'Rollouts'])
    """

    outcome: str
    findings: dict[str, str]
    explanation: str

    def __repr__(self) -> str:
        paragraphs = self.findings | {"Conclusion": f"{self.outcome.upper()}. {self.explanation}"}
        indent = " " * TITLE_WIDTH
        return "\n".join(
            textwrap.fill(
                text, LINE_WIDTH, initial_indent=title.ljust(TITLE_WIDTH), subsequent_indent=indent
            )
            for title, text in paragraphs.items()
        )


def compare_forecasts(
    model: dace.Model, control: Rule, held_out: Trajectory, *, level: float = 0.95
) -> ForecastComparison:
    """Test whether a model forecasts held-out tracks better than a control does.

    Both are scored by :func:`~swarmlib.dace.score_tracks`, at the `width` of `model`, on up to ten
    consecutive blocks of frames. The interval is Student's, from the paired differences.

    Parameters
    ----------
    model : dace.Model
        From :func:`~swarmlib.dace.fit_tracks`.
    control : dace.Model or Rule
        Usually a fit to the same tracks without social terms.
    held_out : Trajectory
        Frames that neither rule was fitted to.
    level : float
        The confidence level.

    Returns
    -------
    ForecastComparison
        The mean R² of each rule, and the interval for their difference. That is infinite if fewer
        than three blocks can be scored.

    Examples
    --------
    >>> run = sw.models.ManyBody().simulate(15, 8, seed=0, drive=sw.dace.RandomForce(0.3))
    >>> training, held_out = run[:100], run[100:]
    >>> model = sw.dace.fit_tracks(sw.dace.Basis.social_force(), training)
    >>> control = sw.dace.fit_tracks(sw.dace.Basis((4,)), training)
    >>> sw.learn.compare_forecasts(model, control, held_out).low > 0
    True
    """
    require_trajectory(held_out)
    level = check_probability("level", level)
    if not isinstance(model, dace.Model) or not model.width:
        raise TypeError(
            "model must be a dace.Model with a width, from dace.fit_tracks, not a "
            f"{type(model).__name__} with width={getattr(model, 'width', None)}."
        )
    block_count = np.clip(held_out.n_frames // (MIN_BLOCK_WIDTHS * model.width), 1, MAX_BLOCKS)
    scores = []
    errors = []
    for frame_indices in np.array_split(np.arange(held_out.n_frames), block_count):
        block = held_out[frame_indices[0] : frame_indices[-1] + 1]
        try:
            scores.append(
                [dace.score_tracks(rule, block, width=model.width) for rule in (model, control)]
            )
        except ValueError as error:  # a block may have no track that is long enough
            errors.append(error)
    if not scores:
        raise errors[0]
    model_scores, control_scores = np.transpose(scores)
    differences = model_scores - control_scores
    half_width = np.inf
    if len(scores) >= MIN_BLOCKS:
        half_width = stats.t.ppf((1 + level) / 2, len(scores) - 1) * stats.sem(differences)
    return ForecastComparison(
        float(model_scores.mean()),
        float(control_scores.mean()),
        float(differences.mean() - half_width),
        float(differences.mean() + half_width),
    )


def draw_conclusion(
    social: dace.SocialTest,
    forecasts: ForecastComparison,
    rollouts: Comparison | FloatingPointError,
    *,
    level: float = 0.95,
) -> Conclusion:
    """Combine three tests of whether a learnt rule's social terms are real.

    Parameters
    ----------
    social : SocialTest
        From :func:`~swarmlib.dace.social_test`, on the training tracks.
    forecasts : ForecastComparison
        From :func:`compare_forecasts`, against a control without social terms.
    rollouts : Comparison or FloatingPointError
        From :func:`compare`, of two models: the learnt rule first, and then that control. If a run
        diverged, the error that it raised.
    level : float
        The confidence level for `social` and `rollouts`. At 0.95, `social` needs 19 shifts or more.

    Returns
    -------
    Conclusion
        Its `outcome` is "supported", "unconfirmed", "conflicting" or "no evidence".

    Examples
    --------
    >>> run = sw.models.ManyBody().simulate(15, 8, seed=0, drive=sw.dace.RandomForce(0.3))
    >>> training, held_out = run[:100], run[100:]
    >>> model = sw.dace.fit_tracks(sw.dace.Basis.social_force(), training)
    >>> control = sw.dace.fit_tracks(sw.dace.Basis((4,)), training)
    >>> social = sw.dace.social_test(model, training, shifts=19)
    >>> forecasts = sw.learn.compare_forecasts(model, control, held_out)
    >>> rules = {"social": model, "control": control}
    >>> rollouts = sw.learn.compare(held_out[:30], rules, runs=20, n_jobs=1)
    >>> sw.learn.draw_conclusion(social, forecasts, rollouts).outcome
    'supported'
    """
    alpha = compute_alpha(level, len(social.null), "shifts")
    rollout_result = _summarise_rollouts(rollouts, level)
    # With negative evidence, the tracks are likelier without the social terms.
    has_signal = social.p <= alpha and social.evidence > 0
    forecast_sign = int(forecasts.low > 0) - int(forecasts.high < 0)

    findings = {
        "Time shifts": f"{'A' if has_signal else 'No'} social signal (p = {social.p:.2g}). The "
        f"evidence is {social.evidence:.1f}, and at most {social.null.max():.1f} when shifted.",
        "Forecast": _describe_forecasts(forecasts, forecast_sign),
        "Rollouts": rollout_result.finding,
    }
    outcome, explanation = _combine_tests(has_signal, forecast_sign, rollout_result)
    return Conclusion(outcome, findings, f"{explanation} {rollout_result.fit_sentence}")


class _RolloutResult(NamedTuple):
    """Sentences on the rollouts, and the number of summaries that prefer each rule."""

    finding: str
    fit_sentence: str
    model_preference_count: int = 0
    control_preference_count: int = 0
    diverged: bool = False


def _summarise_rollouts(rollouts: Comparison | FloatingPointError, level: float) -> _RolloutResult:
    if isinstance(rollouts, FloatingPointError):
        fit_sentence = "A rollout diverged: check the arena, or lower the degrees of the basis."
        return _RolloutResult(str(rollouts), fit_sentence, diverged=True)
    if len(rollouts.models) != 2:
        raise ValueError(
            f"rollouts must compare the learnt rule and then its control, not {rollouts.models}."
        )
    model_name, control_name = rollouts.models
    preferred_models = rollouts.differences(level).preferred
    model_preference_count = int((preferred_models == model_name).sum())
    control_preference_count = int((preferred_models == control_name).sum())
    outcomes = rollouts.classify_models(level)
    phrases = outcomes.replace("undecided", "is undecided")
    finding = (
        f"Of {len(preferred_models)} summaries, {model_preference_count} prefer {model_name} and "
        f"{control_preference_count} prefer {control_name}. Test of fit: {model_name} "
        f"{phrases[model_name]}, and {control_name} {phrases[control_name]}."
    )
    worst_summary = rollouts.adequacy(level).worst[model_name]
    fit_sentence = {
        "fits": "As a simulator of the group, the rule passes the test of fit.",
        "undecided": "The held-out frames are too few to show that the rule simulates the group.",
        "does not fit": f"As a simulator the rule is rejected, most clearly by {worst_summary}.",
    }[outcomes[model_name]]
    return _RolloutResult(finding, fit_sentence, model_preference_count, control_preference_count)


def _combine_tests(
    has_signal: bool, forecast_sign: int, rollouts: _RolloutResult
) -> tuple[str, str]:
    """Return the outcome and its explanation. `forecast_sign` is 1 if the model is better."""
    rollouts_prefer_model = rollouts.model_preference_count > 0
    if not has_signal:
        if forecast_sign <= 0 and not rollouts_prefer_model:
            return "no evidence", "No test favours the social terms. Do not interpret their curves."
        favourable_tests = []
        if forecast_sign > 0:
            favourable_tests.append("the forecast")
        if rollouts_prefer_model:
            favourable_tests.append("rollouts")
        return "conflicting", (
            f"The social terms help in {' and in '.join(favourable_tests)}, but tracks that are "
            "shifted in time support them as well as the real ones do. So they may stand in for "
            "something that is not social, such as a shared route or a missing wall, or the "
            "training tracks are too short. An interaction is not shown."
        )
    if forecast_sign < 0:
        return "conflicting", (
            "The agents' motion is correlated in the training frames, but the social terms make "
            "the forecast of later frames worse. The fit is overfitted, or the behaviour changed, "
            "or a shared cue caused the correlation. Do not interpret the social curves."
        )
    if rollouts.diverged:
        return "conflicting", (
            "The agents' motion is correlated, but the rules could not be compared as simulators. "
            "The other tests see a few steps from observed states, and a rollout leaves them."
        )
    if rollouts.control_preference_count:
        return "conflicting", (
            "The agents' motion is correlated, but in rollouts the control is closer to the "
            "observed group by some summaries. The other tests see a few steps at a time, and a "
            "rollout accumulates the rule's errors. The social terms are at best incomplete."
        )
    rollout_sentence = f"Rollouts {'favour them' if rollouts_prefer_model else 'cannot tell'}."
    if forecast_sign == 0:
        return "unconfirmed", (
            "The agents' motion is correlated, but the held-out frames do not show that the social "
            f"terms improve the forecast. {rollout_sentence} A longer recording may decide."
        )
    return "supported", (
        "The agents' motion is correlated, and the social terms improve the forecast of held-out "
        f"frames. {rollout_sentence}"
    )


def _describe_forecasts(forecasts: ForecastComparison, sign: int) -> str:
    score_text = f"R² is {forecasts.r2:.3f}, against {forecasts.control_r2:.3f}"
    if np.isinf(forecasts.low):
        return f"Undecided. {score_text}, from too few frames for an interval."
    ranking = {1: "Better than the control", 0: "Undecided", -1: "Worse than the control"}[sign]
    interval_text = f"{forecasts.low:+.3f} to {forecasts.high:+.3f}"
    return f"{ranking}. {score_text}: a difference of {interval_text}."
