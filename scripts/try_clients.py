"""Has real MCP clients compute, write a file and read it back, each through the entry that `serve --client` prints.

    .venv/bin/python -m scripts.try_clients [CLIENT...]

It needs Linux and Node 22. By default these clients call their makers, so each runs with a scripted model, in a network
namespace that has only loopback, with an empty environment and a fresh home.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from tests.support.clusters import ISOLATED, raise_loopback
from toolhall.host.util.places import cache_folder

CACHE = cache_folder() / "clients"
FROM_NPM = ["@google/gemini-cli@0.72.0", "@openai/codex@0.177.3", "opencode-ai@1.19.5"]
FROM_PYPI = ["langchain-mcp-adapters==0.3.2"]
STEPS = [
    ("calculator__evaluate", {"expression": "6*7"}),
    ("files__write", {"path": "note.txt", "text": "a heron"}),
    ("files__read", {"path": "note.txt"}),
]
LANGCHAIN = """
import asyncio, json, sys
from langchain_mcp_adapters.client import MultiServerMCPClient

async def main():
    tools = {tool.name: tool for tool in await MultiServerMCPClient(json.loads(sys.argv[1])).get_tools()}
    print("RESULTS", json.dumps([await tools[name].ainvoke(given) for name, given in json.loads(sys.argv[2])]))

asyncio.run(main())
"""


class Model(BaseHTTPRequestHandler):
    """Makes the steps' calls in turn, in the form of the API that is asked, and then repeats the results."""

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = _gemini if "contents" in body else _responses if "input" in body else _chat
        data = "".join(f"data: {json.dumps(event)}\n\n" for event in reply(body)).encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: object) -> None:
        pass


def _next(names: list[str], results: list[Any]) -> tuple[str, dict[str, str]] | str:
    if len(results) < len(STEPS):
        wanted, arguments = STEPS[len(results)]
        if name := next((name for name in names if name.endswith(wanted)), None):
            return name, arguments
    return f"RESULTS {json.dumps(results)}"


def _gemini(body: dict[str, Any]) -> Iterator[object]:
    names = [one["name"] for group in body.get("tools", ()) for one in group.get("functionDeclarations", ())]
    parts = (part for turn in body["contents"] for part in turn["parts"])
    step = _next(names, [part["functionResponse"]["response"] for part in parts if "functionResponse" in part])
    said = {"text": step} if isinstance(step, str) else {"functionCall": {"name": step[0], "args": step[1]}}
    yield {"candidates": [{"content": {"role": "model", "parts": [said]}, "finishReason": "STOP"}]}


def _responses(body: dict[str, Any]) -> Iterator[object]:
    spaces = {one["name"]: group.get("name") for group in body.get("tools", ()) for one in group.get("tools", ())}
    results = [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]
    step = _next([*spaces, *(tool.get("name", "") for tool in body.get("tools", ()))], results)
    if isinstance(step, str):
        item: dict[str, Any] = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": step}],
        }
    else:
        item = {"type": "function_call", "call_id": f"call_{len(results)}", "name": step[0]}
        item |= {"arguments": json.dumps(step[1]), "namespace": spaces.get(step[0])}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "reply"}}


def _chat(body: dict[str, Any]) -> Iterator[object]:
    results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    step = _next([tool["function"]["name"] for tool in body.get("tools", ())], results)
    delta: dict[str, Any] = {"content": step}
    if not isinstance(step, str):
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{len(results)}", "type": "function", "function": function}]}
    yield {"choices": [{"index": 0, "delta": delta, "finish_reason": "stop" if "content" in delta else "tool_calls"}]}


def command_of(client: str, entry: str, home: Path, model: str) -> tuple[list[str | Path], dict[str, str]]:
    """The entry goes into the client's config as it was printed. All else only points the client at the model."""
    programs = CACHE / "node_modules"
    if client == "langchain":
        return [CACHE / "python/bin/python", "-c", LANGCHAIN, entry, json.dumps(STEPS)], {}
    if client == "codex":
        (home / ".codex").mkdir()
        provider = f'[model_providers.ours]\nname = "ours"\nbase_url = "{model}/v1"\nwire_api = "responses"\n'
        (home / ".codex/config.toml").write_text(f'model = "scripted"\nmodel_provider = "ours"\n{provider}{entry}\n')
        return [programs / ".bin/codex", "exec", "--skip-git-repo-check", "Go."], {}
    if client == "gemini":
        (home / ".gemini").mkdir()
        signed_in = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        (home / ".gemini/settings.json").write_text(json.dumps(json.loads(entry) | signed_in))
        variables = {"GEMINI_API_KEY": "none", "GOOGLE_GEMINI_BASE_URL": model, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return [programs / ".bin/gemini", "--model", "scripted", "--yolo", "--prompt", "Go."], variables
    ours = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{model}/v1"}, "models": {"scripted": {}}}
    (home / "opencode.json").write_text(json.dumps(json.loads(entry) | {"provider": {"ours": ours}}))
    return [programs / "opencode-linux-x64/bin/opencode", "run", "--model", "ours/scripted", "Go."], {}


def works(client: str, model: str) -> bool:
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        env = {"HOME": name, "PATH": f"{Path(shutil.which('node') or '').parent}:{os.defpath}"}
        serve = [sys.executable, "-m", "toolhall", "serve", "--port", "0", "--client", client]
        with subprocess.Popen(serve, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as host:
            try:
                assert host.stderr
                said = "".join(iter(lambda: "" if (line := host.stderr.readline()).startswith("TOKEN") else line, ""))  # type: ignore[union-attr]
                words, variables = command_of(
                    client, said.partition("Paste into your client:\n")[2].strip(), home, model
                )
                done = subprocess.run(
                    words,
                    cwd=home,
                    env=env | variables,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    timeout=400,
                )
            finally:
                host.terminate()
    results = done.stdout.rpartition("RESULTS")[2]
    passed = "RESULTS" in done.stdout and "42" in results and "a heron" in results and "error" not in results.lower()
    print(f"{client}: {'works' if passed else f'FAILED {done.stdout[-2000:]} {done.stderr[-2000:]}'}", flush=True)
    return passed


def install() -> None:
    flags = ["--loglevel=error", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts", "--save-exact"]
    if not (CACHE / "node_modules/.bin/codex").exists():
        subprocess.run(["npm", "install", "--prefix", CACHE, *flags, *FROM_NPM], check=True)
    if not (CACHE / "python").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", CACHE / "python"], check=True)
        subprocess.run([*uv, "pip", "install", "--python", CACHE / "python", *FROM_PYPI], check=True)


def main(arguments: list[str]) -> int:
    if arguments[:1] != ["--inside"]:
        install()
        return subprocess.run(
            [*ISOLATED, sys.executable, "-m", "scripts.try_clients", "--inside", *arguments]
        ).returncode
    raise_loopback()
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        clients = arguments[1:] or ["langchain", "codex", "gemini", "opencode"]
        passed = [works(client, f"http://127.0.0.1:{server.server_port}") for client in clients]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
