"""summary.json."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from ..agents.provenance import Provenance, Totals
from ..agents.views import Snapshot

View = TypeVar("View", bound=msgspec.Struct)


def rounded(view: View) -> View:
    """To six significant digits. Times, and the other numbers too large for that, are left as they are."""
    fields = msgspec.structs.asdict(view).items()
    floats = {name: float(f"{value:.6g}") for name, value in fields if isinstance(value, float) and abs(value) < 1e6}
    floats.pop("time", None)
    return msgspec.structs.replace(view, **floats)


def summary(snapshot: Snapshot, totals: Totals, runs: Sequence[Provenance]) -> bytes:
    """Nothing here depends on the wall clock or on where batches were cut, as the summed loss does."""
    facts: dict[str, Any] = msgspec.structs.asdict(totals.counts)
    del facts["loss"]
    facts |= {
        "rejected": totals.rejected,
        "missed": totals.missed,
        "gaps": totals.gaps,
        "time": snapshot.time,
        "viral": snapshot.viral,
        "accuracy": rounded(snapshot.accuracy),
    }
    if runs:
        facts |= msgspec.structs.asdict(runs[-1]) | {"earlier_runs": runs[:-1]}
    return msgspec.json.format(msgspec.json.encode(facts)) + b"\n"
