"""Evaluate a basis or a model: allocate the buffers, and divide the samples among threads."""

import math
import threading
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ..._spatial.environments import EnvironmentArrays, Environments
from ..._utils.threads import create_job_state, resolve_worker_count, run_in_threads
from ..._utils.validation import FloatArray
from .compiler import Compiler
from .enumeration import BASIS_CACHE_SIZE
from .inputs import AXIAL, RELATIVE_VELOCITY, KernelSettings
from .kernel import evaluate_samples
from .options import BasisOptions
from .program import LANE_COUNT, NODE_DTYPE, Program
from .wall import build_landmark_table, build_wall_table

ComplexArray = NDArray[np.complex128]
COMPLEX_BYTES = 16
CACHE_LINE_BYTES = 64

#: The cost estimate counts this many steps for each pooled node, as for that many neighbours.
STEPS_PER_POOLED_NODE = 20

#: Below this step count one thread runs, which trades parallelism against the cost of threads.
MIN_PARALLEL_STEPS = 1e7

#: Below this step count, a single job is too short to need a progress bar or interruption.
MAX_SYNCHRONOUS_STEPS = 1e8

#: From this many outputs, the scattered writes of sorted samples cost more than sorting saves.
SORTING_OUTPUT_LIMIT = 50

#: Samples are sorted within blocks of this size, which trades uniform batches against locality.
SORTING_BLOCK_SIZE = 1024

_FIRST_SAMPLE = np.zeros(1, np.int64)


def _allocate_nodes(node_count: int) -> np.ndarray:
    """Return storage that is aligned to a cache line, so that no vector load spans two."""
    byte_count = node_count * NODE_DTYPE.itemsize
    buffer = np.empty(byte_count + CACHE_LINE_BYTES, np.uint8)
    padding = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[padding : padding + byte_count].view(NODE_DTYPE)


class _Workspace(threading.local):
    """A thread's storage for single samples, whose kernel is as short as a few allocations."""

    def __init__(self) -> None:
        self.nodes = _allocate_nodes(0)
        self.job_state = create_job_state()


_workspace = _Workspace()


class Evaluator:
    """Runs one compiled program of a basis on environments."""

    def __init__(self, options: BasisOptions, program: Program) -> None:
        self.program = program
        self.settings = _build_settings(options, program)
        self.arena = options.arena
        self.landmarks = np.array(options.landmarks) if options.landmarks else None
        self.output_count = len(program.outputs)
        self._program_fields = tuple(program)
        self._settings_fields = tuple(self.settings)

    def build_table(self, table: EnvironmentArrays) -> EnvironmentArrays:
        """Return the samples of `table`, with the neighbours that this basis reads."""
        if self.arena:
            return build_wall_table(self.arena, table)
        if self.landmarks is not None:
            return build_landmark_table(self.landmarks, self.settings.cutoff, table)
        return table

    def fill_outputs(self, envs: Environments, out: ComplexArray, n_jobs: int | None) -> FloatArray:
        """Fill `out` (outputs, samples), and return each sample's frame (samples, 3, 3)."""
        table = self.build_table(envs.table)
        sample_count = len(table.focal_rows)
        frames = np.empty((sample_count, 3, 3))
        dt = envs.dt or 1.0
        if sample_count != 1 or not out.flags.c_contiguous:
            self._run_jobs(table, dt, out, frames, n_jobs)
            return frames
        # For one sample, planning the jobs would take longer than the kernel.
        nodes = _workspace.nodes
        if len(nodes) < self.program.node_count:
            nodes = _allocate_nodes(self.program.node_count)
            _workspace.nodes = nodes
        evaluate_samples(
            self._program_fields,
            self._settings_fields,
            tuple(table),
            dt,
            out.ravel(),
            (1, 1),
            frames,
            nodes,
            _FIRST_SAMPLE,
            _workspace.job_state,
        )
        return frames

    def _run_jobs(
        self,
        table: EnvironmentArrays,
        dt: float,
        out: ComplexArray,
        frames: FloatArray,
        n_jobs: int | None,
    ) -> None:
        program = self.program
        sample_count = len(frames)
        fields = self._program_fields, self._settings_fields, tuple(table)
        run_kernel = partial(evaluate_samples, *fields, dt, *_flatten_output(out), frames)
        pooled_step_count = STEPS_PER_POOLED_NODE * len(program.pooled_nodes)
        step_count = sample_count * (len(program.agent_steps) + pooled_step_count)
        worker_count = resolve_worker_count(n_jobs) if step_count > MIN_PARALLEL_STEPS else 1
        samples = _order_samples(table.neighbour_counts, self.output_count)
        jobs = [
            partial(run_kernel, _allocate_nodes(program.node_count), samples[start:stop])
            for start, stop in pairwise(_compute_job_boundaries(sample_count, worker_count))
        ]
        is_short = worker_count == 1 and step_count < MAX_SYNCHRONOUS_STEPS
        run_in_threads(jobs, total=sample_count, unit="sample", synchronous=is_short)


@lru_cache(BASIS_CACHE_SIZE)
def build_design_evaluator(options: BasisOptions) -> Evaluator:
    """Return the evaluator whose outputs are the functions of a basis."""
    return Evaluator(options, Compiler(options).compile_design())


def _build_settings(options: BasisOptions, program: Program) -> KernelSettings:
    steps = program.neighbour_steps
    operands = {*steps["left"].tolist(), *steps["right"].tolist()}
    history = options.history
    return KernelSettings(
        cutoff=float(options.cutoff),
        rscale=float(options.rscale),
        radial_span=-math.expm1(-options.cutoff / options.rscale),
        vscale=float(options.vscale),
        ascale=float(options.ascale),
        uses_tanh=options.inputmap == "tanh",
        inner_envelope=options.inner_envelope,
        normaliser=options.normaliser or (1.0, 0.0),
        is_pure=options.pure,
        uses_heading_frame=options.frame == "heading",
        lag_count=history.lags if history else 0,
        uses_own_past=bool(history and history.own),
        uses_neighbour_past=bool(history and history.neighbours),
        uses_accelerations=options.uses_accelerations,
        channels=np.array(history.channels if history else [], np.int64).reshape(-1, 2),
        order_count=len(options.maxdeg),
        uses_relative_velocity=bool(operands & {RELATIVE_VELOCITY, RELATIVE_VELOCITY + AXIAL}),
    )


def _flatten_output(out: ComplexArray) -> tuple[ComplexArray, tuple[int, int]]:
    """Return a flat view and its strides in items, so that one kernel handles any memory order."""
    output_stride, sample_stride = out.strides
    output_stride //= COMPLEX_BYTES
    sample_stride //= COMPLEX_BYTES
    if out.flags.forc:  # contiguous, which includes empty
        flat_out = out.ravel("K")
    else:
        output_count, sample_count = out.shape
        last_index = (output_count - 1) * output_stride + (sample_count - 1) * sample_stride
        flat_out = as_strided(out, [last_index + 1], [out.itemsize])
    return flat_out, (output_stride, sample_stride)


def _order_samples(neighbour_counts: np.ndarray, output_count: int) -> NDArray[np.int64]:
    """Group similar neighbour counts, since the largest in a batch determines its duration."""
    samples = np.arange(len(neighbour_counts))
    if len(samples) > LANE_COUNT and output_count < SORTING_OUTPUT_LIMIT:
        return np.lexsort((neighbour_counts, samples // SORTING_BLOCK_SIZE))
    return samples


def _compute_job_boundaries(sample_count: int, worker_count: int) -> list[int]:
    """Divide the samples evenly, at multiples of LANE_COUNT."""
    starts = [
        math.ceil(sample_count * worker / (worker_count * LANE_COUNT)) * LANE_COUNT
        for worker in range(worker_count)
    ]
    return [*starts, sample_count]
