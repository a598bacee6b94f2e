"""The project's own small parsers, each against a writer or an independent reader."""

import json
import math
import os
from contextlib import suppress
from decimal import Decimal
from fnmatch import fnmatchcase
from fractions import Fraction
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from toolhall.host.oversight.paths import Place, real
from toolhall.host.pool.only import Only
from toolhall.host.pool.registry.variables import Variables
from toolhall.host.pool.upstream.events import Events
from toolhall.host.pool.upstream.lines import Lines
from toolhall.host.records.errors import InputError, SandboxError, ToolError
from toolhall.host.records.quantities import Tokens
from toolhall.host.sandbox.buildkit import for_classic_builder
from toolhall.host.sandbox.dockerfile import rebase
from toolhall.host.study.changes import changed
from toolhall.servers._lib.csv_files import csv_text, guarded, read_table
from toolhall.servers._lib.expressions import Numeric, symbolic
from toolhall.servers.house import pddl
from toolhall.tasks.agentbench.browse.tournament import read_reply
from toolhall.tasks.agentbench.db.scoring import items
from toolhall.tasks.file.numerals import Numerals
from toolhall.tasks.file.rows import Row
from toolhall.verifiers.judge import read_verdict, verdict_schema

TOKENS = TypeAdapter(Tokens)


def soup(*pieces, most=8):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def chunks(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@given(st.integers(1, 10**12), soup(*"019.,_ kMb-e²٣"))
def test_token_quantities(count, noise):
    for text in (f"{count:_}", f"{Decimal(count).scaleb(-3):f}k", f" {Decimal(count).scaleb(-9):f} B"):
        assert TOKENS.validate_python(text) == count
    with pytest.raises(ValidationError, match="limit"):
        TOKENS.validate_python(f"{count + 10**6}b")
    with suppress(ValidationError):
        assert TOKENS.validate_python(noise) > 0


@given(
    st.decimals(-(10**9), 10**9, places=2), st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]), soup(*"0129.,' -e")
)
def test_gold_numerals(number, marks, noise):
    def plain(text):
        return Numerals([text]).plain(Row("t", "line 1", {}, ";", {"answer": text}))

    assert Decimal(plain(f"{number:,}".translate(str.maketrans(",.", marks)))) == number
    with suppress(InputError):
        assert list(filter(str.isdigit, plain(noise))) == list(filter(str.isdigit, noise))


@given(st.integers(0, 10**9) | st.booleans() | soup(*"a\"'\\=[é "), soup(*'ab.=[]{,"1', "9" * 5000))
def test_set(value, noise):
    written = tomli_w.dumps({"a.2.b": value}).partition(" = ")[2]
    assert changed({"a": [{}, {"c": 1}]}, [f"a.2.b={written}"]) == {"a": [{}, {"c": 1, "b": value}]}
    for change in (noise, f"a.{noise}.b=1", f"b={noise}"):
        with suppress(InputError):
            assert changed({"a": [{}]}, [change]) != {"a": [{}]}


@given(st.lists(st.tuples(soup(*"a{}:-\\"), st.booleans()), max_size=3), soup("${", "}", ":-", "env:", "V_", "$"))
def test_registry_variables(parts, noise):
    variables = Variables(Path(), fallback={"V_": f"<{noise}>"})
    text = "".join(plain + ("${env:V_}" if known else "${UNSET_:-a:-b}") for plain, known in parts)
    assert variables.expand(text, "f") == "".join(plain + (f"<{noise}>" if known else "a:-b") for plain, known in parts)
    with suppress(InputError):
        assert "${V_}" not in variables.expand(noise, "f").replace(f"<{noise}>", "")


@given(st.lists(soup(*"ab_*?[]", "__", most=4), max_size=4), soup(*"ab", most=2).map("a{}".format), soup(*"ab", most=2))
def test_only(patterns, server, tool):
    only, names = Only(patterns), (server, f"{server}__{tool}")
    kept = [not patterns or any(fnmatchcase(name, pattern) for pattern in patterns) for name in names]
    assert list(map(only.keeps, names)) == kept
    assert only.could_keep_from(server) or not any(kept)
    assert Only([names[1]]).could_keep_from(server)
    assert not Only([names[1]]).could_keep_from(f"{server}b")


@given(
    st.lists(st.tuples(st.sampled_from(["message", "ping"]), soup(*"a:é \n", "data:").map("{{{}".format)), max_size=3),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.integers(1, 9),
)
def test_events_and_lines_however_the_stream_is_cut(sent, end, size):
    text = "".join(f": hi\nevent:{kind}\ndata: " + data.replace("\n", "\ndata: ") + "\n\n" for kind, data in sent)
    events, stream = Events(), text.replace("\n", end).encode("utf-8-sig")
    got = [(kind.decode(), held.data.decode()) for part in chunks(stream, size) for kind, held in events.feed(part)]
    assert got == sent

    class Peer(list):
        def receive(self, data, _):
            self.append(json.loads(data))

    lines, messages = Lines(peer := Peer()), [{kind: data} for kind, data in sent]
    for part in chunks("".join(f"log\n{json.dumps(one)}\r\n" for one in messages).encode(), size):
        lines.feed(part)
    assert peer == messages


@given(soup("So. ", '{"verdict": "no"}', "\n", "{", '"', "```"), st.sampled_from(["\n{}", "\n```json\n{}\n```\n"]))
def test_verdicts(thoughts, form):
    schema = verdict_schema({"type": "string", "enum": ["yes", "no"]})
    assert read_verdict(thoughts + form.format('{"why": "}", "verdict": "Yes"}'), schema) == {"verdict": "yes"}
    assert read_verdict(thoughts, schema) in (None, {"verdict": "no"})


def _joined(parts):
    (left, a), sign, (right, b) = parts
    return f"({left} {sign} {right})", {"+": a + b, "-": a - b, "*": a * b, "\xd7": a * b}[sign]


FORMULAS = st.recursive(
    st.sampled_from([("x", 3), ("0.1", Fraction(1, 10)), ("-x^2", -9), ("1/4", Fraction(1, 4)), ("abs(-2)", 2)]),
    lambda inner: st.tuples(inner, st.sampled_from("+-*\xd7"), inner).map(_joined),
    max_leaves=5,
)


@given(FORMULAS, soup(*"x2()^/,.[' ", "log", "lambda:", most=6))
def test_expressions(formula, noise):
    text, value = formula
    assert Fraction(str(symbolic(text).subs("x", 3))) == value
    assert math.isclose(Numeric(text)({"x": 3}), value, abs_tol=1e-9)
    with suppress(ToolError):
        assert Numeric(noise)({"x": 3}).shape == ()


@given(
    st.lists(soup("a", " ", "\\", "'", '"', "# c", "FROM x", "<<EOF", most=3), min_size=1, max_size=3),
    soup("RUN ", "COPY ", "SHELL ", "--x ", "<<E", "\nE", "\\\n", "\n", "[", "'"),
)
def test_dockerfiles(body, noise):
    script = "\n".join([*body, ""])
    text = f"ARG B=debian\nFROM $B AS one\nRUN --link \\\n# c\n <<'EOF'\n{script}EOF\nFROM one"
    _, base, run, stage = rebase(for_classic_builder(text, "f"), {}, "local/{}".format).split("\n")
    assert (base, stage) == ("FROM local/debian AS one", "FROM one")
    assert json.loads(run.removeprefix("RUN ")) == ["/bin/sh", "-c", script]
    with suppress(SandboxError):
        assert for_classic_builder(f"FROM a\n{noise}", "f").startswith("FROM a\n")


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    root = tmp_path_factory.mktemp("paths").resolve()
    (root / "a/b").mkdir(parents=True)
    (root / "down").symlink_to("a/b")
    (root / "a/up").symlink_to(root)
    return root


@given(soup("a/", "b/", "down/", "up/", "../", "./", "a//", most=6))
def test_paths_lead_where_the_system_says(linked, path):
    found, truth = real(path, linked), Path(os.path.realpath(linked / path))
    assert linked / found == truth
    assert Place("a/b", anywhere=False, holders=False).has(found) == truth.is_relative_to(linked / "a/b")


@given(
    st.lists(st.lists(soup(*"a,;\"'=-\n", most=4).map("{}z".format), min_size=2, max_size=2), max_size=3),
    soup(*'a,;"\n1'),
)
def test_workspace_tables(rows, noise):
    assert read_table(csv_text([["a", "b"], *(map(guarded, row) for row in rows)]), "t")[1] == [
        [cell.strip() for cell in row] for row in rows
    ]
    with suppress(ToolError):
        kinds, found = read_table(noise, "t")
        assert all(len(row) == len(kinds) for row in found)


GOALS = st.recursive(
    st.sampled_from([("(on a)", True), ("(ON b)", False), ("(exists (?t - thing) (on ?t))", True)])
    | st.just(("(forall (?t - thing) (on ?t)) ; (no\n", False)),
    lambda inner: st.one_of(
        inner.map(lambda one: (f"(not {one[0]})", not one[1])),
        st.tuples(inner, inner).map(lambda two: (f"(and {two[0][0]}{two[1][0]})", two[0][1] and two[1][1])),
        st.tuples(inner, inner).map(lambda two: (f"(or {two[0][0]}\n{two[1][0]})", two[0][1] or two[1][1])),
    ),
    max_leaves=5,
)


@given(GOALS, st.integers(0, 90), soup("(", ")", " - ", " ?x ", "not", most=3))
def test_game_files(goal, at, noise):
    text = f"(define (:objects a b - thing) (:init (on a)) (:goal {goal[0]}))"
    assert (problem := pddl.parse(text)).reached(problem.facts) == goal[1]
    with suppress(ValueError):
        assert pddl.parse(text[:at] + noise + text[at + 2 :]).reached(frozenset()) in (True, False)


@given(st.lists(soup(*"aé,'\"[]\\", most=4), max_size=3), st.sampled_from("ABCDEF"))
def test_agents_lists_and_choices(values, letter):
    assert items(json.dumps(values)) == items(repr(values)) == items(repr([(value,) for value in values])) == values
    typed = "".join(values)
    assert read_reply(f"Answer: {letter}.\nAction: TYPE\nValue: {typed}") == (letter, f"TYPE {typed}".strip())
