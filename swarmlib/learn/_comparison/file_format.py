"""The file format of a `Comparison`."""

import os
from typing import Any

from ..._utils.io import Archive
from .._fidelity.result import decode_fidelity, encode_fidelity
from .distributions import DistributionSample

ARCHIVE = Archive("Comparison", version=2)


def write_comparison(path: str | os.PathLike[str], comparison: Any) -> None:
    """Write a `Comparison`, whose module imports this one."""
    # The names of models are users' text, so they are in the header and not in the arrays' keys.
    arrays: dict[str, Any] = {"separations": list(comparison.separations.values())}
    records: list[dict[str, Any]] = []
    for model, samples in comparison.distributions.items():
        for quantity, sample in samples.items():
            arrays[f"cdfs_{len(records)}"] = sample.cdfs
            correlation = float(sample.start_correlation)
            records.append({"model": model, "quantity": quantity, "start_correlation": correlation})
    fidelity_headers = {}
    for index, (model, fidelity) in enumerate(comparison.fidelity.items()):
        fidelity_headers[model], fidelity_arrays = encode_fidelity(fidelity, f"fidelity_{index}_")
        arrays |= fidelity_arrays
    header = {
        "models": comparison.models,
        "summaries": list(comparison.separations),
        "distributions": records,
        "threshold": comparison.threshold,
        "noise": comparison.noise,
        "deterministic_models": comparison.deterministic_models,
        "length_unit": comparison.length_unit,
        "time_unit": comparison.time_unit,
        "fidelity": fidelity_headers,
    }
    ARCHIVE.write(path, header, arrays)


def read_comparison(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the arguments of `Comparison`."""
    return ARCHIVE.open(path, _build_arguments)


def _build_arguments(header: dict, arrays: dict) -> dict[str, Any]:
    distributions: dict[str, dict[str, DistributionSample]] = {}
    for index, record in enumerate(header["distributions"]):
        sample = DistributionSample(arrays[f"cdfs_{index}"], record["start_correlation"])
        distributions.setdefault(record["model"], {})[record["quantity"]] = sample
    return {
        "models": header["models"],
        "separations": dict(zip(header["summaries"], arrays["separations"], strict=True)),
        "distributions": distributions,
        "threshold": header["threshold"],
        "noise": header["noise"],
        "deterministic_models": tuple(header["deterministic_models"]),
        "length_unit": header["length_unit"],
        "time_unit": header["time_unit"],
        "fidelity": {  # absent from version 1
            model: decode_fidelity(fidelity_header, arrays, f"fidelity_{index}_")
            for index, (model, fidelity_header) in enumerate(header.get("fidelity", {}).items())
        },
    }
