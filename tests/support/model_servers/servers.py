"""Starting each server. They end with the namespace, outside which neither may run."""

import os
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

from tests.support.clusters import raise_loopback

HERE = Path(__file__).parent
PORT = 8080
THREADS = 1


def llama_server(program, weights, window, home):
    """With OWN_TEMPLATE set it uses the model's, which has no place for tools."""
    options = f"--port {PORT} --ctx-size {window} --parallel 1 --threads {THREADS} --jinja --offline".split()
    template = [] if os.environ.get("OWN_TEMPLATE") else ["--chat-template-file", HERE / "tools.jinja"]
    command = [program, "--model", weights, *template, *options]
    _start(command, home, "/health", {})


def ollama(program, weights, window, home):
    """A window of 0 leaves it its default."""
    _start([program, "serve"], home, "/api/version", {"OLLAMA_CONTEXT_LENGTH": str(window)} if window else {})
    template = (HERE / "tools.gotmpl").read_text()
    (home / "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{template}"""\nPARAMETER num_thread {THREADS}\n')
    create = [program, "create", "small"]
    subprocess.run(create, cwd=home, env=_environment(home), capture_output=True, check=True, timeout=60)


BY_PROGRAM = {"llama-server": llama_server, "ollama": ollama}


def _environment(home):
    own = {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{PORT}", "OMP_NUM_THREADS": str(THREADS)}
    return {"PATH": os.defpath, **own}


def _start(command, home, health, variables):
    raise_loopback()
    home.mkdir()
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(command, env=_environment(home) | variables, stdout=log, stderr=log)
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{PORT}{health}", timeout=5):
            return
        time.sleep(0.1)
    raise RuntimeError(f"the server did not start: {(home / 'server.log').read_text()[-3000:]}")
