"""From trajectories to decisions: features, scores, inference, model choice, and detection."""

from ._aphids.fit import AphidFit, fit_aphids
from ._comparison.compare import compare
from ._comparison.conclusion import (
    Conclusion,
    ForecastComparison,
    compare_forecasts,
    draw_conclusion,
)
from ._comparison.result import Comparison
from ._detection.alarm import Alarm
from ._detection.detector import Detector
from ._detection.school_features import Look, look
from ._features.crockers import CrockerFeatures
from ._features.diagrams import PersistenceImageFeatures, PersistenceLandscapeFeatures
from ._features.order_parameters import OrderFeatures
from ._fidelity.assess import assess_fidelity
from ._fidelity.result import Fidelity
from ._inference.estimate import Estimate
from ._inference.inference import Inference
from ._metrics import compress, medoid_labels, share_interval

__all__ = [
    "Alarm",
    "AphidFit",
    "Comparison",
    "Conclusion",
    "CrockerFeatures",
    "Detector",
    "Estimate",
    "Fidelity",
    "ForecastComparison",
    "Inference",
    "Look",
    "OrderFeatures",
    "PersistenceImageFeatures",
    "PersistenceLandscapeFeatures",
    "assess_fidelity",
    "compare",
    "compare_forecasts",
    "compress",
    "draw_conclusion",
    "fit_aphids",
    "look",
    "medoid_labels",
    "share_interval",
]
