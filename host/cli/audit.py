"""`toolhall audit`."""

from pathlib import Path
from typing import Annotated

import typer

from toolhall.host.cli.results import write_stdout
from toolhall.host.cli.terminal import say
from toolhall.host.records.errors import RunError

app = typer.Typer(
    help="Check a run's audit log, or replay the detectors over it.\n\nExample: toolhall audit verify runs/first",
    no_args_is_help=True,
    rich_markup_mode=None,
)
_Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]


@app.command()
def verify(
    run: _Run,
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="A hash that this printed earlier, and that you kept elsewhere.")
    ] = None,
) -> None:
    """Find an entry of the audit log that was edited, removed or moved.

    Example: toolhall audit verify runs/first
    """
    from toolhall.host.oversight import audit, under_way

    folder = run.parent if run.name == audit.FILE else run
    try:
        last = audit.verify(folder, head)
    except audit.Broken as error:
        raise RunError(f"{folder / audit.FILE}: {error}. Compare it with a copy.") from None
    print(f"The log is intact. Entries: {last.number}. Last hash: {last.hash.decode()}")
    if begun := len(under_way.left_in(folder)):
        say(f"{begun:,} more call(s), in {under_way.FILE}, are under way or were at a kill. The next start logs them.")


@app.command()
def detect(
    run: _Run,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this policy's [detectors].")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as loop.repeats=5. May be repeated.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts and every flag as JSON.")] = False,
) -> None:
    """Count the stored attempts that the detectors flag. Nothing is changed.

    Example: toolhall audit detect runs/first --set context.tokens=100k
    """
    from toolhall.host.oversight.detectors import Detectors
    from toolhall.host.oversight.policy import OPEN, read_policy
    from toolhall.host.report.render.blocks import Section, Table
    from toolhall.host.report.render.terminal import render_sections
    from toolhall.host.store.reader import open_run
    from toolhall.host.study.changes import changed
    from toolhall.host.study.detect import detect as find_flags
    from toolhall.host.util.inputs import validate

    given = (read_policy(policy) if policy else OPEN).detectors.model_dump(exclude_unset=True)
    detectors = validate(Detectors, changed(given, changes or ()), "--set")
    with open_run(run) as stored:
        found = find_flags(stored, detectors)
    tables = [
        Table(title, ["", "attempts", *detectors.on], [[name, *counts.shares()] for name, counts in rows.items()])
        for title, rows in {
            "By suite": found.suites,
            "By outcome": found.outcomes,
            "In all": {"with a call": found.total},
        }.items()
    ]
    text = found.model_dump_json(indent=2) + "\n" if as_json else render_sections([Section("Flagged attempts", tables)])
    write_stdout([text.encode()])
