"""Whether a time step can be sampled from a recording by keeping every n-th frame."""

import math

#: Relative. It allows for a frame interval that was saved with few digits, such as 0.03333.
STRIDE_TOLERANCE = 1e-3


def is_whole_stride(dt: float, step: float) -> bool:
    """Return whether `step` is a positive whole number of frame intervals `dt`."""
    stride = step / dt
    return round(stride) >= 1 and math.isclose(stride, round(stride), rel_tol=STRIDE_TOLERANCE)
