"""The grader that is the user's own Python function."""

import inspect
import json
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from numbers import Real

import anyio.to_thread

from toolhall.host.records.attempts import Grade
from toolhall.host.records.base import digest
from toolhall.host.records.errors import GraderError, InputError, RunError
from toolhall.host.records.tasks import Grader, Submission
from toolhall.host.util.plugins import Plugin
from toolhall.host.workspace import Workspace
from toolhall.verifiers.answers import final_answer
from toolhall.verifiers.graders.golds import EXTRACTED_CHARACTERS, REVISION

_OFFERED = ("answer", "expected", "prompt", "workspace", "calls", "submission")


def function_grader(found: Plugin[Callable[..., object]], place: str) -> Callable[..., Grader]:
    """A maker of graders, for the function that a task file names as `file.py:function` or `module:function`."""
    target, wanted = found.name, _wanted(found.value, found.name, place)

    def make(expected: object = None, continuous: bool = False) -> Grader:
        if expected is None and wanted.get("expected"):
            raise ValueError(f"the answer is missing, and {target} takes it as `expected`")
        if not isinstance(continuous, bool):
            raise ValueError("continuous must be true or false")
        name = target.rpartition(":")[2]
        identity, logic = (digest("function", name, code, expected, continuous) for code in (found.code, found.logic))
        return Grader(
            partial(_grade, found.value, target, tuple(wanted), expected),
            identity,
            continuous=continuous,
            reads_files=wanted.get("workspace", False),
            name=target,
            gold=() if expected is None else (_written(expected),),
            revision=REVISION if "answer" in wanted else 0,
            logic=logic,
        )

    return make


def _written(expected: object) -> str:
    return expected if isinstance(expected, str) else json.dumps(expected, ensure_ascii=False, default=str)


def _wanted(check: Callable[..., object], target: str, place: str) -> dict[str, bool]:
    """What a function takes of all that is offered, and whether it cannot do without."""
    wanted: dict[str, bool] = {}
    remedy = f"Give it only named parameters among: {', '.join(_OFFERED)}."
    try:
        parameters = inspect.signature(check).parameters
    except ValueError:
        raise InputError(place, f"the parameters of {target} cannot be read", remedy) from None
    for name, parameter in parameters.items():
        required = parameter.default is parameter.empty
        if parameter.kind is parameter.VAR_KEYWORD:
            wanted = dict.fromkeys(_OFFERED, False) | wanted
        elif name in _OFFERED and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            wanted[name] = required
        elif required:
            raise InputError(place, f"{target} takes {name!r}, which no grader is given", remedy)
    return wanted


async def _grade(
    check: Callable[..., object], target: str, wanted: tuple[str, ...], expected: object, submission: Submission
) -> Grade:
    workspace = (await submission.world()).state(Workspace) if "workspace" in wanted else None
    # Such a function can run commands, which would never end in a frozen sandbox.
    has_the_world = "submission" in wanted and inspect.iscoroutinefunction(check)
    answer = final_answer(submission.answer)
    extracted = answer[:EXTRACTED_CHARACTERS] if "answer" in wanted else None
    offered = {
        "answer": answer,
        "expected": expected,
        "prompt": submission.prompt,
        "workspace": workspace and workspace.root,
        "calls": submission.calls,
        "submission": submission,
    }
    call = partial(check, **{name: offered[name] for name in wanted if offered[name] is not None})
    async with workspace.still() if workspace and not has_the_world else nullcontext():
        try:
            result = await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
            if inspect.isawaitable(result):
                result = await result
        except (GraderError, RunError):
            raise
        except (Exception, SystemExit) as error:
            raise GraderError(f"{target} raised {type(error).__name__}: {error}") from error
    if isinstance(result, Grade):
        return result if result.extracted is not None else result.model_copy(update={"extracted": extracted})
    # NumPy's booleans are neither `bool` nor `Real`.
    score = result.item() if getattr(result, "shape", None) == () and hasattr(result, "item") else result
    if isinstance(score, Real) and not score < 0 and score <= 1:
        return Grade(score=float(score), reason=f"{target} gave {float(score):g}.", extracted=extracted)
    raise GraderError(f"{target} returned {repr(result)[:80]}. It must return a bool, a number from 0 to 1 or a Grade.")
