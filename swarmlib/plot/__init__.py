"""Figures and players. Each figure returns its matplotlib axes, and sets no global style.

For the look of the book, call ``plt.style.use("swarmlib.plot.book")``.
"""

from .._display.live import LiveWidget
from .._display.player import Player
from ._animation import save_animation
from ._cloud_explorers import explore_persistence, explore_stability
from ._cycles import cycle_tracks
from ._measures import measure
from ._model_explorer import explore_model
from ._players import filtration, player, stack_player
from ._results import distances, fidelity, responses, shares
from ._rule_curves import rule_curves
from ._rule_terms import body_orders, rule_maps
from ._topology import barcode, crocker, diagram, vineyard
from ._trajectory import order_series, quality, snapshot

__all__ = [
    "LiveWidget",
    "Player",
    "barcode",
    "body_orders",
    "crocker",
    "cycle_tracks",
    "diagram",
    "distances",
    "explore_model",
    "explore_persistence",
    "explore_stability",
    "fidelity",
    "filtration",
    "measure",
    "order_series",
    "player",
    "quality",
    "responses",
    "rule_curves",
    "rule_maps",
    "save_animation",
    "shares",
    "snapshot",
    "stack_player",
    "vineyard",
]
