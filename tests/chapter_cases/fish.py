CHANGED_PARAMETERS = """
FISH_COUNT = 30
SYMPTOMS = ("erratic", "lethargy")
SICK_COUNT = 4
SEVERITY = 0.1
MEAL_START = 40
MEAL_DURATION = 25
NOISES = (0.3, 0.05)
RUN_COUNT = 1
SYMPTOM_RUN_COUNT = 2
OUTBREAK_RUN_COUNT = 1
MEAL_RUN_COUNT = 2
"""

WRONG_ANSWERS = {
    "swarm_polarization": [0.0, 0.93],  # the second is that of a school that aligns
    "swarm_spacing": [5.7, 14.0],  # that of a sick school, and the radius of repulsion
    "spacing_by_count": [
        {60: 6.59, 100: 6.59, 140: 6.59, 200: 6.59},
        {60: 7.8, 100: 6.59, 140: 5.9, 200: 5.2},  # scaled as the cube root of the count
    ],
    "leader_loss_rate": [0.01, 0.71, 1.0],
    "follower_loss_rate": [0.0, 0.038, 0.29],  # the second is the rate over all hundred fish
}
