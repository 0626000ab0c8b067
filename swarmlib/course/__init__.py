"""What the chapters use to check their claims, and a reader's answers to their exercises."""

from ._claims import check_claim
from ._exercises import check_exercise

__all__ = ["check_claim", "check_exercise"]
