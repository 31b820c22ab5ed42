"""Zip files, tar files and workbooks."""

import gc
import io
import tarfile
import tempfile

import pytest
from archives import events_of, lines, read, tweet, workbook, zipped
from wowcast.streams import unpacking
from wowcast.streams.archive import Archive
from wowcast.streams.errors import UserError

ONE, TWO = lines(tweet(1)), lines(tweet(2))


def tarred(files, mode="w"):
    """A string for content makes a link to that path."""
    data = io.BytesIO()
    with tarfile.open(None, mode, data) as packed:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))
    return data.getvalue()


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: tarred(files, "w:gz")])
def test_a_packed_folder_reads_as_the_folder(pack, saved):
    files = {
        "./a/tweets": ONE,
        "b/tweets": zipped({"inner": TWO}),
        "README": b"About\n",
        "a/._tweets": TWO,
        "a.jpg": b"",
    }
    archive = Archive([saved(pack(files), "all")])
    assert [event.id for event in events_of(archive.read())] == ["1", "2"]
    assert ["all/README" in note for note in archive.notes] == [True]


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_nothing_is_unpacked_outside_the_temporary_folder_or_left_in_it(pack, saved, tmp_path, monkeypatch):
    (temporary := tmp_path / "deep" / "temporary").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    path = saved(pack({"../../../up": ONE, f"{tmp_path}/absolute": TWO}), "packed")
    assert len(read(path)[0]) == 2
    gc.collect()
    assert [file for file in tmp_path.rglob("*") if file not in (temporary, temporary.parent)] == [path]


def test_a_link_in_a_tar_file_is_not_followed(saved):
    events, _ = read(saved(tarred({"tweets": ONE, "link": str(saved(TWO))})))
    assert [event.id for event in events] == ["1"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", len(ONE) + 1), ("MAX_FILES", 1)])
@pytest.mark.parametrize("pack", [zipped, tarred])
def test_size_is_limited(pack, limit, value, saved, monkeypatch):
    monkeypatch.setattr(unpacking, limit, value)
    with pytest.raises(UserError, match="unpack it and name the folder"):
        Archive([saved(pack({"a": ONE, "b": TWO}))])


def test_nesting_is_limited(saved):
    content = zipped({"a": zipped({"b": zipped({"c": ONE})})})
    assert len(read(saved(content))[0]) == 1
    with pytest.raises(UserError, match="more than 3 levels"):
        Archive([saved(zipped({"d": content}))])


def test_a_damaged_workbook_is_refused(saved):
    with pytest.raises(UserError, match="workbook is damaged"):
        Archive([saved(zipped({"xl/workbook.xml": b"<"}))])


@pytest.mark.parametrize(
    "content",
    [zipped({"a": b"follower,followee\nbo,7\n"}), workbook(a=[["follower", "followee"], ["bo", 7]])],
    ids="ab",
)
def test_a_follows_file_may_be_packed(content, saved):
    link, _ = read(saved(ONE), follows=saved(content))[0]
    assert (link.user, link.ref_user) == ("bo", "7")
