"""The package as users get it: from a wheel or from git, and run outside the checkout."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import toolhall
from tests.support.needs import ROOT, program

UV = [sys.executable, "-m", "uv"]
SHIPPED = ("host/", "servers/", "tasks/", "verifiers/", "registry.json")
HOSTS_OWN = {"annotated_types", "anyio", "filelock", "jsonschema_rs", "orjson", "platformdirs", "sniffio"}
HOSTS_OWN |= {"pydantic", "pydantic_core", "typing_extensions", "typing_inspection"}


def run(*command, cwd=ROOT):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(target, folder):
    run(*UV, "venv", "--python", sys.executable, folder / "venv")
    pins = ("--constraint", ROOT / "constraints.txt")
    run(*UV, "pip", "install", "--python", folder / "venv/bin/python", *pins, target)
    return folder / "venv/bin/toolhall"


def test_every_public_name_loads():
    assert [getattr(toolhall, name).__name__ for name in toolhall.__all__] == toolhall.__all__


def libraries_loaded_by(*command):
    """The installed packages that a Python process imports, by the names of their top modules."""
    code = f"""
import atexit, sys
atexit.register(lambda: print("\\nLOADED", *(
    name for name, module in sys.modules.items() if "site-packages" in (getattr(module, "__file__", None) or "")
)))
{command[0]}"""
    names = run(sys.executable, "-c", code, *command[1:]).rpartition("LOADED")[2].split()
    return {name.partition(".")[0] for name in names if not name.startswith(("_", "toolhall"))}


def test_help_imports_no_library_but_the_command_lines():
    assert libraries_loaded_by("from toolhall.host.cli import main; main()", "--help") == set()
    loaded = libraries_loaded_by("from toolhall.host.cli.application import application; application()")
    assert {"typer"} <= loaded <= {"typer", "click", "shellingham", "annotated_doc", "typing_extensions"}


def test_opening_the_pool_imports_no_library_of_a_tool():
    opening = "import anyio, toolhall\nasync def go():\n async with toolhall.open_pool(): pass\nanyio.run(go)"
    assert {"pydantic"} <= libraries_loaded_by(opening) <= HOSTS_OWN


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("python", ["3.11", "3.13"])
def test_a_plain_install_is_all_wheels_and_at_most_800_mb(python, tmp_path):
    pins = ("--constraint", ROOT / "constraints.txt")
    wheels = ("--only-binary", ":all:", "--python", sys.executable, "--python-version", python)
    run(*UV, "build", "--wheel", "--out-dir", tmp_path / "dist")
    run(*UV, "pip", "install", *wheels, *pins, "--target", tmp_path / "site", *(tmp_path / "dist").glob("*.whl"))
    assert list(tmp_path.glob(f"site/numpy/**/*.cpython-{python.replace('.', '')}-*"))
    assert sum(file.lstat().st_size for file in (tmp_path / "site").rglob("*")) <= 800e6


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_wheel_holds_every_tracked_file_and_runs_the_demo(tmp_path):
    run(*UV, "build", "--out-dir", tmp_path / "dist")
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    tracked = {f"toolhall/{name}" for name in run(program("git"), "ls-files").splitlines() if name.startswith(SHIPPED)}
    with zipfile.ZipFile(wheel) as archive:
        assert set(archive.namelist()) >= tracked | {"toolhall/__init__.py", "toolhall/py.typed"}

    command = install(wheel, tmp_path)
    run(command, "demo", cwd=tmp_path)
    cell, searched = json.loads(run(command, "report", "runs/demo", "--json", cwd=tmp_path))["cells"]
    assert (searched["condition"]["strategy"], searched["tasks"], searched["errors"]) == ("adaptive", cell["tasks"], 0)
    assert 0 < cell["pass_at"]["1"]["value"] < 1
    assert len(cell["budgets"]) > 1
    assert "pointwise" in cell["selectors"]
    assert "<svg" in Path(tmp_path, "runs/demo/report.html").read_text()


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_git_install_holds_every_tracked_file_and_runs(tmp_path):
    committed = run(program("git"), "ls-tree", "-r", "--name-only", "HEAD").splitlines()
    command = install(f"git+{ROOT.as_uri()}", tmp_path)
    (package,) = tmp_path.glob("venv/lib/*/site-packages/toolhall")
    assert [name for name in committed if name.startswith(SHIPPED) and not (package / name).is_file()] == []
    assert "quick-multiply" in run(command, "plan", package / "host/cli/demo.toml", cwd=tmp_path)
