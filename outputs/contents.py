"""What is written to a results folder as the results come, by `replay`, `watch` and `feed` alike."""

from collections.abc import Callable

import pyarrow as pa

from ..agents.messages import Results
from ..agents.results.tables import DELIVERIES, FORECASTS, GROUPS, OTHER_STORIES, OUTCOMES, STORIES, TWEETS, Table
from .history.in_results import HistoryInResults
from .history.schema import FOLDER
from .stories import SUMMARIES, StoryTable
from .writers import WriterSpec

# Tables that only gain rows, with the rows that a batch adds. Deletes and erasures reach them by their columns' names.
GROWING: dict[Table, Callable[[Results], pa.RecordBatch | None]] = {
    TWEETS: lambda results: results.tweets,
    FORECASTS: lambda results: results.forecasts,
    DELIVERIES: lambda results: results.deliveries,
    GROUPS: lambda results: results.groups,
}
OPTIONAL = {DELIVERIES}  # their files are begun only when a batch brings rows, even none, for them

WRITERS = [
    WriterSpec("stories", StoryTable, tables=(STORIES, OTHER_STORIES), others=(SUMMARIES,)),
    WriterSpec("history", HistoryInResults, tables=(OUTCOMES,), others=(FOLDER,)),
]
