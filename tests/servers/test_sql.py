"""SQL stays in its file, ends in time, and changes all or nothing."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.examples import snapshot
from toolhall.host.util.concurrency import gather

ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n)"


@pytest.fixture(autouse=True)
async def table(ok):
    await ok("sql__execute", sql="CREATE TABLE t (a UNIQUE); INSERT INTO t VALUES (1)")


@pytest.fixture
def rows(ok):
    async def query(sql, **others):
        return json.loads(await ok("sql__query", sql=sql, **others))["rows"]

    return query


@pytest.mark.parametrize("tool", ["sql__query", "sql__execute"])
@pytest.mark.parametrize(
    "sql",
    [
        "ATTACH '{}/out.db' AS other",
        "VACUUM INTO '{}/out.db'",
        "SELECT load_extension('{}/out')",
        "PRAGMA temp_store_directory = '{}'",
        "PRAGMA query_only = OFF",
        "PRAGMA database_list",
        "SELECT * FROM pragma_database_list",
    ],
)
async def test_it_cannot_reach_outside(refused, tmp_path, tool, sql):
    assert "authoriz" in await refused(tool, sql=sql.format(tmp_path))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "sql", ["DELETE FROM t RETURNING a", "DROP TABLE t", "PRAGMA user_version = 3", "CREATE TEMP TABLE u (a)"]
)
async def test_a_query_changes_nothing(refused, root, sql):
    before = snapshot(root)
    assert "Use execute" in await refused("sql__query", sql=sql)
    assert snapshot(root) == before


@pytest.mark.slow
async def test_endless_and_huge_work_is_refused(refused, rows):
    assert "too many steps" in await refused("sql__query", sql=f"{ENDLESS} SELECT COUNT(*) FROM n")
    assert "4 MB" in await refused("sql__query", sql="SELECT zeroblob(1e9)")
    assert "4 MB" in await refused("sql__query", sql=f"{ENDLESS} SELECT zeroblob(1e6) FROM n")
    assert "128 MB" in await refused("sql__execute", sql=f"CREATE TABLE u AS {ENDLESS} SELECT zeroblob(1e6) FROM n")
    assert await rows(f"{ENDLESS} SELECT x FROM n", limit=2) == [[1], [2]]


async def test_a_failing_script_changes_nothing(refused, rows):
    failure = await refused("sql__execute", sql="BEGIN; INSERT INTO t VALUES (2); COMMIT; INSERT INTO t VALUES (1)")
    assert "UNIQUE" in failure
    assert await rows("SELECT a FROM t") == [[1]]


async def test_changes_at_once_are_all_kept(ok, rows):
    await gather(lambda a: ok("sql__execute", sql=f"INSERT INTO t VALUES ({a})"), range(2, 21))
    assert await rows("SELECT SUM(a) FROM t") == [[210]]


async def test_a_fork_has_its_own_database_and_draws_the_same_numbers(episode, ok, rows):
    draw = {"sql": "INSERT INTO t VALUES (random())"}
    async with await episode.fork() as fork:
        await fork.call("sql__execute", draw)
        assert await rows("SELECT a FROM t") == [[1]]
        await ok("sql__execute", **draw)
        assert (await fork.call("sql__query", {"sql": "SELECT a FROM t"})).text == await ok(
            "sql__query", sql="SELECT a FROM t"
        )
    await ok("sql__execute", **draw)
    assert await rows("SELECT COUNT(*) FROM t") == [[3]]


async def test_a_users_own_database_can_be_read_and_changed(ok, rows, root):
    with closing(sqlite3.connect(root / "my #1?.db")) as own:
        own.executescript("PRAGMA page_size = 512; PRAGMA journal_mode = WAL; CREATE TABLE u AS SELECT 5 AS a")
    await ok("sql__execute", sql="UPDATE u SET a = a + 1", database="my #1?.db")
    assert await rows("SELECT a FROM u", database="my #1?.db") == [[6]]


@pytest.mark.parametrize(
    "data",
    [
        'name,"a ""b"", c"\nZoë,1\n'.encode(),
        'name;"a ""b"", c"\r\nZoë;1\r\n;\r\n\r\n'.encode("utf-8-sig"),
        'name\t"a ""b"", c"\r\nZoë\t1'.encode("utf-16"),
        'sep=;\rname;"a ""b"", c"\rZoë; 1\r'.encode("cp1252"),
    ],
)
async def test_csv_as_people_save_it(ok, root, data):
    (root / "p.csv").write_bytes(data)
    await ok("sql__import_csv", path="p.csv", table='p"; DROP TABLE t; --')
    result = await ok("sql__query", sql='SELECT p.* FROM "p""; DROP TABLE t; --" p, t')
    assert json.loads(result) == {"columns": ["name", 'a "b", c'], "rows": [["Zoë", 1]]}


@pytest.mark.parametrize(("text", "says"), [("a,b\n1,2\n1,2,3", "line 3"), ('a\n"1\n', "quotes"), ("a,A", "same name")])
async def test_a_broken_csv_is_named(refused, root, text, says):
    (root / "p.csv").write_text(text)
    assert says in await refused("sql__import_csv", path="p.csv", table="p")
