"""An hour of 100 animals at 30 frames/s: from CSV to order parameters and a crocker."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.timing import measure_min_times, print_result
from scipy.signal import lfilter

import swarmlib as sw
from swarmlib._utils.threads import resolve_worker_count
from swarmlib.tracks._storage import get_cell_velocities

FRAME_COUNT = 108_000
LOAD_FRAME_COUNTS = (1_000, 15_000, FRAME_COUNT)
AGENT_COUNT = 100
FPS = 30
FRAGMENT_FRAME_COUNT = 10
METHOD_FRAME_COUNTS = (1_000, 10_000)
ARENA_WIDTH = 2000  # pixels


def simulate_random_walks(frame_count):
    """Smooth random walks in a square, in pixels, with 2 % of the detections missing."""
    rng = np.random.default_rng(0)
    steps = lfilter([1], [1, -0.95], rng.normal(size=(frame_count, AGENT_COUNT, 2)), axis=0)
    unbounded_positions = rng.uniform(0, ARENA_WIDTH, (AGENT_COUNT, 2)) + steps.cumsum(axis=0)
    positions = abs(unbounded_positions % (2 * ARENA_WIDTH) - ARENA_WIDTH)  # reflect at the walls
    positions[rng.random((frame_count, AGENT_COUNT)) < 0.02] = np.nan
    return sw.Trajectory(positions.round(3), dt=1 / FPS)


def fragment_tracks(table):
    """Give each animal a new id every `FRAGMENT_FRAME_COUNT` frames, so that storage is sparse."""
    return table.assign(agent=table.frame // FRAGMENT_FRAME_COUNT * AGENT_COUNT + table.agent)


def generate_tables(traj):
    """Yield a label, a file name and a table for each layout."""
    long_table = sw.tracks.to_frame(traj).round({"time": 3})
    yield "long, with frames", "frames.csv", long_table[["frame", "agent", "x", "y"]]
    yield "long, with frames, gzip", "frames.csv.gz", long_table[["frame", "agent", "x", "y"]]
    sorted_table = long_table.sort_values("agent", kind="stable")
    yield "long, with times, by animal", "times.csv", sorted_table[["agent", "time", "x", "y"]]
    names = [f"{axis}{index + 1}" for index in range(AGENT_COUNT) for axis in "xy"]
    wide_table = pd.DataFrame(traj.positions.reshape(traj.n_frames, -1), columns=names)
    wide_table.insert(0, "seconds", traj.times.round(3))
    yield "wide", "wide.csv", wide_table
    fragment_table = fragment_tracks(long_table)[["frame", "agent", "x", "y"]]
    yield "long, short tracks", "fragments.csv", fragment_table


def compute_summaries(traj):
    sw.order.summary(traj)
    sw.topology.crocker(traj, np.linspace(0, ARENA_WIDTH / 4, 50), n_jobs=2)


def clean_tracks(traj):
    return sw.tracks.smooth(sw.tracks.fill_gaps(traj))


def measure_loading(traj):
    """Both contenders parse on as many threads as NUMBA_NUM_THREADS allows."""
    with (
        tempfile.TemporaryDirectory() as directory,
        pd.option_context("mode.max_threads", resolve_worker_count(None)),
    ):
        for layout, file_name, table in generate_tables(traj):
            path = Path(directory) / file_name
            compression = {"method": "gzip", "compresslevel": 1} if path.suffix == ".gz" else None
            table.to_csv(path, index=False, compression=compression)
            positions = sw.load(path).sightings.positions
            np.testing.assert_allclose(positions, traj.positions[traj.present])
            load_time, read_csv_time = measure_min_times(
                partial(sw.load, path), partial(pd.read_csv, path)
            )
            label = f"load {path.stat().st_size / 1e6:.0f} MB, {layout}"
            print_result(label, load_time, "read_csv", read_csv_time)
            path.unlink()


def build_calls(traj):
    """Return the public calls that `scaling.py` omits. A copy has no cached velocities or table."""
    rows = traj.sightings
    columns = rows.frame_indices, rows.agent_indices, rows.positions
    dataset = traj.to_xarray()
    return {
        "velocities": lambda: get_cell_velocities(traj.replace(dt=1)),
        "from_sightings": partial(sw.Trajectory.from_sightings, *columns),
        "slice ten frames": lambda: traj.replace(dt=1)[10:20],
        "select_agents": partial(traj.select_agents, traj.ids[::2]),
        "split_blocks": lambda: sw.tracks.split_blocks(traj.replace(dt=1), 100),
        "to_xarray": traj.to_xarray,
        "load a dataset": partial(sw.load, dataset),
        "load the table of to_frame": partial(sw.load, sw.tracks.to_frame(traj)),
    }


def measure_calls(traj):
    fragments = sw.load(fragment_tracks(sw.tracks.to_frame(traj)))
    for storage, stored_traj in [("dense", traj), ("sparse", fragments)]:
        for name, call in build_calls(stored_traj).items():
            print_result(f"{name}, {traj.n_frames:,} frames, {storage}", *measure_min_times(call))


def main():
    for frame_count in METHOD_FRAME_COUNTS:
        measure_calls(simulate_random_walks(frame_count))
    for frame_count in LOAD_FRAME_COUNTS:
        measure_loading(simulate_random_walks(frame_count))

    traj = simulate_random_walks(FRAME_COUNT)
    compute_summaries(traj.replace(positions=traj.positions[:10]))  # compile the kernels
    for label, function in [
        ("order parameters and a crocker of every frame, two threads", compute_summaries),
        ("quality report", sw.tracks.quality),
        ("fill gaps and smooth", clean_tracks),
    ]:
        print_result(label, *measure_min_times(partial(function, traj), rounds=1))
