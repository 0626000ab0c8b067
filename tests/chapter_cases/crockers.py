import swarmlib as sw

CHANGED_PARAMETERS = """
AGENT_COUNT = 60
NOISE = 3
REGIMES = {"short": (0.5, 4, 50), "long": (3, 10, 350)}
RUN_COUNT = 1
LOOP_SCALE = 0.123
MILL_AGENT_COUNT = 50
MILL_RUN_COUNT = 1
NULL_SAMPLE_COUNT = 2
"""

WRONG_ANSWERS = {
    "three_loop_model": [sw.models.Vicsek(noise=0.1, box=5)],
    "position_loop_count": [0, 2],
    "delayed_loop_count": [1, 3],
    "scale_ratio": [1, 1.5, 1 / 1.2],  # no change, the ratio of densities, and the reciprocal
}
