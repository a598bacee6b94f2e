"""The rows of the table, further headers, and a provider of the user's own."""

import json
import re

import pytest
from opentelemetry.semconv._incubating.attributes.gen_ai_attributes import GenAiProviderNameValues

from tests.support.any_api import counts, results, stored, study_of
from tests.support.cli import toolhall
from tests.support.providers import failure, serve_openai
from tests.support.studies import is_judging, run
from toolhall.host.models import make_model
from toolhall.host.models.providers import PROVIDERS, vendor_of
from toolhall.host.records.errors import InputError, RunError
from toolhall.host.records.models import ModelSpec

KEYS = {
    "gemini": "GEMINI_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "huggingface": "HF_TOKEN",
    "ollama": "OLLAMA_API_KEY",
    "vllm": "VLLM_API_KEY",
}
TWICE = '[parallel]\nk = 2\nselectors = ["majority"]'


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize("prefix", KEYS)
async def test_each_row_sends_its_own_key_and_nothing_of_openais(tmp_path, monkeypatch, prefix, has_key):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "only-for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer only-for-openai\nX-Gate: only-for-openai")
    monkeypatch.setenv(KEYS[prefix], "the-rows-key" * has_key)
    with serve_openai(counts, key="the-rows-key" if has_key else "EMPTY") as server:
        await run(study_of(tmp_path, f"{prefix}/maker/model", server.base_url))
    assert results(tmp_path) == [("completed", 1)]
    assert {body["model"] for body in server.requests} == {"maker/model"}
    assert "only-for-openai" not in str(server.headers)


@pytest.mark.parametrize("prefix", ["gemini", "deepseek", "openrouter", "huggingface"])
def test_a_service_asks_for_its_own_key(monkeypatch, prefix):
    monkeypatch.setenv("OPENAI_API_KEY", "only-for-openai")
    monkeypatch.delenv(KEYS[prefix], raising=False)
    with pytest.raises(InputError, match=f"Export {KEYS[prefix]}"):
        make_model(ModelSpec(name=f"{prefix}/m"), "here").check()


def judged(body):
    return json.dumps({"verdict": "correct"}) if is_judging(body) else counts(body)


@pytest.mark.slow
def test_headers_are_sent_by_a_run_and_by_a_later_select_and_never_stored(tmp_path):
    headers = 'headers = { X-Team = "lab", X-Gate = "Token ${GATE}" }'
    env = {"GATE": "opens-the-gate"}
    with serve_openai(judged) as server:
        study = study_of(tmp_path, "vllm/m", server.base_url, headers, TWICE)
        assert "needs GATE" in toolhall("run", study, "--out", tmp_path / "run", code=2).stderr
        toolhall("run", study, "--out", tmp_path / "run", env=env)
        toolhall("select", tmp_path / "run", "--selector", "pointwise", env=env)
    assert any(map(is_judging, server.requests))
    assert {(one["x-team"], one["x-gate"]) for one in server.headers} == {("lab", "Token opens-the-gate")}
    assert b"${GATE}" in stored(tmp_path)
    assert b"opens-the-gate" not in stored(tmp_path)


@pytest.mark.slow
def test_a_secret_written_in_a_header_is_not_stored_and_no_stand_in_is_sent_later(tmp_path):
    with serve_openai(judged) as server:
        study = study_of(tmp_path, "vllm/m", server.base_url, 'headers = { X-Api-Key = "written-in-full" }', TWICE)
        toolhall("run", study, "--out", tmp_path / "run")
        assert b"written-in-full" not in stored(tmp_path)
        assert "${VARIABLE}" in toolhall("select", tmp_path / "run", "--selector", "pointwise", code=2).stderr
    assert {one["x-api-key"] for one in server.headers} == {"written-in-full"}


@pytest.mark.slow
def test_a_provider_of_the_users_own_runs_and_judges_later(tmp_path):
    with serve_openai(judged, key="acmes-own-key") as server:
        line = f"acme = toolhall.Provider(base_url={server.base_url!r}, key_env='ACME_KEY')"
        (tmp_path / "mine.py").write_text(f"import toolhall\n{line}\n")
        study, env = study_of(tmp_path, "mine.py:acme/big/model", body=TWICE), {"ACME_KEY": "acmes-own-key"}
        toolhall("run", study, "--out", tmp_path / "run", env=env)
        toolhall("select", tmp_path / "run", "--selector", "pointwise", env=env)
    assert results(tmp_path) == [("completed", 1)] * 2
    assert any(map(is_judging, server.requests))
    assert {body["model"] for body in server.requests} == {"big/model"}


OWN_CLIENT = """
import openai, toolhall

tokens = [f"acme-token-{number}" for number in (2, 1)]

async def token():
    return tokens.pop()

acme = toolhall.Provider(client=lambda api_key, **settings: openai.AsyncOpenAI(api_key=token, **settings))
"""


async def test_a_users_own_client_makes_every_request_and_its_failure_stops_the_run(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_CLIENT)
    with serve_openai(lambda body: failure(500) if len(body["messages"]) > 2 else counts(body)) as server:
        study = study_of(tmp_path, "mine.py:acme/m", server.base_url)
        with pytest.raises(RunError, match=r"made no request \(IndexError"):
            await run(study)
    assert [one["authorization"] for one in server.headers] == ["Bearer acme-token-1", "Bearer acme-token-2"]
    assert results(tmp_path) == []


def test_spans_name_a_provider_as_the_convention_does():
    known = {value.value for value in GenAiProviderNameValues}
    names = {prefix: vendor_of(f"{prefix}/m") for prefix in PROVIDERS}
    # The convention has no value for these, and allows one of our own where none applies.
    assert {name for name in names.values() if name not in known} == {"openrouter", "huggingface", "ollama", "vllm"}
    assert [names[prefix] for prefix in names if re.match("openai|azure", prefix)] == ["openai"] * 2 + [
        "azure.ai.openai"
    ] * 2
    assert vendor_of("private/folder/mine.py:acme/m") == "acme"
