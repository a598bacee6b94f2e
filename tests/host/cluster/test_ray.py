"""`run --ray`: what it refuses, and a real cluster."""

import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.cli import toolhall
from tests.support.clusters import ISOLATED
from tests.support.needs import ROOT, missing, program
from toolhall.host.cluster import connection
from toolhall.host.records.errors import InputError


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setattr(connection, "find_spec", lambda name: True)


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r"pip install '\.\[ray\]'"):
        connection.check_address("local")


@pytest.mark.parametrize(
    "address", ["", "study.toml", "127.0.0.1:port", "127.0.0.1:99999", "ray://127.0.0.1:1", "127.0.0.1:1/x", "[::1"]
)
def test_a_malformed_address_is_refused(installed, address):
    with pytest.raises(InputError, match=r"is not the address of a cluster. Give the head node's HOST:PORT"):
        connection.check_address(address)


def test_an_address_where_nothing_listens_is_refused(installed):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="does not answer"):
            connection.check_address(f"127.0.0.1:{deaf.getsockname()[1]}")


def test_an_address_needs_the_flag():
    assert "unexpected extra argument" in toolhall("run", "study.toml", "127.0.0.1:1", code=2).stderr


@pytest.mark.slow
@pytest.mark.timeout(620)
def test_on_a_real_cluster():
    if not find_spec("ray"):
        missing("needs the ray extra")
    if subprocess.run([program("unshare"), *ISOLATED[1:], "true"], capture_output=True).returncode:
        missing("needs the right to make a network namespace")
    scenes = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--tb=short",
        Path(__file__).with_name("on_ray.py"),
    ]
    done = subprocess.run([*ISOLATED, *scenes], cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 passed" in done.stdout
