"""A Python that lacks Unix's modules, as on Windows."""

import subprocess
import sys

import pytest

SCRIPT = """
import importlib, os, pkgutil, random, subprocess, sys
sys.modules |= dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios", "pty", "toolhall.servers.web"])
# The standard library asks for `fork` before it uses `register_at_fork`.
del os.fork, os.register_at_fork

import anyio
from toolhall.host import cli
from toolhall.host.episode import Episode
from toolhall.host.pool.opening import open_pool

for found in pkgutil.iter_modules(cli.__path__, "toolhall.host.cli."):
    importlib.import_module(found.name)

async def main():
    async with open_pool(options={"web": {"results": 5}}) as pool, Episode(pool) as episode:
        print(*pool.failed, (await episode.call("notes__recall")).fault)

anyio.run(main)
"""


@pytest.mark.slow
def test_the_commands_import_and_only_a_server_that_cannot_load_is_set_aside():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["web", "None"], done.stderr
