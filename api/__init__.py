"""The Python API: events in, scores out. docs/python.md describes it."""

from ..streams.errors import UserError
from .scorer import Scorer
from .scores import Scores

__all__ = ["Scorer", "Scores", "UserError"]
