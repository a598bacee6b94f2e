"""Work that would never end, or would fill the disk: it ends in the tool's own error, and holds up nobody else."""

import bz2
import tarfile

import anyio
import pytest

from toolhall.host.episode import Episode

TOWER = "9**9**9**9"
ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT COUNT(*) FROM n"
HEAVY = ("text__wrap", {"text": "one"})
BLOCK = 6_400_000


def zeros(files, size):
    """A whole .tar.bz2. Streams may follow one another, so one packed block of zeros can be repeated."""
    block, parts = bz2.compress(bytes(BLOCK)), []
    for number in range(files):
        entry = tarfile.TarInfo(f"zeros{number}")
        entry.size = size
        parts += [bz2.compress(entry.tobuf(tarfile.GNU_FORMAT)), block * (size // BLOCK)]
    return b"".join(parts) + bz2.compress(bytes(1024))


@pytest.mark.parametrize("tool", ["calculator__evaluate", "symbolic__rewrite"])
async def test_a_tower_of_powers_is_refused_before_it_is_calculated(tool, refused):
    said = await refused(tool, expression=TOWER)
    assert "digits" in said or "too large" in said


@pytest.mark.parametrize("files", [1, 625])
async def test_an_archive_of_100_gb_is_refused_and_nothing_is_unpacked(files, refused, root):
    (root / "a.tar.bz2").write_bytes(zeros(files, 10**11 // files))
    assert "256 MB" in await refused("archives__extract", path="a.tar.bz2")
    assert [path.name for path in root.iterdir()] == ["a.tar.bz2"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "arguments", "says"),
    [
        ("text__find_matches", {"text": "a" * 60 + "!", "pattern": "(a+)+$"}, "nested repeats"),
        ("sql__query", {"sql": ENDLESS}, "too many steps"),
    ],
)
async def test_a_neighbours_calls_end_while_endless_work_goes_on(tool, arguments, says, pool, episode, ok, refused):
    async def explode():
        assert says in await refused(tool, **arguments)

    await ok("sql__execute", sql="CREATE TABLE t (a)")
    async with Episode(pool) as neighbour:
        # Two workers are started first, so that the order below does not depend on how long a start takes.
        async with anyio.create_task_group() as group:
            for _ in range(2):
                group.start_soon(neighbour.call, *HEAVY)
        async with anyio.create_task_group() as group:
            group.start_soon(explode)
            await anyio.wait_all_tasks_blocked()
            for _ in range(5):
                assert (await neighbour.call("calculator__evaluate", {"expression": "6 * 7"})).text == "42"
                assert (await neighbour.call(*HEAVY)).text == "one"
            assert episode.busy
