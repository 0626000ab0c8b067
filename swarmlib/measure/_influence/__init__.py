"""Who turns first: directional correlation delays, and the leader network."""

from .delays import compute_directional_correlation, compute_directional_delay
from .network import compute_leader_network

__all__ = [
    "compute_directional_correlation",
    "compute_directional_delay",
    "compute_leader_network",
]
