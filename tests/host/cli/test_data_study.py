"""From nothing to a run: `plan` lists what is missing, and `data fetch STUDY` gets it from makers on loopback."""

import hashlib
import io
import json
import tarfile
from dataclasses import replace
from importlib.util import find_spec
from urllib.parse import urlsplit

import pytest

from tests.support import sites
from tests.support.cli import in_process, toolhall
from tests.support.coding import HARBOR
from tests.support.needs import ROOT, missing, shared
from tests.support.sandboxes import no_backend  # noqa: F401
from tests.support.sites import Page, serve_site
from toolhall.host.records.tasks import Source
from toolhall.host.study.sources import load_suite
from toolhall.tasks import SUITES, mathhay, mcpbench, swebench, terminal_bench

QUESTION = {
    "task_type": "3s3d",
    "Documents": ["<own>"],
    "Task": {"question": "How much?", "solution": "1", "answer": 1},
    "Irrelevant_Documents_Indexs": [1],
}
MODEL = '[[models]]\nname = "openai/agent"\nbase_url = "http://127.0.0.1:9/v1"\n[tools]\nonly = "math"\nview = "task"\n'


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLHALL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache/data"


@pytest.fixture
def mirror(monkeypatch):
    """Serves a suite's own downloads with these contents, in their order. None is absent."""
    with serve_site({}) as site:

        def serve(module, *contents):
            downloads = []
            for download, content in zip(module.suite.downloads, contents, strict=True):
                path = urlsplit(download.url).path
                site.pages[path] = Page(status=404) if content is None else Page(content)
                sha256 = download.sha256 and hashlib.sha256(content or b"").hexdigest()
                downloads.append(download.model_copy(update={"url": site.url + path, "sha256": sha256}))
            monkeypatch.setattr(module, "suite", replace(module.suite, downloads=downloads))

        yield serve


def encoded(value):
    return json.dumps(value).encode()


def archive(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"terminal-bench-91e1/{name}")
            member.size, member.mode = len(text.encode()), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.mark.usefixtures("no_backend")
def test_plan_lists_all_that_the_papers_study_lacks(monkeypatch):
    for key in ("GEMINI_API_KEY", "SERPER_API_KEY"):
        monkeypatch.delenv(key, raising=False)
    given = f"tasks.7.data={shared('data/mcpbench')}"
    lines = in_process("plan", ROOT / "examples/general-agentbench.toml", "--set", given, code=2).stderr.splitlines()
    suites = ("browsecomp", "webvoyager", "swebench", "mathhay", "tau2")
    wanted = [f"toolhall data fetch {suite}" for suite in suites] + ["'terminal-bench' has no data"]
    wanted += ["'swebench' run in container images", "'terminal-bench' run in container images"]
    wanted += ["GEMINI_API_KEY", "gpt-6-luna needs an API key", "gpt-6.2-sol needs an API key", "SERPER_API_KEY"]
    wanted += ["49 skipped, of 52 in mcpbench. The pool lacks these servers: Bibliomantic, BioMCP, "]
    assert [sum(words in line for line in lines) for words in wanted] == [1] * len(wanted)
    assert lines[0] == f"error: the study has {len(wanted)} problems."


def test_every_unknown_id_and_absent_server_is_named(tmp_path):
    rows = [{"id": name, "prompt": "?", "answer": "1", "servers": [name]} for name in ("north", "south")]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "ids.txt").write_text("north\neast\nwest\n")
    entries = ("", 'name = "b"\nids_file = "ids.txt"', 'name = "c"\nids = ["up", "north", "down"]')
    (study := tmp_path / "s.toml").write_text(MODEL + "".join(f'[[tasks]]\nfile = "a.jsonl"\n{e}\n' for e in entries))
    said = in_process("plan", study, code=2).stderr
    assert "has 4 problems" in said
    for words in ("needs 'north'", "needs 'south'", "'east', nor 1 more: 'west'", "'up', nor 1 more: 'down'"):
        assert words in said


def test_a_studys_data_is_fetched_past_a_failure_and_what_cannot_be_got_is_said(tmp_path, mirror):
    mirror(mcpbench, None, None, None)
    mirror(mathhay, encoded([QUESTION]), encoded([{"Document": "<first>"}, {"Document": "<second>"}]))
    entries = '[[tasks]]\nsuite = "mcpbench"\n[[tasks]]\nsuite = "mathhay"\njudge = "anthropic/judge"\n'
    (study := tmp_path / "s.toml").write_text(MODEL + entries)
    said = in_process("data", "fetch", study, code=1).stderr
    for words in ("1 download(s) failed", "status 404", "[2/2] Downloading", "ANTHROPIC_API_KEY is not set"):
        assert words in said
    assert "There is no checksum for documents.json" in said

    study.write_text(MODEL + '[[tasks]]\nsuite = "mathhay"\n')
    assert "has all that it needs" in in_process("data", "fetch", study).stderr
    planned = in_process("plan", study).stdout
    assert ("<first>" in planned, "ond>" in planned, "stand-ins" in planned) == (False, True, False)


@pytest.mark.parametrize(("pool", "code", "why"), [(None, 1, "There is no"), (b"[]", 0, "has 0 documents")])
def test_mathhay_runs_on_stand_ins_if_the_makers_pool_is_absent_or_short(mirror, pool, code, why):
    mirror(mathhay, encoded([QUESTION]), pool)
    in_process("data", "fetch", "mathhay", code=code)
    first, *_ = load_suite("mathhay", Source("test")).caveats
    assert why in first
    assert "stand-ins" in first


def test_one_folder_of_an_archive_is_unpacked_whole_or_not_at_all(mirror, cache):
    assert "91e10457b5410f16c44364da1a34cb6de8c488a5" in terminal_bench.suite.downloads[0].url
    files = {f"tasks/boat/{name}": text for name, text in HARBOR.items()} | {"README.md": "Other."}
    for broken in (archive(files)[:-40], archive(files | {"tasks/../../../../out": "!"}), archive({"a": "b"})):
        mirror(terminal_bench, broken)
        assert "its folder tasks, unpacked, as" in in_process("data", "fetch", "terminal-bench", code=1).stderr
        assert {path.name for path in cache.parent.rglob("*")} <= {"data", "terminal-bench", ".lock"}
    mirror(terminal_bench, archive(files))
    assert "no checksum" in in_process("data", "fetch", "terminal-bench").stderr
    folder = cache / "terminal-bench"
    assert {path.name for path in folder.iterdir()} <= {"tasks", ".lock"}
    assert {name: (folder / "tasks/boat" / name).read_text() for name in HARBOR} == HARBOR
    assert (folder / "tasks/boat/tests/test.sh").stat().st_mode & 0o100
    assert "1 of 1 file(s) are already there" in in_process("data", "fetch", "terminal-bench").stderr


def test_a_file_on_the_hub_comes_through_its_endpoint_with_its_token(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(sites._Handler, "do_HEAD", sites._Handler.do_GET, raising=False)
    (download,) = swebench.suite.downloads
    path = urlsplit(download.url).path
    found = Page("rows", headers={"ETag": '"1"', "X-Repo-Commit": path.split("/")[5]})
    replies = iter([Page(status=429, headers={"Retry-After": 0})])
    with serve_site({path: lambda visit: next(replies, found)}) as hub:
        env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hub"), "HF_TOKEN": "hf_own", "HF_HUB_OFFLINE": "0"}
        said = toolhall("data", "fetch", "swebench", env=env).stderr
    assert (cache / "swebench" / download.path).read_text() == "rows"
    assert {visit.headers["Authorization"] for visit in hub.visits if visit.path == path} == {"Bearer hf_own"}
    assert f"There is no checksum for {download.path}" in said


def test_the_images_of_the_chosen_tasks_are_listed_and_pulled(tmp_path, monkeypatch):
    if not find_spec("swebench"):
        missing("needs the swebench extra")
    chosen = ["django__django-16877", "sympy__sympy-23950"]
    first, second = (f"swebench/sweb.eval.x86_64.{name.replace('__', '_1776_')}" for name in chosen)

    def pull(visit):
        if (image := visit.query["fromImage"]) == second and not engine.has_room:
            return Page('{"message": "no space left on device"}', 500)
        engine.pages[f"/v1.44/images/{image}:latest/json"] = "{}"
        return "{}"

    pages = {f"/v1.44/{path}": "[]" for path in ("containers/json", "images/json", "networks")}
    pages |= {"/version": '{"ApiVersion": "1.44"}', "/v1.44/volumes": '{"Volumes": []}', "/v1.44/images/create": pull}
    data = json.dumps(str(shared("data/swebench/verified_sample.jsonl")))
    entry = f'[[tasks]]\nsuite = "swebench"\ndata = {data}\nids = {json.dumps(chosen)}\n'
    (study := tmp_path / "s.toml").write_text(MODEL.replace('"math"', '["terminal", "editor"]') + entry)
    with serve_site(pages) as engine:
        monkeypatch.setenv("DOCKER_HOST", engine.url.replace("http", "tcp"))
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        assert f"Docker lacks 2 image(s) of swebench: {first}:latest, " in in_process("plan", study).stdout
        engine.has_room = False
        said = in_process("data", "fetch", study, code=1).stderr
        assert "no space left on device" in said
        assert f"Docker lacks 1 image(s) of swebench: {second}" in said
        engine.has_room = True
        assert "has all that it needs" in in_process("data", "fetch", study).stderr
    assert [visit.query["fromImage"] for visit in engine.visits if "fromImage" in visit.query] == [
        first,
        second,
        second,
    ]


def test_only_the_known_files_lack_a_checksum():
    unchecked = {name for name in SUITES.bundled if not all(one.sha256 for one in SUITES.get(name, "").downloads)}
    assert unchecked == {"mathhay", "swebench", "terminal-bench"}
