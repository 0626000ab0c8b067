"""Checks for the chapter "Crocker plots"."""

import numpy as np

from ... import models, topology
from .._registry import is_near, register_answer, require_type


@register_answer(
    "crockers-three",
    "three_loop_model",
    "A `sw.models.Vicsek` model. The check runs it with 1,000 agents for 200 steps.",
    "To wrap round the third axis, a flock needs every heading.",
)
def check_three_loop_model(answer: models.Vicsek) -> bool:
    require_type(answer, models.Vicsek)
    run = answer.simulate(1000, duration=200, record_every=10, seed=0)
    loop_counts = topology.crocker(topology.position_heading(run[-5:]), [0.3]).betti[1]
    return bool(np.median(loop_counts) == 3)


@register_answer(
    "crockers-delay",
    "position_loop_count",
    "The median number of loops at ε = 0.45 in the positions of 200 agents, from t = 50 to 60.",
    "Loops are degree 1. Leave out the frames in which the ring is still forming.",
)
def check_position_loop_count(answer: float) -> bool:
    return is_near(answer, 1)


@register_answer(
    "crockers-delay",
    "delayed_loop_count",
    "The same in their delayed clouds, with a lag of 0.25 (five frames).",
    "The argument `lag` counts frames.",
)
def check_delayed_loop_count(answer: float) -> bool:
    return is_near(answer, 2)


@register_answer(
    "crockers-missing",
    "scale_ratio",
    "That scale with a random third of the fish missing from each frame, divided by that scale "
    "with none missing.",
    "Compare b0 with the number of fish that remain, and use closely spaced scales.",
)
def check_scale_ratio(answer: float) -> bool:
    # 12 random subsets gave 1.198 ± 0.004. Scales that are 10 pixels apart can shift it by 0.05.
    return is_near(answer, 1.2, atol=0.06)
