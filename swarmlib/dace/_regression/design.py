"""Stream the design matrix in chunks, and reduce the chunks to summaries."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..._spatial.environments import Environments
from ..._utils.memory import require_memory
from ..._utils.threads import show_progress
from ..._utils.validation import FloatArray
from .._basis.basis import BaseBasis
from .._basis.evaluator import COMPLEX_BYTES, ComplexArray
from .summaries import Summary
from .validation import require_finite

#: The target size of a chunk. A QR update has more overhead than a matrix product, which a larger
#: chunk amortises. For the others, mapping more memory would cost more than it saves.
CHUNK_BYTES = 30e6
QR_CHUNK_BYTES = 128e6

#: The limits on a chunk's sample count. They trade memory against the overhead of each update.
MIN_CHUNK_SAMPLES = 384
MAX_CHUNK_SAMPLES = 16_384

#: The estimated peak memory of a fit, in summaries: copies, singular vectors and LAPACK workspace.
PEAK_SUMMARY_COPIES = 7.0

#: For each part, the transposed design with the target as its last row: (columns + 1, samples).
Chunk = list[ComplexArray]


def iterate_design_chunks(
    basis: BaseBasis, envs: Environments, accs: FloatArray, chunk_bytes: float = CHUNK_BYTES
) -> Iterator[Chunk]:
    """Yield the design in chunks of samples. The next chunk may overwrite the previous one."""
    envs = envs.with_cutoff(basis.cutoff)
    chunk_size = _choose_chunk_size(len(basis), len(envs), chunk_bytes)
    row_count = len(basis) + len(basis.parts)
    buffer = np.empty(row_count * chunk_size, complex)
    part_buffer = np.empty_like(buffer)  # for 3D, whose parts interleave in a sum of bases
    with show_progress(len(envs), "sample") as progress_bar:
        for start in range(0, len(envs), chunk_size):
            chunk_envs = envs[start : start + chunk_size]
            chunk_accs = accs[start : start + chunk_size]
            rows = buffer[: row_count * len(chunk_envs)].reshape(row_count, len(chunk_envs))
            frames = basis.fill_design(chunk_envs, rows[: len(basis)])
            require_finite(rows[: len(basis)])
            if basis.dims == 2:
                rows[-1] = chunk_accs @ [1, 1j]
                yield [rows]
            else:
                rows[-2], rows[-1] = _project_targets(chunk_accs, frames)
                plane_columns, axis_columns = basis.parts
                part_rows = part_buffer[: rows.size].reshape(rows.shape)
                row_indices = np.r_[plane_columns, -2, axis_columns, -1]
                rows.take(row_indices, axis=0, out=part_rows, mode="wrap")  # "raise" would copy
                yield np.split(part_rows, [len(plane_columns) + 1])
            progress_bar.update(len(chunk_envs))


def summarise_chunks(
    summary_type: type[Summary], chunks: Iterable[Chunk], basis: BaseBasis, is_real: bool
) -> tuple[Summary, ...]:
    """Return a summary for each part of `basis`. `is_real` restricts it to real coefficients."""
    entry_count = sum(len(part) ** 2 for part in basis.parts)
    summary_bytes = entry_count * np.dtype(float if is_real else complex).itemsize
    require_memory(
        PEAK_SUMMARY_COPIES * summary_bytes, f"Fitting {len(basis):,} columns", "Lower maxdeg."
    )
    accumulators: list[Any] = [None] * len(basis.parts)
    for chunk in chunks:
        for part_index, part_chunk in enumerate(chunk):
            # A complex number is stored as two real ones, which are two rows of a real problem.
            rows = (part_chunk.view(float) if is_real else part_chunk).T
            accumulators[part_index] = summary_type.accumulate_rows(accumulators[part_index], rows)
    return tuple(map(summary_type.from_accumulator, accumulators))


def _choose_chunk_size(column_count: int, sample_count: int, chunk_bytes: float) -> int:
    """Return a sample count that gives chunks of nearly equal size."""
    target_size = chunk_bytes / COMPLEX_BYTES / column_count
    max_size = int(np.clip(target_size, MIN_CHUNK_SAMPLES, MAX_CHUNK_SAMPLES))
    chunk_count = math.ceil(sample_count / max_size)
    return math.ceil(sample_count / chunk_count)


def _project_targets(accs: FloatArray, frames: FloatArray) -> tuple[ComplexArray, FloatArray]:
    """Return the components of 3D `accs` in the plane and along the axis of their frames."""
    no_heading_mask = ~frames[:, 2].any(axis=1)
    frames[no_heading_mask] = np.eye(3)
    x, y, z = np.einsum("ska,sa->ks", frames, accs)
    return x + 1j * y, z
