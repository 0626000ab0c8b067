"""The file format of an `Inference`. It holds the training data, and the regression is refitted."""

import os
from typing import Any, NamedTuple

import numpy as np

from ..._utils.io import Archive
from ...trajectory import Trajectory
from .prior_simulations import SimulationSetup
from .priors import Prior, describe_prior
from .summary_signature import CodeSignature, FeatureSignature, SummarySignature

ARCHIVE = Archive("Inference", version=1)

#: The keys of `InferenceState.masked_data`.
MASKED_KEYS = ("present_mask", "masked_parameters", "masked_features")

#: The arguments of `Trajectory.from_sightings` that are saved as arrays.
TRAJECTORY_KEYS = (
    "frame_indices",
    "agent_indices",
    "positions",
    "velocities",
    "interpolated",
    "box",
)


class InferenceState(NamedTuple):
    """The contents of a file, apart from the prior."""

    parameters: np.ndarray
    features: np.ndarray
    signature: SummarySignature | None
    setup: SimulationSetup | None
    masked_data: tuple[np.ndarray, ...] | None  #: the latest sweep with absent agents


def write_inference(path: str | os.PathLike[str], prior: Prior, state: InferenceState) -> None:
    header: dict[str, Any] = {"prior": describe_prior(prior)}
    arrays = {"parameters": state.parameters, "features": state.features}
    arrays |= dict(zip(MASKED_KEYS, state.masked_data or ()))
    setup = state.setup
    if setup is not None:
        header["simulations"] = _describe_setup(setup)
        _add_trajectory("probe", setup.probe, header, arrays)
    if isinstance(state.signature, CodeSignature):
        header["summary_fingerprint"] = state.signature.fingerprint
    elif state.signature is not None:
        header["summary_is_deterministic"] = state.signature.is_deterministic
        arrays["example_features"] = state.signature.features
        if setup is None or state.signature.example is not setup.probe:
            _add_trajectory("example", state.signature.example, header, arrays)
    ARCHIVE.write(path, header, arrays)


def read_inference(path: str | os.PathLike[str]) -> tuple[list[dict[str, Any]], InferenceState]:
    """Return the records of `describe_prior`, and the other contents."""
    return ARCHIVE.open(
        path, lambda header, arrays: (header["prior"], _build_state(header, arrays))
    )


def _build_state(header: dict, arrays: dict) -> InferenceState:
    setup = None
    if record := header.get("simulations"):
        setup = SimulationSetup(
            model=None,
            simulate_options=record["options"],
            sweep_options={"repeats": len(arrays["parameters"]), "seed": record["seed"]},
            probe=_build_trajectory("probe", header, arrays),
            probe_parameters=record["probe_parameters"],
            missing_options=tuple(record["missing_options"]),
        )
    signature: SummarySignature | None = None
    if "summary_fingerprint" in header:
        signature = CodeSignature(header["summary_fingerprint"])
    elif "example_features" in arrays:
        if setup is None or "example" in header:
            example = _build_trajectory("example", header, arrays)
        else:
            example = setup.probe
        is_deterministic = header["summary_is_deterministic"]
        signature = FeatureSignature(example, arrays["example_features"], is_deterministic)
    masked_data = tuple(arrays[key] for key in MASKED_KEYS) if "present_mask" in arrays else None
    return InferenceState(arrays["parameters"], arrays["features"], signature, setup, masked_data)


def _describe_setup(setup: SimulationSetup) -> dict[str, Any]:
    options = {}
    missing_options = list(setup.missing_options)
    for name, value in setup.simulate_options.items():
        if value is None or isinstance(value, int | float | str | np.integer | np.floating):
            options[name] = value.item() if isinstance(value, np.generic) else value
        else:
            missing_options.append(name)
    return {
        "seed": int(setup.sweep_options["seed"]),
        "options": options,
        "missing_options": missing_options,
        "probe_parameters": setup.probe_parameters,
    }


def _add_trajectory(name: str, traj: Trajectory, header: dict, arrays: dict) -> None:
    """Store `traj` in ``header[name]``, and in arrays whose keys start with `name`."""
    storage = "sparse" if traj.is_sparse else "dense"
    header[name] = traj._get_header() | {"n_frames": traj.n_frames, "storage": storage}
    table = traj.sightings
    columns = (
        table.frame_indices,
        table.agent_indices,
        table.positions,
        table.given_velocities,
        table.interpolated,
        traj.box,
    )
    for key, array in zip(TRAJECTORY_KEYS, columns, strict=True):
        if array is not None:
            arrays[f"{name}_{key}"] = array


def _build_trajectory(name: str, header: dict, arrays: dict) -> Trajectory:
    columns: dict[str, Any] = {key: arrays.get(f"{name}_{key}") for key in TRAJECTORY_KEYS}
    return Trajectory.from_sightings(**columns, **header[name])
