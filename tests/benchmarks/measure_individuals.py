"""Mean squared displacement, against freud's MSD in "window" mode, by CPU time on one thread.

freud always computes every lag, and is given its own input format: unwrapped float32 positions in
3D. It uses pyFFTW if that is installed, and otherwise SciPy's FFT.
"""

from functools import partial
from importlib.util import find_spec

import numpy as np
from benchmarks.timing import measure_cpu_times, print_result

import swarmlib as sw

SHAPES = [(100, 10), (200, 50), (1000, 100), (20_000, 30), (100, 5000), (2000, 1000)]

#: Small cases are repeated until they have processed about this many positions.
POSITION_COUNT = 200_000


def compute_freud_msd(positions):
    import freud

    return freud.msd.MSD(mode="window").compute(positions).msd


def main():
    if not find_spec("freud"):
        print("  skipped: install freud-analysis")
        return
    rng = np.random.default_rng(0)
    for frame_count, agent_count in SHAPES:
        for dims in (2, 3):
            positions = rng.normal(size=(frame_count, agent_count, 3)).cumsum(axis=0)
            positions[..., dims:] = 0
            traj = sw.Trajectory(positions[..., :dims])
            max_lags = (50, frame_count - 1)
            functions = [partial(sw.measure.compute_msd, traj, max_lag) for max_lag in max_lags]
            functions.append(partial(compute_freud_msd, positions.astype(np.float32)))
            rounds = max(POSITION_COUNT // (frame_count * agent_count), 3)
            (*our_seconds, freud_seconds), _ = measure_cpu_times(*functions, rounds=rounds)
            for max_lag, seconds in zip(max_lags, our_seconds, strict=True):
                label = f"{frame_count:,} frames × {agent_count:,} in {dims}D, max_lag={max_lag}"
                print_result(label, seconds, "freud", freud_seconds)
