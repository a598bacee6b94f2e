"""Task files from a hub, through the hub's own client and a loopback server."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.cli import toolhall
from tests.support.file_studies import study_on
from tests.support.providers import serve_openai
from tests.support.studies import report

COMMIT = "c0ffee" * 6 + "abcd"
ROW = {"question": "What is 6 * 7?", "answer": "6 * 7 = <<6*7=42>>42\n#### 42"}
FILES = {
    "main/test.jsonl": ROW,
    "function.jsonl": ROW | {"grader": "checks.py:grade"},
    "module.jsonl": {"stages": [ROW | {"grader": {"name": "checks:grade"}}]},
    "rubric.jsonl": ROW | {"grader": "rubric"},
    "files.jsonl": ROW | {"files": ["checks.py"]},
    "large.jsonl": ROW,
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        revision, _, name = self.path.removeprefix("/datasets/owner/sums/resolve/").partition("/")
        found = revision in ("main", COMMIT) and name in FILES
        data = json.dumps(FILES[name]).encode() if found else b""
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", str(2**40 if name == "large.jsonl" else len(data)))
        self.send_header("ETag", f'"{hashlib.sha1(data).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        if not found:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hub")}
        server.shutdown()


@pytest.mark.slow
def test_a_run_records_the_revision_and_resumes_without_the_hub(hub, tmp_path):
    with serve_openai(lambda body: "Answer: 42") as server:
        study = study_on(tmp_path, "hf://datasets/owner/sums/main/test.jsonl", server.base_url)
        toolhall("run", study, env=hub)
        toolhall("run", study, env=hub | {"HF_HUB_OFFLINE": "1"})
    (cell,) = report(tmp_path / "runs/study")["cells"]
    assert (cell["suite"], cell["mean"]["value"], len(server.requests)) == ("test", 1, 1)
    assert cell["origin"] == f"hf://datasets/owner/sums@{COMMIT}/main/test.jsonl"


@pytest.mark.slow
def test_init_pins_the_revision(hub, tmp_path):
    toolhall("init", tmp_path / "new", "--tasks", "hf://datasets/owner/sums/main/test.jsonl", env=hub)
    assert f"sums@{COMMIT}/main" in (tmp_path / "new/study.toml").read_text()
    assert "What is 6 * 7?" in toolhall("plan", tmp_path / "new", env=hub).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("function.jsonl", "can name no code to run"),
        ("module.jsonl", "can name no code to run"),
        ("rubric.jsonl", "can name no code to run"),
        ("files.jsonl", "can name no other file"),
        ("large.jsonl", "larger than the limit"),
        ("absent.jsonl", "the hub has no such file"),
        ("*.jsonl", "names no single file"),
    ],
)
def test_what_is_refused(hub, tmp_path, name, words):
    (tmp_path / "checks.py").write_text("open('ran', 'w').close()\ndef grade(answer): return True")
    study = study_on(tmp_path, f"hf://datasets/owner/sums/{name}")
    assert words in toolhall("plan", study, code=2, env=hub, cwd=tmp_path).stderr
    assert not (tmp_path / "ran").exists()
