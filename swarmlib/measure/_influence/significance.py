"""Test whether a pair's correlation exceeds chance, and whether it has a direction.

A recording has too few independent time shifts to count a p-value that is small enough for many
pairs. So the variance over all shifts is computed exactly, and the tail is taken as Gaussian.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from ..._spatial.sightings import IndexArray
from ..._utils.jit import inlined, kernel
from ..._utils.validation import FloatArray
from .pairs import CORRELATION_TOLERANCE, HeadingTracks, find_common_spans

#: Pairs are tested in batches of about this many frames in all, which bounds an interrupt's delay.
FRAMES_PER_BATCH = 2**22


class _SpanTracks(NamedTuple):
    """Several tracks, over a span of frames that they all cover."""

    fluctuations: FloatArray  # (tracks, frames, dims): headings minus their mean, and 0 in gaps
    valid_flags: NDArray[np.uint8]  # (tracks, frames)
    valid_counts: IndexArray  # (tracks,)
    spectra: np.ndarray  # (tracks, frequencies, dims), of the fluctuations
    sines: FloatArray  # (frames,): sin(2π k / frames)


def compute_p_values(
    tracks: HeadingTracks, pairs: IndexArray, lags: IndexArray, lag_count: int
) -> FloatArray:
    """Return p-values (2, pairs) at each pair's lag: for the time shifts, and for the direction.

    They have Bonferroni's correction for the choice of that lag among `lag_count`.
    """
    z_scores = np.empty((2, len(pairs)))
    spans = find_common_spans(tracks, pairs)
    span_keys = np.ravel_multi_index(tuple(spans.T), spans.max(axis=0) + 1)
    _, pair_counts = np.unique(span_keys, return_counts=True)
    # Pairs with the same span share their tracks' Fourier transforms.
    for pair_indices in np.split(np.argsort(span_keys, stable=True), pair_counts.cumsum()[:-1]):
        frames = np.arange(*spans[pair_indices[0]])
        z_scores[:, pair_indices] = _score_span(
            tracks, frames, pairs[pair_indices], lags[pair_indices]
        )
    return np.minimum(lag_count * special.ndtr(-z_scores), 1)


def _score_span(
    tracks: HeadingTracks, frames: IndexArray, pairs: IndexArray, lags: IndexArray
) -> FloatArray:
    """Return the z-scores (2, pairs) of pairs whose tracks all cover `frames`."""
    track_indices, local_pairs = np.unique(pairs, return_inverse=True)
    rows = tracks.row_offsets[track_indices, None] + frames
    valid_flags = tracks.valid_flags[rows]
    headings = tracks.headings[rows]
    valid_counts = np.count_nonzero(valid_flags, axis=1)
    mean_headings = headings.sum(axis=1) / valid_counts[:, None]
    fluctuations = headings - mean_headings[:, None] * valid_flags[..., None]
    spectra = fft.rfft(fluctuations, axis=1)
    sines = np.sin(2 * np.pi * np.arange(len(frames)) / len(frames))
    span = _SpanTracks(fluctuations, valid_flags, valid_counts, spectra, sines)

    z_scores = np.empty((len(pairs), 2))
    batch_size = 1 + FRAMES_PER_BATCH // len(frames)
    for start in range(0, len(pairs), batch_size):
        batch = slice(start, start + batch_size)
        _fill_z_scores(span, local_pairs[batch], lags[batch] % len(frames), z_scores[batch])
    return z_scores.T


@inlined
def _sum_shifted_products(
    span: _SpanTracks, i: int, j: int, shift: int
) -> tuple[float, float, float]:
    """Return the sum of u_i(t) · u_j(t + shift), that of its squares, and the number of terms."""
    _, frame_count, dims = span.fluctuations.shape
    product_sum = 0.0
    square_sum = 0.0
    sample_count = 0.0
    shifted_frame = shift
    for frame in range(frame_count):
        product = 0.0
        for axis in range(dims):
            product += span.fluctuations[i, frame, axis] * span.fluctuations[j, shifted_frame, axis]
        product_sum += product
        square_sum += product**2
        sample_count += span.valid_flags[i, frame] & span.valid_flags[j, shifted_frame]
        shifted_frame = shifted_frame + 1 if shifted_frame + 1 < frame_count else 0
    return product_sum, square_sum, sample_count


@inlined
def _sum_cross_spectrum(span: _SpanTracks, i: int, j: int, shift: int) -> tuple[float, float]:
    """Return the variance of the summed products over all shifts, and the z-score of direction.

    That is the z-score of C(shift) - C(-shift), which is a sum of one term for each frequency. If
    neither agent leads, each term is as likely to be negative as positive.
    """
    _, frequency_count, dims = span.spectra.shape
    frame_count = len(span.sines)
    power_sum = 0.0
    term_sum = 0.0
    square_sum = 0.0
    phase_index = 0  # frequency × shift, modulo frame_count
    for frequency in range(frequency_count):
        cross_spectrum = 0j
        for axis in range(dims):
            first_value = span.spectra[i, frequency, axis]
            cross_spectrum += first_value.conjugate() * span.spectra[j, frequency, axis]
        # All but the zero and Nyquist frequencies occur twice in a full spectrum.
        multiplicity = 2 if 0 < 2 * frequency < frame_count else 1
        power_sum += multiplicity * (cross_spectrum.real**2 + cross_spectrum.imag**2)
        term = -cross_spectrum.imag * span.sines[phase_index] / frame_count
        term_sum += term
        square_sum += term**2
        phase_index += shift if phase_index + shift < frame_count else shift - frame_count
    variance = power_sum / frame_count**2  # Parseval's theorem
    return variance, term_sum / (math.sqrt(square_sum) + CORRELATION_TOLERANCE)


@kernel
def _fill_z_scores(
    span: _SpanTracks, pairs: IndexArray, shifts: IndexArray, z_scores: FloatArray
) -> None:
    """Fill `z_scores` (pairs, 2): against all circular shifts, and for the direction."""
    for index in range(len(pairs)):
        i = pairs[index, 0]
        j = pairs[index, 1]
        product_sum, square_sum, sample_count = _sum_shifted_products(span, i, j, shifts[index])
        variance, direction_score = _sum_cross_spectrum(span, i, j, shifts[index])
        # If both tracks have their gaps at the same times, a shift has fewer samples than the data.
        mean_sample_count = span.valid_counts[i] * span.valid_counts[j] / len(span.sines)
        variance *= sample_count / mean_sample_count
        # One coincidence of two spikes is far from Gaussian. This limits its z-score to about 1.
        variance = max(variance, square_sum)
        z_scores[index, 0] = product_sum / (math.sqrt(variance) + CORRELATION_TOLERANCE)
        z_scores[index, 1] = direction_score
