"""`toolhall check`."""

from pathlib import Path
from typing import Annotated

import typer

from toolhall.host.cli.flags import Unconfined, with_flags
from toolhall.host.cli.terminal import run_async, say
from toolhall.host.records.errors import InputError


def check(
    suite: Annotated[str, typer.Argument(metavar="SUITE|STUDY", help="Such as starter, or study.toml.")],
    data: Annotated[Path | None, typer.Option(metavar="PATH", help="The suite's data, as its makers ship it.")] = None,
    registry: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A registry to add.")] = None,
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="An option of the suite, servers.NAME.KEY, or a key of the study."
        ),
    ] = None,
    unconfined: Unconfined = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Run the tasks' reference solutions, and an agent that does nothing.

    Example: toolhall check starter
    """
    from toolhall.host.study.changes import changed
    from toolhall.host.study.check import check_study, check_suite
    from toolhall.host.study.file import read_study

    changes = with_flags(options, unconfined)
    if not (suite.endswith(".toml") or Path(suite).is_file()):
        result = run_async(lambda: check_suite(suite, data, changed({}, changes), registry or ()))
    elif data or registry:
        raise InputError(suite, "a study names its own data and registries", "Leave out --data and --registry.")
    else:
        result = run_async(lambda: check_study(read_study(Path(suite), changes)))
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        print(f"{result.reference_passed} of {result.tasks} tasks pass with their reference solution.")
        print(f"{result.noop_passed} pass when the agent does nothing.")
        for reason in dict.fromkeys(skip.reason for skip in result.skips):
            print(f"{sum(skip.reason == reason for skip in result.skips)} skipped: {reason}.")
        for failure in result.failures:
            print(f"FAILED {failure.task}: {failure.reason}")
    if result.skipped == result.tasks:
        say("error: every task was skipped, so no reference solution was checked.")
    if result.failures or result.skipped == result.tasks:
        raise typer.Exit(1)
