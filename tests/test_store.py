"""The commit protocol under failures, in both stores, and the local store under damage."""

import asyncio
import contextlib
import resource
import signal
from typing import NamedTuple

import numpy as np
import pytest
from rocksdict import Options
from wowcast.agents.kafka.checkpoints import TableBackend
from wowcast.state.checkpoints import commit
from wowcast.state.checkpoints.commit import Checkpoints
from wowcast.state.checkpoints.pages import FORMAT, PAGE_BYTES, NoNotes
from wowcast.state.checkpoints.store import RocksBackend, Store
from wowcast.streams.errors import UserError


class Arrays(NamedTuple):
    changing: np.ndarray
    steady: np.ndarray


class Counter:
    def __init__(self, value=0):
        self.state, self.notes = Arrays(np.full(PAGE_BYTES // 2, value), np.full(1000, min(value, 1))), NoNotes()


def value_in(load):
    load({"counter": (stage := Counter())})
    assert len(set(stage.state.changing.tolist())) == 1 and stage.state.steady.all()
    return stage.state.changing[0]


class Local:
    backend = RocksBackend

    def __init__(self, folder):
        self.folder, self.store = folder, Store(folder)

    def save(self, value):
        self.store.save({"counter": Counter(value)}, b"note")

    def reopen(self):
        self.store.__exit__()
        self.store = Store(self.folder)
        return value_in(self.store.load)

    def copies(self):
        return sum(path.stat().st_size > PAGE_BYTES for path in self.folder.rglob("*.sst"))


class Table:
    """A dictionary for a changelog. tests/test_kafka_cluster.py kills a real worker in a checkpoint."""

    backend = TableBackend

    def __init__(self, folder):
        self.values, self.offset = {}, 0
        self.get, self.keys = self.values.get, self.values.keys
        self.take_over()

    async def write(self, changes):
        for key, value in changes:
            self.values.pop(key, None) if value is None else self.values.update({key: value})
            self.offset += 1

    async def compact(self):
        pass

    def take_over(self):
        asyncio.run((backend := TableBackend(self, "counter", contextlib.nullcontext)).take_over())
        self.checkpoints = Checkpoints(backend)

    def save(self, value):
        for step in self.checkpoints.steps(self.checkpoints.draft({"counter": Counter(value)}, b"note")):
            asyncio.run(step)

    def reopen(self):
        self.take_over()
        return value_in(self.checkpoints.load)

    def copies(self):
        return sum(key.endswith("changing/0") for key in self.values)


@pytest.mark.parametrize("retried", [False, True])
@pytest.mark.parametrize("took_effect", [False, True])
@pytest.mark.parametrize("step", ["write", "commit", "collect"])
@pytest.mark.parametrize("kind", [Local, Table])
def test_a_failure_at_each_step_leaves_a_whole_checkpoint(tmp_path, monkeypatch, kind, step, took_effect, retried):
    store, real = kind(tmp_path), getattr(kind.backend, step)

    def fail(backend, era, *arguments):
        if era == "1":  # the local store clears up before it writes
            return real(backend, era, *arguments)
        if took_effect and asyncio.iscoroutine(outcome := real(backend, era, *arguments)):
            asyncio.run(outcome)
        raise OSError("no space left")

    store.save(1)
    with monkeypatch.context() as patch, pytest.raises((OSError, UserError), match="no space left"):
        patch.setattr(kind.backend, step, fail)
        store.save(2)
    if not retried:
        assert store.reopen() == (2 if step == "collect" or (step == "commit" and took_effect) else 1)
    store.save(3)
    assert store.copies() == 1
    assert store.reopen() == 3


def test_only_changed_pages_go_to_a_table_again(tmp_path):
    (table := Table(tmp_path)).save(1)
    steady = [key for key in table.values if "steady" in key]
    table.save(2)
    assert [key for key in table.values if "steady" in key] == steady != []


def test_a_full_disk_leaves_no_draft_and_the_save_can_be_tried_again(tmp_path):
    (local := Local(tmp_path)).save(1)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (PAGE_BYTES, limits[1]))
    try:
        with pytest.raises(UserError, match="cannot save the state"):
            local.save(2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not (tmp_path / "draft.sst").exists()
    local.save(3)
    assert local.reopen() == 3


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(commit, "FORMAT", FORMAT + 1)
    (local := Local(tmp_path)).save(1)
    for read in local.store.note, local.reopen:
        with pytest.raises(UserError, match="upgrade wowcast"):
            read()


def test_a_folder_is_for_one_process_at_a_time(tmp_path):
    with Store(tmp_path), pytest.raises(UserError, match="another wowcast is using it"):
        Store(tmp_path)


def saved_twice(folder):
    with Store(folder) as store:
        for value in 1, 2:
            store.save({"counter": Counter(value)}, b"note")
    return max(folder.rglob("*.sst"), key=lambda path: path.stat().st_size)


def test_a_damaged_page_is_named(tmp_path):
    with saved_twice(tmp_path).open("r+b") as table:
        table.seek(1 << 20)
        table.write(b"\xff" * 100)
    with pytest.raises(UserError, match="damaged"), Store(tmp_path) as store:
        value_in(store.load)


@pytest.mark.parametrize("cut", [1, 20, 100, 250, 400, 10_000])
@pytest.mark.parametrize("name", ["MANIFEST*", "CURRENT", "*.log"])
def test_a_file_of_rocksdb_that_is_cut_short_never_resets_the_state(tmp_path, name, cut):
    pages = saved_twice(tmp_path)
    for path in tmp_path.glob(f"rocksdb/{name}"):
        path.write_bytes(path.read_bytes()[:-cut])
    for _ in range(2):
        try:
            with Store(tmp_path) as store:
                assert value_in(store.load) == 2
        except UserError as error:
            assert "is damaged" in str(error)
    assert pages.exists()


def test_a_crash_just_after_rocksdb_made_a_family(tmp_path):
    """Its manifest then lists a family that its file of options does not."""
    (local := Local(tmp_path)).save(1)
    before = {path: path.read_bytes() for path in tmp_path.glob("rocksdb/OPTIONS*")}
    local.store._backend._db.create_column_family("2", Options(raw_mode=True)).close()
    local.store.__exit__()
    for path in tmp_path.glob("rocksdb/OPTIONS*"):
        path.unlink()
    for path, content in before.items():
        path.write_bytes(content)
    (tmp_path / "rocksdb/rocksdict-config.json").write_text("")
    assert local.reopen() == 1
    local.save(2)
    assert local.reopen() == 2
