"""Timing and reporting, shared by the benchmarks."""

import math
import time
from functools import partial

SECONDS_PER_UNIT = {"s": 1, "ms": 1e-3, "µs": 1e-6}


def measure_min_times(*functions, rounds=3, clock=time.perf_counter):
    """Return the minimum time of each function, in seconds.

    The calls are interleaved, so that background load affects all functions equally.
    """
    min_seconds = [math.inf] * len(functions)
    for _ in range(rounds):
        for index, function in enumerate(functions):
            start_time = clock()
            function()
            min_seconds[index] = min(min_seconds[index], clock() - start_time)
    return min_seconds


def measure_cpu_times(*functions, rounds=3):
    """Return the minimum CPU time and the last output of each function."""
    outputs = [None] * len(functions)

    def store_output(index):
        outputs[index] = functions[index]()

    calls = [partial(store_output, index) for index in range(len(functions))]
    return measure_min_times(*calls, rounds=rounds, clock=time.process_time), outputs


def format_duration(seconds):
    """Format `seconds` in the largest unit that gives a value of at least 1."""
    for unit, unit_seconds in SECONDS_PER_UNIT.items():
        if seconds >= unit_seconds:
            return f"{seconds / unit_seconds:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def print_result(label, seconds, baseline_name="", baseline_seconds=None):
    """Print one result, with its speed-up over a baseline if there is one."""
    comparison = ""
    if baseline_name:
        speedup = baseline_seconds / seconds
        comparison = f"{speedup:7.1f}× {baseline_name} ({format_duration(baseline_seconds)})"
    print(f"  {label:<58}{format_duration(seconds):>9} {comparison}", flush=True)
