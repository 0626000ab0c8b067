CHANGED_PARAMETERS = """
REPULSION = (0.9, 0.1)
AGENT_COUNT = 40
DURATION = 6
MAX_ALPHA = 0.25
LATTICE_SIDE = 5
TRIAL_COUNT = 10
START_PERTURBATION = 0.1
RUN_COUNT = 2
"""

WRONG_ANSWERS = {
    "shift_scales": [
        lambda scales, alpha: scales - alpha,
        lambda scales, alpha: scales + 2 * alpha,
        lambda scales, alpha: scales,
    ],
    "certain_fraction": [0.642, 0.279, 0.592],  # α = 10, α = 28, and the complement
    "bottleneck_growth": [1, 4, 16],  # guesses: constant, as √N, and as N
    "wasserstein_growth": [1.3, 4],
}
