"""A start that lists the bundled servers from the cache gives the pool that importing them would."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.needs import ROOT

pytestmark = pytest.mark.slow

PROGRAM = """
import anyio, json, sys
from toolhall import Episode, open_pool

async def main():
    async with open_pool() as pool, Episode(pool) as episode:
        imported = "toolhall.servers.notes" in sys.modules
        await episode.call("notes__save", {"title": "a", "text": "b"})
        async with await episode.fork() as fork:
            said = [(await fork.call("notes__recall", {})).text]
        said.append((await episode.call("calculator__evaluate", {"expression": "6*7"})).text)
        reach = [tool.name for tool in pool.tools if pool.reaches_files(tool)]
        print(json.dumps([imported, [pool.record, pool.fingerprint, pool.behind(list(pool.tools), {}), reach, said]]))

if __name__ == "__main__":
    anyio.run(main)
"""


@pytest.fixture
def start(tmp_path):
    """Gives whether a server was imported before its first call, and all that was seen of the pool, as text."""
    shutil.copytree(ROOT / "src/toolhall", tmp_path / "toolhall")
    (tmp_path / "program.py").write_text(PROGRAM)

    def run():
        env = os.environ | {"TOOLHALL_CACHE": str(tmp_path / "cache")}
        imported, seen = json.loads(subprocess.check_output([sys.executable, tmp_path / "program.py"], env=env))
        assert seen[-1] == ['{"a":"b"}', "42"]
        return imported, json.dumps(seen)

    return run


def test_the_cache_changes_nothing_but_the_imports_and_is_dropped_when_it_is_damaged_or_stale(start, tmp_path):
    imported, first = start()
    assert (imported, start()) == (True, (False, first))
    (file,) = (tmp_path / "cache/servers").iterdir()
    file.write_bytes(file.read_bytes()[:1000])
    assert start() == (True, first)
    notes = tmp_path / "toolhall/servers/notes.py"
    notes.write_text(notes.read_text().replace("Remember a finding", "Keep a finding"))
    assert "Keep a finding" in start()[1]
