"""The host's CPU time for `tools/call` over HTTP with a policy, the audit log and detectors, beside that without."""

import asyncio
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import aiohttp

from scripts.benchmarks.measuring import Comparison, Front, WrongReply, fronts, sized
from scripts.benchmarks.serving import CLIENTS, HANDSHAKE, ROUNDS, STATELESS, Client, echo, rounds
from toolhall.host.oversight.audit import verify

EACH, SETS = 20, sized(2, 1)
"""Many short rounds, since the ratio is near 1 and a change in the machine's load would drown it."""
POLICY = """
default = "deny"
rules = [
    { tools = "bench__echo1", action = "deny" },
    { tools = "bench__*", action = "deny", arguments.text = { like = "*forbidden*" } },
    { tools = "bench__*", action = "ask", arguments.text = { touches = "secrets" } },
    { tools = "bench__*", action = "allow" },
]
limits = [{ most = 1_000_000, seconds = 60, per = "role" }]

[detectors]
loop.action = "block"
invalid.action = "nudge"
context = { tokens = "100k", action = "nudge" }
spend = { tokens = "1m", action = "stop" }
"""


async def denies(front: Front) -> bool:
    async with aiohttp.ClientSession() as http:
        await (client := Client(http, front, STATELESS)).greet()
        result = await client.request("tools/call", {"name": "bench__echo7", "arguments": {"text": "forbidden"}})
        return bool(result["isError"])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        registry, policy, run = Path(name, "mcp.json"), Path(name, "policy.toml"), Path(name, "run")
        registry.write_text(json.dumps({"mcpServers": {"bench": {"module": "scripts.benchmarks.fronts.ours"}}}))
        policy.write_text(POLICY)
        host: list[str | Path] = [sys.executable, "-m", "toolhall", "serve", "--port", "0", "--registry", registry]
        host += ["--set", "tools.only=bench"]
        with fronts({"on": [*host, "--policy", policy, "--out", run], "off": host}) as running:
            if [asyncio.run(denies(front)) for front in running.values()] != [True, False]:
                raise WrongReply("The policy is not what tells the two hosts apart.")
            print(f"CPU time a call: with, without, and the median ratio of {SETS * ROUNDS} rounds with its range.")
            for revision in (STATELESS, HANDSHAKE):
                entrants = [(front, revision, partial(echo, "bench__echo7"), EACH) for front in running.values()]
                sets = [asyncio.run(rounds(*entrants)) for _ in range(SETS)]
                on, off = ([time for times in sets for time in times[side]] for side in (0, 1))
                print(Comparison(f"tools/call, {revision}", "no oversight", on, off, 1 / 1.5), flush=True)
        if (entries := verify(run).number) < 2 * SETS * ROUNDS * CLIENTS * EACH:
            raise WrongReply(f"The audit log has only {entries} entries.")


if __name__ == "__main__":
    main()
