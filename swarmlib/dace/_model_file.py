"""The header of a saved model. Its keys are spelled out, so that renaming a field breaks no file.

Version 2 added `support`, the units, `arena`, and the `kind` of the drive. Version 3 added
`report`, `zones`, `neighbour_counts`, the empirical drive, `landmarks`, `landmark_distance`, 3D
arenas and obstacles.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._spatial.arena import decode_arena, encode_arena
from .._utils.io import Archive
from ..models._empirical_force import EmpiricalForce
from ..models._random_forces import RandomForce, RandomPropulsion
from ._basis.basis import BaseBasis, Basis, Composite
from ._basis.history import History
from ._basis.indices import Centre, Factor, Function
from ._learning_report import LearningReport
from ._support import Support
from ._zone_term import Zones

ARCHIVE = Archive("dace.Model", version=3)

#: Each maps a key in the file to the name of an attribute.
BASIS_KEYS = {
    "maxdeg": "maxdeg",
    "cutoff": "cutoff",
    "frame": "frame",
    "rscale": "rscale",
    "vscale": "vscale",
    "ascale": "ascale",
    "maxl": "maxl",
    "maxm": "maxm",
    "maxa": "maxa",
    "maxb": "maxb",
    "inputmap": "inputmap",
    "inner_envelope": "inner_envelope",
    "normaliser": "normaliser",
    "pure": "pure",
    "charge": "charge",
}
HISTORY_KEYS = {
    "selfterm": "selfterm",
    "own": "own",
    "neighbours": "neighbours",
    "use": "use",
    "selfterm_degree": "selfterm_degree",
    "selfterm_maxm": "selfterm_maxm",
    "interaction_degree": "interaction_degree",
}
SUPPORT_KEYS = {
    "median_speed": "median_speed",
    "speed": "speed",
    "distance": "distance",
    "wall_distance": "wall_distance",
    "landmark_distance": "landmark_distance",
}
MODEL_KEYS = {
    "lam": "lam",
    "lam_self": "lam_self",
    "dt": "dt",
    "tracking_noise": "tracking_noise",
    "width": "width",
    "length_unit": "length_unit",
    "time_unit": "time_unit",
    "y_axis": "y_axis",
    "neighbour_counts": "neighbour_counts",
}
REPORT_KEYS = {
    "step": "step",
    "stride": "stride",
    "sample_count": "sample_count",
    "spacing": "spacing",
    "cutoff": "cutoff",
    "degree": "degree",
    "normaliser": "normaliser",
    "long_range": "long_range",
    "wall_degree": "wall_degree",
    "lags": "lags",
    "speed_class_count": "speed_class_count",
    "is_gaussian": "is_gaussian",
    "validation_r2": "validation_r2",
    "fitted_r2": "fitted_r2",
    "calibrated_r2": "calibrated_r2",
    "gain_count": "gain_count",
    "initial_distance": "initial_distance",
    "final_distance": "final_distance",
}
ZONES_KEYS = {
    "radii": "radii",
    "weights": "weights",
    "pooling": "pooling",
    "switch": "switch",
    "sideways": "sideways",
    "constant_speed": "constant_speed",
    "strength": "strength",
}
EMPIRICAL_FORCE_KEYS = {
    "speeds": "speeds",
    "quantiles": "quantiles",
    "step": "step",
    "max_speed": "max_speed",
    "shared_fraction": "shared_fraction",
    "correlation_length": "correlation_length",
    "size_variation": "size_variation",
    "thrust_variation": "thrust_variation",
    "activity_time": "activity_time",
}
DRIVE_KINDS: dict[str, tuple[type, dict[str, str]]] = {
    "force": (RandomForce, {"size": "size", "persistence": "persistence", "step": "step"}),
    "propulsion": (RandomPropulsion, {"size": "size", "time": "time", "bursts": "bursts"}),
    "empirical": (EmpiricalForce, EMPIRICAL_FORCE_KEYS),
}
#: The values of the keys that earlier versions lack.
HEADER_DEFAULTS: dict[str, Any] = {
    "support": None,
    "arena": None,
    "length_unit": "",
    "time_unit": "",
    "y_axis": "",
    "report": None,
    "zones": None,
    "neighbour_counts": [],
}


def encode_model(model: Any) -> dict[str, Any]:
    """Return the fields of a `Model`, except for `coefficients`, as JSON values."""
    header = _encode_fields(model, MODEL_KEYS)
    header["bases"] = encode_bases(model.basis)
    header["drive"] = model.drive and _encode_drive(model.drive)
    header["support"] = encode_support_fields(model.support)
    header["arena"] = model.arena and encode_arena(model.arena)
    header["report"] = model.report and _encode_fields(model.report, REPORT_KEYS)
    header["zones"] = model.zones and _encode_fields(model.zones, ZONES_KEYS)
    if model.tracking_noise is not None and math.isnan(model.tracking_noise):
        header["tracking_noise"] = None  # JSON has no NaN
    return header


def decode_model(header: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `Model`, except for `coefficients`."""
    header = HEADER_DEFAULTS | header
    arguments = _decode_fields(header, MODEL_KEYS)
    arguments["basis"] = decode_bases(header["bases"])
    arguments["arena"] = header["arena"] and decode_arena(header["arena"])
    if drive := header["drive"]:
        drive_type, keys = DRIVE_KINDS[drive.get("kind", "force")]
        arguments["drive"] = drive_type(**_decode_fields(drive, keys))
    arguments["support"] = decode_support_fields(header["support"])
    if report := header["report"]:
        arguments["report"] = LearningReport(**_decode_fields(report, REPORT_KEYS))
    if zones := header["zones"]:
        arguments["zones"] = Zones(**_decode_fields(zones, ZONES_KEYS))
    if header["width"] and header["tracking_noise"] is None:
        arguments["tracking_noise"] = math.nan
    return arguments


def encode_bases(basis: BaseBasis) -> list[dict[str, Any]]:
    """Return the options of each member of `basis`, as JSON values."""
    return [_encode_basis(member) for member in basis.members]


def decode_bases(fields_by_member: list[dict[str, Any]]) -> BaseBasis:
    """Invert `encode_bases`."""
    members = tuple(map(_decode_basis, fields_by_member))
    return members[0] if len(members) == 1 else Composite(members)


def encode_support_fields(support: Support | None) -> dict[str, Any] | None:
    return _encode_fields(support, SUPPORT_KEYS) if support else None


def decode_support_fields(fields: dict[str, Any] | None) -> Support | None:
    if not fields:
        return None
    return Support(**_decode_fields({"landmark_distance": None} | fields, SUPPORT_KEYS))


def _encode_basis(basis: Basis) -> dict[str, Any]:
    fields = _encode_fields(basis, BASIS_KEYS)
    fields["history"] = basis.history and _encode_fields(basis.history, HISTORY_KEYS)
    fields["arena"] = basis.arena and encode_arena(basis.arena)
    fields["landmarks"] = basis.landmarks
    fields["filter"] = basis.filter and [
        function for function in basis.functions if isinstance(function, Function)
    ]
    return fields


def _decode_basis(fields: dict[str, Any]) -> Basis:
    arguments = _decode_fields(fields, BASIS_KEYS)
    if history := fields["history"]:
        arguments["history"] = History(**_decode_fields(history, HISTORY_KEYS))
    if arena := fields["arena"]:
        arguments["arena"] = decode_arena(arena)
    arguments["landmarks"] = fields.get("landmarks")
    if fields["filter"] is not None:
        functions = frozenset(
            Function(Centre(*centre), tuple(Factor(*factor) for factor in factors))
            for centre, factors in fields["filter"]
        )
        arguments["filter"] = _SavedFilter(functions)
    return Basis(**arguments)


def _encode_drive(drive: Any) -> dict[str, Any]:
    for kind, (drive_type, keys) in DRIVE_KINDS.items():
        if type(drive) is drive_type:
            return {"kind": kind} | _encode_fields(drive, keys)
    raise TypeError(
        "To be saved, drive must be a RandomForce, an EmpiricalForce or a RandomPropulsion, not "
        f"{type(drive).__name__}."
    )


def _encode_fields(instance: Any, keys: dict[str, str]) -> dict[str, Any]:
    fields = {key: getattr(instance, attribute) for key, attribute in keys.items()}
    return {
        key: value.tolist() if isinstance(value, np.ndarray) else value
        for key, value in fields.items()
    }


def _decode_fields(fields: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    """Return the values by attribute name. JSON stores tuples as lists, so convert them back."""
    return {
        attribute: tuple(fields[key]) if isinstance(fields[key], list) else fields[key]
        for key, attribute in keys.items()
    }


@dataclass(frozen=True)
class _SavedFilter:
    """Accepts the functions that the original filter accepted."""

    functions: frozenset[Function]

    def __call__(self, centre: Centre, factors: tuple[Factor, ...]) -> bool:
        return (centre, factors) in self.functions
