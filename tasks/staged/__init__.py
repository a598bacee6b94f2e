"""Staged tasks: one workspace and one conversation, with each stage graded on a fork and tried again on feedback."""

from dataclasses import replace
from typing import Any

from toolhall.host.records.base import digest
from toolhall.host.records.tasks import Brief, Grader, Task
from toolhall.tasks.staged.project import Project, Rules, Stage
from toolhall.tasks.staged.reviews import RATIOS

__all__ = ["MOST_STAGES", "Project", "Rules", "Stage", "staged_task"]

MOST_STAGES = 5


def staged_task(project: Project, instructions: str = "", **fields: Any) -> Task:
    """`fields` are those of a Task that its stages do not decide, such as `id`, `files` and `servers`."""
    stages = project.stages
    if not 1 <= len(stages) <= MOST_STAGES:
        raise ValueError(f"a task has 1 to {MOST_STAGES} stages, not {len(stages)}")
    grader = Grader(
        project.grade,
        digest([stage.grader.identity for stage in stages], project.rules),
        needs_judge=any(stage.grader.needs_judge for stage in stages),
        continuous=True,
        ratios=RATIOS,
        keeps_marks=True,
        logic=digest([stage.grader.logic or stage.grader.identity for stage in stages], project.rules),
    )
    task = Task(
        brief=Brief(prompt=project.opening(0), instructions=instructions),
        grader=grader,
        counterpart=project.speak,
        needs_player=project.rules.feedback == "user",
        gives_feedback=True,
        reference=stages[0].reference if all(stage.reference for stage in stages) else None,
        **fields,
    )
    return replace(task, version=digest(task.version, project.wording))
