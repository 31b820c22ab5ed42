"""Changes of meaning between formats. Each migration takes a checkpoint from its number to the next."""

from collections.abc import Callable

from ....streams.errors import UserError
from ..pages import FORMAT, Manifest
from ..stored import StoredStage
from . import from_1

MIGRATIONS: dict[int, Callable[[dict[str, StoredStage]], None]] = {1: from_1.migrate}


def check_format(version: int) -> None:
    if version != FORMAT and version not in MIGRATIONS:
        raise UserError(f"the state has format {version}, and this wowcast reads up to {FORMAT}: upgrade wowcast")


def described(stage: str, manifest: Manifest) -> Manifest:
    """Format 1 did not describe itself."""
    return from_1.described(stage, manifest) if manifest.format == 1 else manifest


def migrate(stages: dict[str, StoredStage], version: int) -> None:
    """`stages` may be only some, as on Kafka each agent has a checkpoint of its own."""
    for number in range(version, FORMAT):
        MIGRATIONS[number](stages)
