"""Settings for the whole suite: one event loop, seeded property tests, and the switch for slow ones."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.needs import IN_CI
from toolhall.host.cli.garbage import settle, start_quickly

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
start_quickly()


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that take over a second")


def pytest_collection_modifyitems(config, items):
    if not (config.getoption("--slow") or IN_CI):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="slow: give --slow to run it"))


def pytest_collection_finish():
    settle()


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def no_real_providers(monkeypatch):
    """No test may reach a hosted model with the developer's own key."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "TOOLHALL_TOKEN")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session", autouse=True)
def own_list_cache(tmp_path_factory):
    """What the tests' servers list stays out of the developer's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLHALL_LOGINS", str(tmp_path_factory.mktemp("logins")))
        patch.setenv("TOOLHALL_LIST_CACHE", str(tmp_path_factory.mktemp("lists")))
        yield
