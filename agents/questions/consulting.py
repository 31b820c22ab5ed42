"""How a question reaches the stages: as calls of functions, each run by the agent that holds what it reads."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from ..settings import Settings
from ..stages import Agent

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Held(NamedTuple):
    """What an agent holds. It stands still during a call."""

    stages: dict[str, Any]
    settings: Settings


class Consult(Protocol):
    def __call__(self, function: Callable[..., T], /, *arguments: Any) -> list[T]:
        """What the function returns for each copy of its agent, given that copy's `Held` and the arguments."""
        ...


CALLS: dict[str, tuple[Agent, Callable[..., Any]]] = {}  # by the function's name


def run_by(agent: Agent) -> Callable[[F], F]:
    """Declares a function that can be consulted. On Kafka, its arguments and result are sent as annotated."""

    def declare(function: F) -> F:
        CALLS[function.__name__] = agent, function
        return function

    return declare
