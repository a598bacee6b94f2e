"""A person's own folder, and files as their programs save them."""

import io
import json
import stat
import tarfile
import tracemalloc
import zipfile
from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest

from tests.support.samples import zipped
from toolhall.host.pool import cap
from toolhall.host.records.tools import ToolResult
from toolhall.host.workspace import files as disk
from toolhall.servers import editor

TREE = ["a.py", "b.ts", "c.md", "src/d.py", "src/deep/e.py"]


def lay(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data.encode() if isinstance(data, str) else data)


@pytest.mark.parametrize(
    ("folder", "pattern", "found"),
    [
        (".", "*.{py,ts}", "a.py b.ts src/d.py src/deep/e.py"),
        (".", "src/**/*.py", "src/d.py src/deep/e.py"),
        (".", "src/*.py", "src/d.py"),
        ("/workspace/src", "deep/*", "src/deep/e.py"),
        ("/workspace", "./*.py", "a.py"),
    ],
)
async def test_globs(ok, root, folder, pattern, found):
    lay(root, dict.fromkeys(TREE, ""))
    assert await ok("files__list", folder=folder, pattern=pattern) == "\n".join(f"{p} (0 bytes)" for p in found.split())


async def test_paths(ok, refused, root, tmp_path):
    await ok("files__write", path="/workspace/t.txt", text="one")
    assert await ok("files__read", path="/workspace/t.txt") == (root / "t.txt").read_text() == "one"
    (root / "t.txt").chmod(0o755)
    await ok("files__copy", path="t.txt", to="backup/")
    assert stat.S_IMODE((root / "backup/t.txt").stat().st_mode) == 0o755
    for path in ("~/t.txt", "C:\\t.txt", "/workspace/../t.txt", "/workspaces/t.txt"):
        assert "outside" in await refused("files__write", path=path, text="")
    lay(tmp_path, {"secret": "secret"})
    (root / "loop").symlink_to("loop")
    (root / "door").symlink_to(tmp_path)
    await refused("files__read", path="loop/../door/secret")


async def test_a_repository_is_searched_without_its_packages_and_says_so(ok, root, monkeypatch):
    monkeypatch.setattr(disk, "WALK_ENTRIES", 10)
    lay(root, {"a.py": "x = 42", ".github/ci.yml": "42"} | {f"node_modules/{n}.py": "42" for n in range(11)})
    assert (await ok("files__list", pattern="*.py")).startswith("a.py (6 bytes)\n[1 not entered")
    assert "nearest 10 entries" in await ok("files__list", folder="node_modules")
    note = "[2 not searched, unless you name them: .github/, node_modules/]"
    assert await ok("files__grep", pattern="[[:digit:]]{2}") == f"a.py:1:x = 42\n{note}"
    assert await ok("files__grep", pattern="42", path=".github") == ".github/ci.yml:1:42"


async def test_kept_results_have_a_limit_and_the_newest_stay(episode, root, monkeypatch):
    monkeypatch.setattr(cap, "ALL_KEPT_BYTES", 3000)
    lay(root, {".toolhall/own.txt": "x"})
    for digit in "0123456789":
        cap.cap(ToolResult.of(digit * 1000), 10, episode)
    assert sorted(path.read_text()[0] for path in (root / ".toolhall").iterdir()) == ["7", "8", "9", "x"]


async def test_ten_lines_of_a_large_file_cost_no_copy_of_it():
    data = b"a line of ten.\n" * 999_999 + "the énd".encode()

    class Files:
        async def read(self, path):
            return data

    tracemalloc.start()
    try:
        shown = await editor.view(Files(), "big.txt", line=999_999, count=10)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert shown == "999999\ta line of ten.\n1000000\tthe énd"
    assert peak < len(data) / 5


async def test_archives_keep_names_and_programs(ok, refused, root):
    lay(root, {"mac.zip": zipped({"cafXX.txt": ""}).replace(b"XX", "é".encode()), "run.sh": "", "file": ""})
    assert json.loads(await ok("archives__list", path="mac.zip")) == {"café.txt": 0}
    with tarfile.open(root / "a.tar", "w") as tar:
        for name in ("PKG-INFO", "./bin/run"):
            (entry := tarfile.TarInfo(name)).mode = 0o755
            tar.addfile(entry, io.BytesIO())
    await ok("archives__extract", path="a.tar", only=["bin/"])
    await ok("archives__create", paths=["bin"], to="b.zip")
    with zipfile.ZipFile(root / "b.zip") as archive:
        assert stat.S_IMODE(archive.getinfo("bin/run").external_attr >> 16) == 0o755
    lay(root, {"c.zip": zipped({"first": "", "file/second": ""})})
    await refused("archives__extract", path="c.zip")
    assert not (root / "first").exists()


SHOP = {"a.xml": "<s><b><n>x</n><p>9</p></b><b><n>y</n><p>30</p></b></s>", "n.xml": '<s xmlns="urn:s"><b/></s>'}


@pytest.mark.parametrize(
    ("expression", "says"),
    [
        ("max_by(s.b, &p).n", "to_number"),
        ("s.b[?p > '20'].n", "to_number"),
        ("s.b[?p == `30`].n", "to_number"),
        ('s.b[?n == "y"].p', "single quotes"),
    ],
)
async def test_a_query_that_would_mislead_is_refused(refused, root, expression, says):
    lay(root, SHOP)
    assert says in await refused("data__query", path="a.xml", expression=expression)


async def test_the_remedy_for_a_query_works_and_a_namespace_is_named(ok, refused, root):
    lay(root, SHOP)
    assert await ok("data__query", path="a.xml", expression="max_by(s.b, &to_number(p)).n") == '"y"'
    assert "//d:" in await refused("data__xpath", path="n.xml", expression="count(//b)")


async def test_changed_yaml_and_toml_mean_what_they_did(ok, root):
    text = 'python: 3.10\nmode: 0644\ncountry: "NO"\non: yes\nnone: null\n'
    lay(root, {"a.yaml": f"{text}a: &a {{n: &n 1}}\nb: *a\n", "a.toml": "day = 2024-01-05\n", "b.toml": "n = 1\n"})
    await ok("data__patch", path="a.yaml", operations=[{"op": "replace", "path": "/a/n", "value": "22:22"}])
    assert (root / "a.yaml").read_text() == f"{text}a:\n  n: '22:22'\nb:\n  n: 1\n"
    await ok("data__merge", path="a.toml", other="b.toml", to="a.toml")
    assert (root / "a.toml").read_text() == "day = 2024-01-05\nn = 1\n"


async def test_code(ok, root):
    cases = "".join(f"        case {case}:\n            return\n" for case in ("1", "2", "_"))
    lay(root, {"m.py": f"import os.path\nimport numpy as np\ndef f(x):\n    match x:\n{cases}if f:\n    pass\n"})
    assert await ok("code__complexity") == "m.py:3: f 3"
    assert await ok("code__references", name="os") == "m.py:1: import os.path"
    assert await ok("code__references", name="np") == "m.py:2: import numpy as np"
    assert (await ok("code__definition", name="m.f()")).startswith("m.py:3:\ndef f")


TEXT = [
    ("text__sort_lines", {"text": "1.5\n-1\n1.25\n-5\n1,000"}, "-5\n-1\n1.25\n1.5\n1,000"),
    ("text__sort_lines", {"text": "3.10\n3.9"}, "3.9\n3.10"),
    ("text__substitute", {"text": "a1", "pattern": "(?<n>[[:digit:]])", "replacement": r"\044\g<n>"}, "a$1"),
    (
        "text__count",
        {"text": "The U.S. paid $1,200.50 - नमस्ते", "commonest": 0},
        {"words": 5, "characters": 32, "lines": 1, "commonest": {}},
    ),
    (
        "html__tables",
        {"html": "<table><tfoot><tr><td>sum</tfoot><tbody><tr><td rowspan=0>a<td>1<tr><td>2</tbody></table>"},
        [[["a", "1"], ["a", "2"], ["sum"]]],
    ),
    (
        "sqltext__references",
        {"sql": "WITH t AS (SELECT a FROM t), U AS (SELECT a FROM t) SELECT a FROM u; INSERT INTO t (b) VALUES (1)"},
        [{"kind": "select", "tables": ["t"], "columns": ["a"]}, {"kind": "insert", "tables": ["t"], "columns": ["b"]}],
    ),
    ("sqltext__lineage", {"sql": "SELECT COUNT(*) AS n FROM t", "column": "n"}, []),
    ("sqltext__lineage", {"sql": "SELECT a FROM t JOIN u ON t.k = u.k", "column": "a"}, ["?.a"]),
]


@pytest.mark.parametrize(("tool", "arguments", "gives"), TEXT)
async def test_text(ok, tool, arguments, gives):
    text = await ok(tool, **arguments)
    assert (text if isinstance(gives, str) else json.loads(text)) == gives


async def test_files_that_differ_only_in_their_line_endings_are_not_called_the_same(ok, root):
    for name, data in {"a": b"one\n", "same": b"one\n", "crlf": b"one\r\n", "open": b"one"}.items():
        (root / name).write_bytes(data)
    said = [await ok("text__diff", path="a", other=other) for other in ("same", "crlf", "open")]
    assert ["line endings" in text for text in said] == [False, True, True]


async def test_a_schemas_formats_are_checked(ok, root):
    (root / "s.json").write_text('{"properties": {"to": {"format": "email"}, "own": {"format": "made-up"}}}')
    (root / "d.json").write_text('{"to": "nobody", "own": "any"}')
    assert await ok("data__validate", path="d.json", schema="s.json") == '/to: "nobody" is not a "email"'


@pytest.mark.parametrize(
    ("tool", "arguments", "says"),
    [
        ("text__substitute", {"text": "a b", "pattern": "(a) (b)", "replacement": "$2 $1"}, r"\g<2>"),
        ("sqltext__format", {"sql": "SELEC a"}, "not a statement"),
        ("sqltext__translate", {"sql": "REPLACE INTO t VALUES (1)", "source": "mysql", "target": "postgres"}, "not a"),
        ("mail__draft", {"path": "a.eml", "to": "Roe, Bo <bo@example.org>", "subject": "", "text": ""}, '"Roe, Bo"'),
        ("word__write", {"path": "a.pdf", "text": "x"}, ".docx"),
    ],
)
async def test_slips_are_refused_with_the_remedy(refused, tool, arguments, says):
    assert says in await refused(tool, **arguments)


async def test_mail_is_read_whole(ok, root):
    outer, inner = EmailMessage(), EmailMessage()
    outer["Subject"], inner["Subject"] = "Fwd", "Bill"
    inner.set_content("Pay 5.")
    outer.set_content("<style>p {}</style><p>Caf&eacute; <b>at</b> nine</p>", "html")
    outer.add_attachment(inner)
    outer.add_attachment("And more.", disposition="inline")
    box = "From a\nSubject: One\n\nHi.\n\nFrom now on, no.\n>From here.\n"
    lay(root, {"a.eml": outer.as_bytes(), "a.mbox": box, "a.vcf": "BEGIN:VCARD\nVERSION:2.1\nN:Roe;Bo\nEND:VCARD\n"})
    text = "Café at nine\nAnd more.\n\n[Attached message]\nsubject: Bill\nPay 5.\n"
    read = json.loads(await ok("mail__read", path="a.eml"))
    assert read == {"subject": "Fwd", "text": text, "attachments": ["attachment.eml"]}
    assert json.loads(await ok("mail__read", path="a.mbox"))["text"] == "Hi.\n\nFrom now on, no.\nFrom here.\n"
    assert json.loads(await ok("mail__read_contacts", path="a.vcf"))[0]["name"] == "Bo Roe"


async def test_a_draft_goes_to_every_address(ok, root):
    await ok("mail__draft", path="b.eml", to="a@example.org; b@example.org", subject="", text="")
    sent = message_from_bytes((root / "b.eml").read_bytes(), policy=policy.default)
    assert [one.addr_spec for one in sent["To"].addresses] == ["a@example.org", "b@example.org"]
