import io
import json
import os
import random
import shutil
import tarfile

import pytest
from tiny_sources import fail, invoke, snapshot, succeed

from turbgen.errors import TurbgenError
from turbgen.sets.archive.unpack import unpack_sets


@pytest.fixture
def archive(made, command, tmp_path):
    succeed(*command, "--limit", 1, "--name", "zwei Sätze " + "long" * 30)
    succeed("pack", *made.parent.iterdir(), "-o", tmp_path / "sets.tar")
    return tmp_path / "sets.tar"


def refusal(data, tmp_path):
    before = sorted(tmp_path.iterdir())
    with pytest.raises(TurbgenError) as error:
        unpack_sets(io.BytesIO(data), tmp_path / "new" / "out")
    assert sorted(tmp_path.iterdir()) == before
    return str(error.value)


def plain_tar(folder, *extras):
    """What another tool makes of the sets in ``folder``, with folder entries and dates."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as tar:
        tar.add(folder, ".")
        for name, kind in extras:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "manifest.json"
            tar.addfile(member)
    return buffer.getvalue()


def test_round_trip(archive, made, tmp_path):
    succeed("unpack", archive, "--out", tmp_path / "received")

    succeed("verify", *(tmp_path / "received").iterdir())
    assert snapshot(tmp_path / "received") == snapshot(made.parent)
    with tarfile.open(archive) as tar:
        read = {member.name: tar.extractfile(member).read() for member in tar}
    assert read == {name: data for name, data in snapshot(made.parent).items() if data}


def test_the_same_sets_give_the_same_bytes_and_a_reminder(archive, made, tmp_path):
    copy = shutil.copytree(made.parent, tmp_path / "copy")
    for path in copy.rglob("*.*"):
        os.utime(path, (1e9, 1e9))
        path.chmod(0o700)

    result = invoke("pack", *sorted(copy.iterdir(), reverse=True), "-o", "-")

    assert result.stdout_bytes == archive.read_bytes()
    assert "non-commercial" in result.stderr


def test_pack_refuses_a_damaged_set_and_replaces_no_other_file(archive, made, tmp_path):
    before = archive.read_bytes()
    succeed("pack", *made.parent.iterdir(), "-o", archive)
    assert "holds something else" in fail("pack", made, "-o", archive)
    assert "inside the set" in fail("pack", made, "-o", made / "a.tar")
    twin = shutil.copytree(made, tmp_path / "twin" / made.name)
    assert "Two of the sets" in fail("pack", made, twin, "-o", tmp_path / "new.tar")
    (made / "README.md").write_text("edited")
    assert "changed: README.md" in fail("pack", made, "-o", tmp_path / "new.tar")
    assert archive.read_bytes() == before
    assert not (tmp_path / "new.tar").exists()


def test_one_flipped_bit_in_any_block_is_refused(archive, tmp_path):
    data, draw = archive.read_bytes(), random.Random(0)
    for block in range(0, len(data), 512):
        for place in (block + draw.randrange(512), block + 155):
            flipped = bytearray(data)
            flipped[place] ^= 1 << draw.randrange(8)
            refusal(flipped, tmp_path)


def test_an_archive_cut_anywhere_is_refused(archive, tmp_path):
    data = archive.read_bytes()
    for length in (*range(0, len(data), 512), 700, len(data) - 1):
        assert "is refused" in refusal(data[:length], tmp_path)


def test_another_tools_tar_is_accepted_unless_cut_between_sets(archive, made, tmp_path):
    data = plain_tar(made.parent)
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        second_set = next(member.offset for member in tar if "zwei" in member.name)

    assert "cut short" in refusal(data[:second_set], tmp_path)
    unpack_sets(io.BytesIO(data), tmp_path / "received")
    assert snapshot(tmp_path / "received") == snapshot(made.parent)


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("test-geometric/images/a.png", tarfile.SYMTYPE, "link"),
        ("test-geometric/images/a.png", tarfile.LNKTYPE, "link"),
        ("test-geometric/images/a.png", tarfile.FIFOTYPE, "special file"),
        ("../README.md", tarfile.REGTYPE, "leaves the folder"),
        ("test-geometric/../../../a", tarfile.REGTYPE, "leaves the folder"),
        ("{tmp_path}/a", tarfile.REGTYPE, "leaves the folder"),
        ("test-geometric/run.sh", tarfile.REGTYPE, "no part of a set"),
        ("test-geometric/images/a.png", tarfile.REGTYPE, "unexpected: images/a.png"),
        ("test-geometric/README.md", tarfile.REGTYPE, "twice"),
        ("other/README.md", tarfile.REGTYPE, "no manifest.json"),
    ],
)
def test_only_regular_files_that_a_manifest_lists_are_accepted(made, tmp_path, name, kind, cause):
    assert cause in refusal(
        plain_tar(made.parent, (name.format(tmp_path=tmp_path), kind)), tmp_path
    )


def test_a_newer_format_asks_for_an_upgrade(made, tmp_path):
    (made / "manifest.json").write_text(json.dumps({"format": 99}))

    assert "Upgrade turbgen" in refusal(plain_tar(made.parent), tmp_path)


def test_unpack_keeps_the_same_set_and_replaces_no_other(archive, made, tmp_path):
    out = tmp_path / "received"
    shutil.copytree(made, out / made.name)
    (out / made.name / "notes.txt").write_text("mine")
    before = snapshot(out)

    assert "is not the archive's set" in fail("unpack", archive, "--out", out)
    assert snapshot(out) == before
    (out / made.name / "notes.txt").unlink()
    succeed("unpack", archive, "--out", out)
    assert snapshot(out) == snapshot(made.parent)
