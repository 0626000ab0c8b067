"""Measurements of each agent's own motion, pooled over the agents."""

from .bouts import find_bursts
from .distributions import (
    compute_speed_distribution,
    compute_turning_distribution,
    compute_wall_distance_distribution,
)
from .time_correlations import compute_msd, compute_velocity_autocorrelation

__all__ = [
    "compute_msd",
    "compute_speed_distribution",
    "compute_turning_distribution",
    "compute_velocity_autocorrelation",
    "compute_wall_distance_distribution",
    "find_bursts",
]
