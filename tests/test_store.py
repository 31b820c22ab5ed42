import pytest
from oracle import random_stream
from rocksdict import Options
from wowcast.agents.local import saving
from wowcast.agents.local.pipeline import Pipeline
from wowcast.state.checkpoints import pages
from wowcast.state.checkpoints.store import Store
from wowcast.state.containers.memory import arrays, nodes
from wowcast.streams.errors import UserError
from wowcast.streams.events import to_batch

EVENTS = to_batch(random_stream(0))


def contents(pipeline):
    stages = pipeline.stages().items()
    return {(name, path): hash(part.tobytes()) for name, stage in stages for path, part in arrays(stage.state)}


@pytest.mark.parametrize(("step", "committed"), [("_ingest", False), ("_commit", False), ("_tidy", True)])
def test_a_crash_at_each_step_leaves_a_whole_checkpoint(tmp_path, monkeypatch, step, committed):
    def crash(*_):
        raise KeyboardInterrupt

    pipeline = Pipeline()
    with Store(tmp_path) as store, monkeypatch.context() as patch:
        pipeline.step(EVENTS[:700])
        saving.save(store, pipeline)
        old = contents(pipeline)
        pipeline.step(EVENTS[700:])
        patch.setattr(Store, step, crash)
        with pytest.raises(KeyboardInterrupt):
            saving.save(store, pipeline)
    with Store(tmp_path) as store:
        assert contents(saving.load(store)[0]) == (contents(pipeline) if committed else old)
        saving.save(store, pipeline)
    assert len(list(tmp_path.rglob("*.sst"))) <= 3


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with Store(tmp_path) as store:
        with monkeypatch.context() as patch:
            patch.setattr(pages, "FORMAT", pages.FORMAT + 1)
            saving.save(store, Pipeline())
        with pytest.raises(UserError, match="upgrade wowcast"):
            saving.load(store)


def test_damage_is_named(tmp_path):
    with Store(tmp_path) as store:
        saving.save(store, Pipeline())
    with max(tmp_path.rglob("*.sst"), key=lambda path: path.stat().st_size).open("r+b") as table:
        table.seek(1 << 20)
        table.write(b"\xff" * 100)
    with pytest.raises(UserError, match="damaged"), Store(tmp_path) as store:
        saving.load(store)


def layout():
    return [
        f"{name}.{path}{field} {array.shape} {array.dtype}"
        for name, stage in Pipeline().stages().items()
        for path, node in nodes(stage.state)
        for field, array in zip(node._fields, node, strict=True)
        if hasattr(array, "dtype") and field != "scratch"
    ]


def test_the_layout_of_state_changes_only_with_its_format(request):
    """If this fails, stored state would be misread: raise `pages.FORMAT`, and migrate the old layout."""
    assert layout() == (request.path.parent / f"state_format_{pages.FORMAT}.txt").read_text().splitlines()


def test_a_crash_just_after_rocksdb_made_a_family(tmp_path):
    """Its manifest then lists a family that its file of options does not."""
    with Store(tmp_path) as store:
        saving.save(store, pipeline := Pipeline())
        before = {path: path.read_bytes() for path in tmp_path.glob("rocksdb/OPTIONS*")}
        store._db.create_column_family("2", Options(raw_mode=True)).close()
    for path in tmp_path.glob("rocksdb/OPTIONS*"):
        path.unlink()
    for path, content in before.items():
        path.write_bytes(content)
    (tmp_path / "rocksdb/rocksdict-config.json").write_text("")
    with Store(tmp_path) as store:
        assert contents(saving.load(store)[0]) == contents(pipeline)
        saving.save(store, pipeline)
