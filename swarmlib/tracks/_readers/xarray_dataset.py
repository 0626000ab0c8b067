"""xarray objects: `movement`'s poses and bounding boxes, and what `Trajectory.to_xarray` gives."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..._utils.arrays import freeze_array
from ..._utils.memory import require_memory
from ..._utils.validation import FloatArray, as_float_array
from ...trajectory import Trajectory
from ...trajectory._dataset import (
    INTEGER_PATTERN,
    MOVEMENT_TIME_UNITS,
    PROCESSING_ATTRIBUTES,
    SourceDataset,
)
from .conventions import convert_dataframe
from .grid import build_trajectory
from .keypoints import average_keypoints, select_keypoints
from .options import ReaderOptions, format_list
from .table import IMAGE_UNITS
from .time_axis import TimeAxis, build_axis_from_times

#: Other names of the dimensions. The plurals are those of earlier versions of movement.
_ALIASES = {"individuals": "individual", "keypoints": "keypoint", "frame": "time"}
_KNOWN_DIMENSIONS = ("time", "space", "keypoint", "individual", "sighting")
_TIME_UNITS = {name: unit for unit, name in MOVEMENT_TIME_UNITS.items()}
#: Values of "source_software" whose 2D coordinates are those of a video image.
_IMAGE_TRACKERS = ("DeepLabCut", "LightningPose", "SLEAP", "VIA-tracks")
#: A time is that of a frame if it differs by less than this fraction of the step.
_FRAME_TOLERANCE = 1e-3
#: The peak memory of a conversion, as a multiple of the size of the dataset.
_WORKING_COPY_COUNT = 4
_MEMORY_REMEDY = "Open it with xarray, select a part with .sel(), and pass that to load."


def read_dataset(dataset: xr.Dataset | xr.DataArray, options: ReaderOptions) -> Trajectory:
    """Convert `dataset`, which may be lazily loaded. The result does not need its file."""
    require_memory(_WORKING_COPY_COUNT * dataset.nbytes, "Reading the dataset", _MEMORY_REMEDY)
    if isinstance(dataset, xr.DataArray):
        if "space" not in dataset.dims or not {"time", "frame"} & {*dataset.dims, *dataset.coords}:
            return build_trajectory(as_float_array("positions", dataset.to_numpy()).copy())
        dataset = dataset.to_dataset(name="position")
    if "space" not in dataset.dims:
        return _read_as_table(dataset, options)
    source = _select_view(dataset, options).compute()
    dataset = _standardise_names(source)
    if "keypoint" in dataset.dims:
        indices = select_keypoints(_read_labels(dataset["keypoint"]), options)
        source = source.isel(keypoint=indices, keypoints=indices, missing_dims="ignore")
        dataset = dataset.isel(keypoint=indices)
    is_grid = "sighting" not in dataset.dims
    times = dataset["time"] if is_grid else _get_distinct_labels(dataset, "time", "all_times")
    time_axis = _read_time_axis(times, dataset.attrs, options)
    if fps := options.consume_value("fps"):
        dataset, time_axis = _apply_frame_rate(dataset, time_axis, fps)
    traj = (_read_grid if is_grid else _read_sightings)(dataset, time_axis, options)
    if fps or "min_likelihood" in options:  # the source no longer describes the trajectory
        return traj
    return traj._set_source(_copy_source(source, traj, time_axis))


def _apply_frame_rate(
    dataset: xr.Dataset, time_axis: TimeAxis, fps: float
) -> tuple[xr.Dataset, TimeAxis]:
    """Convert the stored velocities and `time_axis` to seconds, at the rate `fps`."""
    dt = time_axis.stride / fps
    factor = dt / time_axis.dt
    if "velocity" in dataset:
        velocity = dataset["velocity"]
        dataset = dataset.assign(velocity=velocity.copy(data=velocity.to_numpy() / factor))
    start_time = time_axis.start_time * factor
    return dataset, time_axis._replace(start_time=start_time, dt=dt, time_unit="s")


def _copy_source(
    dataset: xr.Dataset, traj: Trajectory, time_axis: TimeAxis
) -> SourceDataset | None:
    """Return `dataset` for `Trajectory.to_xarray`, or None unless it has movement's format."""
    dimension = "individuals" if "individuals" in dataset.dims else "individual"
    has_variables = "position" in dataset and "confidence" in dataset
    if not has_variables or not {"time", dimension} <= set(dataset["position"].dims):
        return None
    times = traj.times[time_axis.frame_indices]
    return SourceDataset(dataset.copy(deep=True), dimension, times, traj.ids, traj.dt)


def _read_as_table(dataset: xr.Dataset, options: ReaderOptions) -> Trajectory:
    """Treat each variable, such as x or y, as a column."""
    if not dataset.dims:
        raise ValueError("the dataset has no dimensions, and so no positions.")
    byte_count = 8.0 * math.prod(dataset.sizes.values()) * len({*dataset.variables, *dataset.dims})
    require_memory(_WORKING_COPY_COUNT * byte_count, "Tabulating the dataset", _MEMORY_REMEDY)
    return convert_dataframe(dataset.to_dataframe().reset_index(), options)


def _select_view(dataset: xr.Dataset, options: ReaderOptions) -> xr.Dataset:
    """Select one camera of movement's multi-view dataset."""
    if "view" not in dataset.dims:
        return dataset
    names = _read_labels(dataset["view"])
    return dataset.isel(view=names.index(options.select_candidate("video", names)))


def _standardise_names(dataset: xr.Dataset) -> xr.Dataset:
    """Return the variables to read, with movement's current names and the axes in order."""
    names = {*dataset.dims, *dataset.coords}
    dataset = dataset.rename(
        {alias: name for alias, name in _ALIASES.items() if alias in names and name not in names}
    )
    if "position" not in dataset:
        vector_names = [name for name, array in dataset.items() if "space" in array.dims]
        if len(vector_names) != 1:
            raise ValueError(
                f"the dataset has no variable 'position' among {format_list(dataset)}. Pass the "
                "variable that contains the positions, as in load(dataset[name])."
            )
        dataset = dataset.rename({vector_names[0]: "position"})
    position = dataset["position"]
    if position.sizes.get("space") not in (2, 3) or "time" not in {
        *position.dims,
        *position.coords,
    }:
        raise ValueError(
            "'position' must have the dimensions 'time' and 'space', with 2 or 3 axes, but it has "
            f"{dict(position.sizes)}."
        )
    unknown_names = [name for name in position.dims if name not in _KNOWN_DIMENSIONS]
    if len(unknown_names) == 1 and "individual" not in {*dataset.dims, *dataset.coords}:
        dataset = dataset.rename({unknown_names[0]: "individual"})
    elif unknown_names:
        raise ValueError(
            f"'position' has the unknown dimensions {format_list(unknown_names)}. Select one "
            "index of each with .isel(), or rename them to 'individual' or 'keypoint'."
        )
    variable_names = ["position", "confidence", "interpolated", "all_times", "all_individuals"]
    # Another program's "velocity" may belong to other positions or units.
    if "velocity" in dataset and "is_estimated" in dataset["velocity"].attrs:
        variable_names.append("velocity")
    dataset = dataset[[name for name in variable_names if name in dataset]]
    if set(_read_labels(dataset["space"])) <= {"x", "y", "z"}:
        dataset = dataset.sortby("space")
    # .sel() with one label leaves a scalar coordinate.
    dimensions = {"keypoint"} if "keypoint" in dataset.coords else set()
    if "sighting" not in dataset.dims:
        dimensions |= {"time", "individual"}
    return dataset.expand_dims(sorted(dimensions.difference(dataset.sizes)))


def _read_grid(dataset: xr.Dataset, time_axis: TimeAxis, options: ReaderOptions) -> Trajectory:
    arrays = _read_arrays(dataset, ("time", "individual"), options)
    attributes = _read_attributes(dataset) | time_axis.trajectory_attributes
    ids = _read_ids(dataset["individual"])
    frame_indices = time_axis.frame_indices
    if np.array_equal(frame_indices, np.arange(len(frame_indices))):
        return build_trajectory(**arrays, ids=ids, **attributes)
    # Some frames are missing, and a grid that includes them may be much larger than the dataset.
    time_indices, agent_indices = np.nonzero(np.isfinite(arrays["positions"]).all(axis=-1))
    return Trajectory.from_sightings(
        frame_indices[time_indices],
        agent_indices,
        **{name: array[time_indices, agent_indices] for name, array in arrays.items()},
        n_frames=int(frame_indices.max()) + 1,
        ids=ids,
        **attributes,
    )


def _read_sightings(dataset: xr.Dataset, time_axis: TimeAxis, options: ReaderOptions) -> Trajectory:
    times = _get_distinct_labels(dataset, "time", "all_times")
    individuals = _get_distinct_labels(dataset, "individual", "all_individuals")
    return Trajectory.from_sightings(
        time_axis.frame_indices[_find_label_indices(dataset["time"], times)],
        _find_label_indices(dataset["individual"], individuals),
        **_read_arrays(dataset, ("sighting",), options),
        n_frames=int(time_axis.frame_indices.max(initial=-1)) + 1,
        ids=_read_ids(individuals),
        **_read_attributes(dataset) | time_axis.trajectory_attributes,
    )


def _get_distinct_labels(dataset: xr.Dataset, name: str, list_name: str) -> xr.DataArray:
    """Return the coordinate `list_name`, or else the distinct values of the coordinate `name`."""
    if name not in dataset or dataset[name].dims != ("sighting",):
        raise ValueError(f"the dataset needs a coordinate {name!r} along the dimension 'sighting'.")
    if list_name in dataset:
        return dataset[list_name]
    return xr.DataArray(np.unique(dataset[name]), name=name, attrs=dataset[name].attrs)


def _find_label_indices(labels: xr.DataArray, distinct_labels: xr.DataArray) -> np.ndarray:
    indices = pd.Index(distinct_labels.to_numpy()).get_indexer(labels.to_numpy())
    if (indices < 0).any():
        raise ValueError(
            f"{labels.name!r} has values that are not in {distinct_labels.name!r}. Remove that "
            f"coordinate with .drop_vars({distinct_labels.name!r})."
        )
    return indices


def _read_arrays(
    dataset: xr.Dataset, dimensions: tuple[str, ...], options: ReaderOptions
) -> dict[str, Any]:
    """Return the array arguments of a trajectory, with `dimensions` first and keypoints reduced."""
    sizes = {name: dataset.sizes.get(name, 1) for name in (*dimensions, "keypoint")}

    def read_values(name: str, **trailing_sizes: int) -> FloatArray:
        variable = dataset[name].variable.set_dims(sizes | trailing_sizes)
        return variable.to_numpy().astype(float, order="C")

    dims = dataset.sizes["space"]
    scores = read_values("confidence") if "confidence" in dataset else None
    arrays = {"positions": average_keypoints(read_values("position", space=dims), scores, options)}
    if "velocity" in dataset:
        velocities = average_keypoints(read_values("velocity", space=dims), None, options)
        arrays["velocities"] = freeze_array(velocities)
    if "interpolated" in dataset:
        return arrays | {"interpolated": (read_values("interpolated") == 1).any(axis=-1)}
    return arrays


def _read_attributes(dataset: xr.Dataset) -> dict[str, Any]:
    """Return the arguments of a trajectory that describe its lengths and its processing."""
    attributes: dict[str, Any] = {}
    software = str(dataset.attrs.get("source_software"))
    if software == "swarmlib":
        attributes = {
            name: dataset.attrs[name] for name in PROCESSING_ATTRIBUTES if name in dataset.attrs
        }
    position_attributes = dataset["position"].attrs
    # movement's scale() logs itself, and replaces or removes "space_unit" but not "units".
    is_scaled = '"operation": "scale"' in str(position_attributes.get("log"))
    if not is_scaled:
        if software.startswith(_IMAGE_TRACKERS) and dataset.sizes["space"] == 2:
            attributes |= IMAGE_UNITS
        if "units" in position_attributes:
            attributes["length_unit"] = position_attributes["units"]
    if "space_unit" in position_attributes:
        attributes["length_unit"] = position_attributes["space_unit"]
    if "y_axis" in dataset["space"].attrs:
        attributes["y_axis"] = dataset["space"].attrs["y_axis"]
    if "box" in dataset.coords:
        attributes["box"] = dataset["box"].to_numpy()
    if "velocity" in dataset:
        attributes["velocities_are_estimated"] = bool(dataset["velocity"].attrs["is_estimated"])
    return attributes


def _read_labels(coordinate: xr.DataArray) -> list[str]:
    return [
        label.decode(errors="replace") if isinstance(label, bytes) else str(label)
        for label in coordinate.to_numpy().tolist()
    ]


def _read_ids(coordinate: xr.DataArray) -> list[int | str]:
    if coordinate.dtype.kind in "iu":
        return coordinate.to_numpy().tolist()
    text_ids = set(str(coordinate.attrs.get("text_ids", "")).split())
    return [
        int(label) if INTEGER_PATTERN.fullmatch(label) and label not in text_ids else label
        for label in _read_labels(coordinate)
    ]


def _read_time_axis(
    coordinate: xr.DataArray, attributes: dict[str, Any], options: ReaderOptions
) -> TimeAxis:
    """Return the frame of each time. The coordinate decides, since .sel() keeps the stored rate."""
    times = pd.Series(coordinate.to_numpy(), name="time")
    if times.isna().any() or not times.is_unique:
        raise ValueError(
            "the coordinate 'time' has missing or repeated values. Give each frame its own time "
            "with .assign_coords(time=...)."
        )
    unit: Any = coordinate.attrs.get("units", attributes.get("time_unit"))
    unit = _TIME_UNITS.get(unit, unit)
    if unit is None and times.dtype.kind in "iu":
        unit = "frame"
    step: Any = coordinate.attrs.get("dt")
    if step is None and unit == "frame":
        step = 1
    elif step is None and unit in ("s", None) and attributes.get("fps"):
        step = 1 / float(attributes["fps"])
        unit = "s"
    if times.empty:
        return TimeAxis(np.zeros(0, int), 0.0, float(step or 1), unit or "")
    has_step = step and times.dtype.kind in "iuf"
    if has_step and (time_axis := _match_step(times.to_numpy(float), float(step), unit or "")):
        return time_axis
    remedy = (
        "the coordinate 'time' is not evenly spaced, or its unit is unclear. Replace it by frame "
        "numbers with .assign_coords(time=...), and pass the frame rate as fps=."
    )
    try:
        time_axis = build_axis_from_times(
            times, np.zeros(len(times), int), options.get("fps"), unit
        )
    except ValueError:
        raise ValueError(remedy) from None
    if not pd.Index(time_axis.frame_indices).is_unique:
        raise ValueError(remedy)
    return time_axis


def _match_step(times: FloatArray, step: float, unit: str) -> TimeAxis | None:
    """Return the axis of `times` if they are distinct multiples of `step` after the first."""
    start_time = float(times.min())
    step_counts = (times - start_time) / step
    offsets = np.rint(step_counts).astype(np.int64)
    if abs(step_counts - offsets).max() > _FRAME_TOLERANCE or not pd.Index(offsets).is_unique:
        return None
    stride = int(np.gcd.reduce(offsets)) or 1
    return TimeAxis(offsets // stride, start_time, step * stride, unit, stride=stride)
