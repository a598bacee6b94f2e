"""Runs groups of benchmarks, each in a process of its own so that none inherits another's memory."""

import argparse
import ast
import os
import subprocess
import sys
from pathlib import Path

from scripts.benchmarks.measuring import SMALL


def groups() -> dict[str, str]:
    """The modules that can be run, with what each measures. They are not imported, since some need extras."""
    sources = {file.stem: file.read_text(encoding="utf-8") for file in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
    return {
        name: (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
        for name, source in sources.items()
        if '\nif __name__ == "__main__":' in source
    }


def main() -> int:
    known = groups()
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Measures toolhall beside its peers, and prints ratios.",
        epilog="groups:\n" + "\n".join(f"  {name:12}{summary}" for name, summary in known.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help="all of them, if none is named")
    parser.add_argument("--small", action="store_true", help="do very little work, to see that the groups run")
    given = parser.parse_args()
    chosen = given.groups or list(known)
    if unknown := [name for name in chosen if name not in known]:
        parser.error(f"there is no group {unknown[0]!r}. Choose from {', '.join(known)}.")
    if given.small:
        os.environ[SMALL] = "1"
        print("With --small the figures mean nothing.")
    failed = []
    for name in chosen:
        print(f"\n{name}: {known[name]}", flush=True)
        if subprocess.run([sys.executable, "-m", f"{__package__}.{name}"], check=False).returncode:
            failed.append(name)
    if failed:
        print(f"error: these groups failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
