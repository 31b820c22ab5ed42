"""The Python API: events in, scores out. docs/python.md describes it."""

from ..agents.questions.answers import Leaders, Prediction, Reader, TimelineTweet
from ..models.search.query import QueryError
from ..outputs.history.reader import History
from ..streams.errors import UserError
from .client import Client
from .scorer import Scorer
from .scores import Scores

__all__ = [
    "Client",
    "History",
    "Leaders",
    "Prediction",
    "QueryError",
    "Reader",
    "Scorer",
    "Scores",
    "TimelineTweet",
    "UserError",
]
