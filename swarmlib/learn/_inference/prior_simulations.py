"""The sweep over draws from a prior that trains an `Inference`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._sweep.runner import sweep
from ...trajectory import Trajectory
from .priors import Prior, as_distributions
from .summary_signature import Summarise, is_close

#: A model is recognised by this many frames. In later ones, chaos amplifies rounding errors.
PROBE_FRAME_COUNT = 3


@dataclass(frozen=True)
class SimulationSetup:
    """The sweep that `Inference.simulate` ran. From a file, it lacks the user's objects."""

    model: Callable[..., Any] | None
    simulate_options: dict[str, Any]
    sweep_options: dict[str, Any]
    #: One more simulation. It has the frames, agents and units of the others, and identifies them.
    probe: Trajectory
    probe_parameters: list[float]
    missing_options: tuple[str, ...] = ()  #: names of `simulate_options` that were not saved

    def find_present_mask(self, observed: Trajectory) -> NDArray[np.bool_] | None:
        """Return the mask (frames, agents) that gives a run the gaps of `observed`, or None."""
        agent_count = self.probe.n_agents
        table = observed.sightings
        columns = table.agent_indices
        column_count = observed.n_agents
        if column_count > agent_count:
            present_agents, columns = np.unique(columns, return_inverse=True)
            column_count = len(present_agents)
        if observed.n_frames != self.probe.n_frames or column_count < agent_count:
            return None
        if column_count > agent_count:  # agents with several identities
            present_mask = np.arange(agent_count) < np.diff(table.frame_offsets)[:, None]
        else:
            present_mask = np.zeros((observed.n_frames, agent_count), bool)
            present_mask[table.frame_indices, columns] = True
        return None if present_mask.all() else present_mask

    def run_masked_sweep(
        self, prior: Prior, summarise: Summarise, present_mask: NDArray[np.bool_]
    ) -> dict[str, Any]:
        """Run the same simulations, with agents absent outside `present_mask`."""
        if self.model is None:
            arguments = ", ".join(f"{name}=" for name in ("model", *self.missing_options))
            raise TypeError(
                "observed has absent agents, so the simulations must run again with the same gaps, "
                f"but a saved Inference has no model. Pass {arguments} to Inference.load."
            )
        return run_prior_sweep(
            self.model, prior, summarise, self.simulate_options, self.sweep_options, present_mask
        )

    def attach_model(
        self,
        model: Callable[..., Any],
        prior: Prior,
        simulate_options: dict[str, Any],
        sweep_options: dict[str, Any],
    ) -> SimulationSetup:
        """Return this setup with `model` and further options, if they reproduce `probe`."""
        if missing_names := [name for name in self.missing_options if name not in simulate_options]:
            raise TypeError(
                f"The options {missing_names} of Inference.simulate are objects, which were not "
                "saved. Pass them to Inference.load with model."
            )
        options = self.simulate_options | simulate_options
        run = _simulate_probe(model, prior, self.probe_parameters, options)
        frames = slice(PROBE_FRAME_COUNT)
        if run.n_frames != self.probe.n_frames or not is_close(
            run.positions[frames], self.probe.positions[frames]
        ):
            raise ValueError(
                "model does not match the saved one: with the same parameters and seed, it gives "
                "another trajectory. Pass the model and options of Inference.simulate."
            )
        return replace(
            self,
            model=model,
            simulate_options=options,
            sweep_options=self.sweep_options | sweep_options,
            missing_options=(),
        )


def build_setup(
    model: Callable[..., Any],
    prior: Prior,
    results: dict[str, Any],
    simulate_options: dict[str, Any],
    sweep_options: dict[str, Any],
) -> SimulationSetup:
    """Return the setup of the `results` of `run_prior_sweep`, with a probe at their first draw."""
    parameters = results["parameters"][0].tolist()
    probe = _simulate_probe(model, prior, parameters, simulate_options)
    return SimulationSetup(model, simulate_options, sweep_options, probe, parameters)


def run_prior_sweep(
    model: Callable[..., Any],
    prior: Prior,
    summarise: Summarise,
    simulate_options: Mapping[str, Any],
    sweep_options: Mapping[str, Any],
    present_mask: NDArray[np.bool_] | None = None,
) -> dict[str, Any]:
    """Return the arrays "parameters" and "features" of a sweep of `simulate_prior_draw`."""
    job = partial(
        simulate_prior_draw,
        model=model,
        prior=prior,
        summarise=summarise,
        simulate_options=simulate_options,
        present_mask=present_mask,
    )
    return sweep(job, [{}], **sweep_options)


def simulate_prior_draw(
    seed: np.random.Generator,
    model: Callable[..., Any],
    prior: Prior,
    summarise: Summarise,
    simulate_options: Mapping[str, Any],
    present_mask: NDArray[np.bool_] | None = None,
) -> dict[str, Any]:
    """Simulate one draw from `prior` and summarise it, as a job of :func:`~swarmlib.sweep`."""
    parameters = {
        name: float(distribution.ppf(seed.random()))
        for name, distribution in as_distributions(prior).items()
    }
    traj = model(**parameters).simulate(seed=seed, **simulate_options)
    if present_mask is not None:
        traj = traj.replace(positions=np.where(present_mask[..., None], traj.positions, np.nan))
    return {"parameters": list(parameters.values()), "features": summarise(traj)}


def _simulate_probe(
    model: Callable[..., Any], prior: Prior, parameters: list[float], options: Mapping[str, Any]
) -> Trajectory:
    return model(**dict(zip(prior, parameters))).simulate(seed=np.random.default_rng(0), **options)
