"""The file tools on real files: encodings, links, pipes and limits."""

import os
import re

import pytest

from toolhall.host.workspace.files import FILE_BYTES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_a_windows_file_reads_like_a_clean_one_and_keeps_its_form(ok, root, encoding):
    (root / "a.txt").write_bytes("café\r\ntea\r\n".encode(encoding))
    assert await ok("files__read", path="a.txt") == "café\ntea\n"
    assert await ok("files__grep", pattern="é$") == "a.txt:1:café"
    assert await ok("documents__search", query="cafe") == "[a.txt, passage 1 of 1]\ncafé\ntea"
    await ok("files__edit", path="a.txt", old="é\ntea", new="é\nmilk")
    await ok("files__write", path="a.txt", text="jam\n", append=True)
    assert (root / "a.txt").read_bytes() == "café\r\nmilk\r\njam\r\n".encode(encoding)


async def test_the_parts_of_a_long_line_add_up_to_it(ok, root):
    (root / "a.txt").write_text(text := " ".join(map(str, range(12_000))))
    read = ""
    while more := re.search(r"\n\[.*offset=(\d+)", part := await ok("files__read", path="a.txt", offset=len(read))):
        read += part[: more.start()]
        assert int(more[1]) == len(read)
    assert read
    assert read + part == text


@pytest.mark.slow
async def test_a_catastrophic_pattern_is_stopped(ok, refused):
    await ok("files__write", path="a.txt", text="a" * 60 + "!")
    assert "nested repeats" in await refused("files__grep", pattern="(a+)+$")


async def test_walks_name_links_and_pipes_but_do_not_enter_them(ok, refused, root, tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    (root / "door").symlink_to(tmp_path)
    (root / "link").symlink_to(tmp_path / "secret.txt")
    os.mkfifo(root / "pipe")
    assert await ok("files__list") == "door (link)\nlink (link)\npipe (pipe or device)"
    assert await ok("files__grep", pattern="secret") == "No line matches."
    assert "Nothing matches" in await ok("documents__search", query="secret")
    assert "a pipe" in await refused("files__write", path="pipe", text="x")
    assert "a pipe" in await refused("files__copy", path="pipe", to="x")
    assert "a pipe" in await refused("sql__execute", sql="CREATE TABLE t (a)", database="pipe")
    await ok("files__delete", path="door", recursive=True)
    assert (tmp_path / "secret.txt").read_text() == "secret"


async def test_nothing_is_lost_by_a_slip(ok, refused, root):
    await ok("files__write", path="d/a.txt", text="x x")
    await ok("files__write", path="b.txt", text="y")
    assert "2 times" in await refused("files__edit", path="d/a.txt", old="x", new="z")
    assert "exists" in await refused("files__move", path="b.txt", to="d/a.txt")
    assert "exists" in await refused("files__copy", path="b.txt", to="d/a.txt")
    assert "itself" in await refused("files__move", path="d", to="d/e")
    assert "not empty" in await refused("files__delete", path="d")
    assert "own name" in await refused("files__delete", path=".", recursive=True)
    assert "'d/a.txt'" in await refused("files__read", path="d/a.text")
    assert (root / "d/a.txt").read_text() == "x x"


async def test_sizes_are_limited(ok, refused, root):
    with (root / "big").open("wb") as file:
        file.truncate(FILE_BYTES + 1)
    assert "16 MB" in await refused("files__read", path="big")
    await ok("files__write", path="a.txt", text="a" * 10_000)
    assert "16 MB" in await refused("files__edit", path="a.txt", old="a", new="b" * 10_000, everywhere=True)
    assert "1 not searched, being no text or too large: big" in await ok("files__grep", pattern="z")


async def test_half_a_surrogate_pair_is_refused(ok, episode):
    await ok("files__write", path="a.txt", text="a")
    for tool, arguments in (("files__write", {"text": "\ud800"}), ("files__edit", {"old": "a", "new": "\ud800"})):
        assert (await episode.call(tool, {"path": "a.txt", **arguments})).fault in ("tool", "arguments")
