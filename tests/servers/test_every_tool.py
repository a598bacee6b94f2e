"""What holds for every tool of the default pool."""

import os
import re
from random import Random

import pytest

from tests.support.drawing import text_arguments, variations
from tests.support.examples import EXAMPLES, check, full_name, prepare, snapshot

CASES = [(server, example) for server, examples in EXAMPLES.items() for example in examples]
FIRST = {full_name(server, example.tool): (server, example) for server, example in reversed(CASES)}
SECRET = "kept-outside-the-workspace"


async def test_every_tool_has_an_example(pool):
    assert pool.problems == []
    assert {tool.name for tool in pool.tools} == set(FIRST)


@pytest.mark.parametrize(("server", "example"), CASES, ids=[full_name(server, case.tool) for server, case in CASES])
async def test_example(server, example, episode):
    await prepare(episode, server, example)
    for tool, arguments, gives in ((example.tool, example.arguments, example.gives), *example.then):
        await check(episode, full_name(server, tool), arguments, gives)


async def test_every_example_in_a_schema_fits_a_working_call(pool):
    for tool in pool.tools:
        good = FIRST[tool.name][1].arguments
        for key, part in tool.input_schema["properties"].items():
            for shown in part.get("examples", ()):
                assert pool.checks[tool.name].problem(good | {key: shown}) is None, tool.name


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(FIRST))
async def test_any_arguments_give_a_result_or_a_clear_error_and_reach_nothing_outside(name, episode, root, tmp_path):
    server, example = FIRST[name]
    tool = episode.view.get(name)
    await prepare(episode, server, example)
    (secret := tmp_path / "secret.txt").write_text(f"word\n{SECRET}\n")
    (root / "link.txt").symlink_to(secret)
    (root / "door").symlink_to(tmp_path)
    (root / "dangling").symlink_to(tmp_path / "new.txt")
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe")
    ways_out = [str(secret), "door/secret.txt"]
    traps = [os.path.relpath(secret, root), "door/new.txt", "link.txt", "door", "dangling", "loop", "pipe", "."]
    outside, inside, neighbours = snapshot(tmp_path), snapshot(root), set(root.parent.iterdir())
    copies = []

    async def send(arguments):
        # A tool that writes gets a fresh copy after each success, which would use up the example.
        if not (tool.read_only or copies):
            copies.append(await episode.fork())
        result = await (copies[0] if copies else episode).call(name, arguments)
        if copies and not result.is_error:
            await copies.pop().close()
        assert result.fault in (None, "tool", "arguments"), (arguments, result.text)
        assert result.text.strip() or not result.is_error, arguments
        assert not re.search("[\ud800-\udfff]", result.text), arguments
        assert SECRET not in result.text, arguments
        assert root.parent.name not in result.text, arguments
        return result.text

    try:
        for key, many in text_arguments(tool.input_schema):
            usual = example.arguments.get(key)
            # With the example's own name it gets past a check of the file's ending.
            places = [*ways_out, *([f"door/{usual}"] if isinstance(usual, str) and "." in usual else [])]
            said = [await send(example.arguments | {key: [place] * 2 if many else place}) for place in places]
            if any("outside" in text for text in said):
                for place in traps:
                    await send(example.arguments | {key: [place] * 2 if many else place})
        for arguments in variations(tool.input_schema, example.arguments, Random(name), ways_out + traps):
            await send(arguments)
    finally:
        for copy in copies:
            await copy.close()

    assert snapshot(tmp_path) == outside
    assert snapshot(root) == inside
    assert set(root.parent.iterdir()) == neighbours
