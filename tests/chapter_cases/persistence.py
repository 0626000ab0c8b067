import numpy as np

CHANGED_PARAMETERS = """
RINGS = ((12, 1, 0.3, 0), (9, 0.5, 0, 2.2), (10, 0.8, 0.02, -2.5))
NOISES = (0.6, 0, 0.3)
POINT_COUNT = 20
CLOUD_COUNT = 10
LINE_LENGTH = 7
"""

WRONG_ANSWERS = {
    "loop_birth": [2 * np.pi / 30, np.sin(np.pi / 30)],  # the arc, and the radius of the discs
    "loop_death": [2, 1, np.sqrt(2)],
    "birth_with_outlier": [1, 0],
    "death_with_outlier": [np.sqrt(3), 0.5],
    "void_lifetime_3d": [1.63, 0.1],  # the death, and a bar of sampling noise
    "void_lifetime_2d": [0.64, 0.25],
}
