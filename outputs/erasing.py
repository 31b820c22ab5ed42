"""Erasing people from the tables and alerts of a results folder that no run is writing to."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..agents.results.tables import OTHER_STORIES, REJECTED, STORIES, TOPICS, TWEETS, USERS, Table
from ..kernels.hashing import user_keys
from ..streams.columns import with_column
from ..streams.errors import UserError
from ..streams.files import outputs_in
from ..streams.removals import among
from .contents import GROWING
from .exports import LOGS, NOTIFICATIONS, REPORT
from .folder import Folder
from .logs import AlertLog, NotificationLog
from .redaction import bare
from .removing import Remover
from .tables import FORMATS, TableFile

_LISTS_OF_NAMES = "viral_authors", "susceptible_readers"


def _files(folder: Path, *tables: Table) -> list[TableFile]:
    files = [kind(folder / f"{table.name}.{format}", table) for table in tables for format, kind in FORMATS.items()]
    ours = outputs_in(folder)
    return [file for file in files if file.path.name in ours and (file.path.exists() or file.growing.exists())]


def _named(column: pa.Array, names: Sequence[str]) -> np.ndarray:
    return among(user_keys(bare(column)), np.sort(user_keys(pa.array(names, pa.string()))))


def _with_other_names(files: list[TableFile], accounts: Sequence[str]) -> list[str]:
    """Both ids and handles, since the topics have only handles and the deliveries only ids."""
    names = set(accounts)
    for batch in (batch for file in files for batch in file.batches()):
        theirs = batch.filter(_named(batch["user"], accounts) | _named(batch["user_id"], accounts))
        names.update(bare(theirs["user"]).to_pylist(), bare(theirs["user_id"]).to_pylist())
    return sorted(names - {""})


def _without_names(topics: pa.RecordBatch, names: Sequence[str]) -> pa.RecordBatch:
    for column in _LISTS_OF_NAMES:
        lists = [pa.array(cell.split(), pa.string()) for cell in topics[column].to_pylist()]
        cells = [" ".join(each.filter(~_named(each, names)).to_pylist()) for each in lists]
        topics = with_column(topics, column, cells)
    return topics


def erase_from(folder: Path, accounts: Sequence[str], until: float) -> None:
    """Takes ids or handles, and the time up to which the erasure reaches.

    The report is removed. The history, and what is made from it, are left to the caller.
    """
    if not outputs_in(folder):
        raise UserError(f"{folder} holds no results")
    with closing(Folder(folder, ())):
        if REPORT in outputs_in(folder):
            (folder / REPORT).unlink(missing_ok=True)
        names = _with_other_names(_files(folder, TWEETS, USERS), accounts)
        for file in _files(folder, TOPICS):
            file.rewrite(lambda topics: _without_names(topics, names))
        tables = _files(folder, *GROWING, REJECTED, STORIES, OTHER_STORIES)
        logs = [AlertLog(folder / name) for name in LOGS.values() if (folder / name).exists()]
        sent = NotificationLog(folder / NOTIFICATIONS) if (folder / NOTIFICATIONS).exists() else None
        remover = Remover(folder, tables, logs, notifications=sent)
        remover.erase(names, until)
        remover.clean_all()
        for file in _files(folder, USERS):
            file.rewrite(lambda users: users.filter(~_named(users["user_id"], names)))
