"""`toolhall tools`."""

import json

import pytest

from tests.support.cli import toolhall
from tests.support.upstreams import odd, registry


@pytest.mark.slow
def test_a_search_gives_json_on_stdout_and_problems_on_stderr(tmp_path):
    tool = {"name": "feed", "description": "Feed the quokka.", "inputSchema": {"type": "object"}}
    file = registry(
        tmp_path, zoo=odd(env={"TOOLS": json.dumps([tool, {"name": "other"}])}), gone={"command": "absent-x"}
    )
    done = toolhall("tools", "quokkas", "--keyword", "--registry", file, "--json")
    assert json.loads(done.stdout) == [tool | {"name": "zoo__feed", "server": "zoo"}]
    assert "The server gone did not start" in done.stderr


@pytest.mark.slow
def test_a_list_has_one_plain_line_for_each_tool(tmp_path):
    tools = json.dumps([{"name": "feed", "description": "Feed\nthe \x1b[2J[bold]quokka."}])
    done = toolhall("tools", "--registry", registry(tmp_path, zoo=odd(env={"TOOLS": tools})))
    assert ["zoo__feed", "Feed", "the", "[2J[bold]quokka."] in [line.split() for line in done.stdout.splitlines()]


def test_a_missing_registry_is_bad_input(tmp_path):
    assert "absent.json: no such file" in toolhall("tools", "--registry", tmp_path / "absent.json", code=2).stderr
