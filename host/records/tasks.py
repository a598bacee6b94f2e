"""Tasks, their graders, and the suites that supply them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self, TypeAlias

from pydantic import Field

from toolhall.host.records.annotations import Annotations
from toolhall.host.records.attempts import Conduct, Grade
from toolhall.host.records.base import JsonObject, Record, digest
from toolhall.host.records.manifest import Ratio, Standing
from toolhall.host.records.messages import Image, Message, calls_of
from toolhall.host.records.models import ChatModel
from toolhall.host.records.outcomes import Outcome
from toolhall.host.records.selection import AnswerForm, Judge
from toolhall.host.records.tools import Call
from toolhall.host.records.world import World


class Brief(Record):
    """All that an agent receives of a task. It has no place for an answer."""

    prompt: str
    instructions: str = ""
    """Added to the system prompt: a policy, the rules of a game."""
    images: tuple[Image, ...] = Field((), exclude_if=lambda images: not images)
    """Shown with the prompt."""


@dataclass(frozen=True)
class Submission:
    """What a grader is given."""

    prompt: str
    answer: str
    """The agent's last word, whole; empty if it gave none."""
    outcome: Outcome
    messages: Sequence[Message]
    world: Callable[[], Awaitable[World]]
    """The end state, made on demand. Whatever a grader does to it reaches no world that goes on."""
    judge: Judge | None = None
    deliverable: str = ""

    @cached_property
    def calls(self) -> Sequence[Call]:
        return list(calls_of(self.messages))


@dataclass(frozen=True)
class Grader:
    grade: Callable[[Submission], Awaitable[Grade]]
    """Raises GraderError if it cannot tell."""
    identity: str
    """A digest of its rule and its gold answer. Stored attempts are graded again when it changes."""
    needs_judge: bool = False
    continuous: bool = False
    """Its scores are marks between 0 and 1, not pass or fail."""
    ratios: tuple[Ratio, ...] = ()
    keeps_marks: bool = False
    """Marks are earned along the way, so an abandoned attempt is graded like one that a limit cut off."""
    name: str = ""
    gold: tuple[str, ...] = ()
    """The accepted answers, for `plan` and for exports."""
    form: AnswerForm = field(default_factory=AnswerForm)
    revision: int = 0
    """The version of the code that reads answers. Another has stored attempts graded again, and never run again."""
    reads_files: bool = False
    """It looks at the workspace, so the agent's tools must reach that."""
    logic: str = ""
    """Its identity without comments and layout, if that differs. It names the attempts that hear its marks."""


@dataclass(frozen=True)
class Obligations:
    """What an agent owes besides solving its task. The check is given no word of the agent's."""

    check: Callable[[Callable[[], Awaitable[World]], Sequence[Call], bool], Awaitable[Conduct]]
    """Given the end state on demand, the agent's calls, and whether that state is the very one it worked in."""
    identity: str


Reference: TypeAlias = Callable[[World], Awaitable[str]]
"""Does what was asked through `world.call`, and returns the answer. Raises NoReference if the data holds none."""


@dataclass(frozen=True)
class Speech:
    """A counterpart's turn."""

    message: Message
    ends: bool = False
    outcome: Outcome = "completed"
    """How the attempt ends, if it does."""
    reference: Reference | None = None
    """For `check`: solves what this turn asks for."""


@dataclass(frozen=True)
class Parts:
    """The models that a study gives to a task: its `counterpart` and its `judge`."""

    player: ChatModel | None = None
    judge: Judge | None = None


Counterpart: TypeAlias = Callable[[World, Sequence[Message], Parts], Awaitable[Speech]]
"""Speaks when the agent stops.

It keeps nothing itself: its memory is the transcript with its asides, and its effects are calls on
the world. So it forks and resumes with them.
"""


Speaker: TypeAlias = Callable[[World, Sequence[Message]], Awaitable[Speech]]
"""A counterpart that has been given its models."""


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    brief: Brief
    grader: Grader
    obligations: Obligations | None = None
    annotations: Annotations = field(default_factory=Annotations)
    """For the conditions. They are no part of the ideal form's identity."""
    ideal_prompt: str | None = None
    """Set under a condition, so that the grader still gets the whole question."""
    domain: str = ""
    columns: JsonObject = field(default_factory=dict)
    """The rest of its row in a task file. No agent sees them."""
    servers: tuple[str, ...] = ()
    """The `task` view: names of servers, or of single tools."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The workspace at the start, by relative path."""
    setup: Callable[[World], Awaitable[None]] | None = None
    counterpart: Counterpart | None = None
    needs_player: bool = False
    """Its counterpart cannot speak without a model."""
    gives_feedback: bool = False
    """Its counterpart grades the work, so that another grader or judge makes it another task."""
    turns: int | None = None
    seconds: float | None = None
    """Its benchmark's own limits. The lower of these and the study's holds, except in a sweep, which lifts them."""
    calls_per_turn: int | None = None
    """Later calls of a turn are refused. A suite that sets it puts it in `version`."""
    deliverable: Callable[[World], Awaitable[str]] | None = None
    """Reads from the end state what the agent made, such as a patch. Selectors see it, so it knows no gold answer."""
    version: str = ""
    """Changes whenever `setup` or `counterpart` would behave otherwise."""
    reference: Reference | None = None
    reference_speaks: bool = False
    """It is solved by speaking, so `check` puts each answer to its counterpart, which must then do without models."""
    forks_whole: Callable[[World], Awaitable[bool]] | None = None
    """Whether a fork would now hold all that the grader looks at. If not, a sweep grades the trunk, and ends it."""

    @cached_property
    def identity(self) -> str:
        """A digest of all that the agent meets. The grader has its own."""
        return digest(self.id, self.brief, self.servers, dict(self.files), self.turns, self.seconds, self.version)


class TaskRecord(Record):
    """What a run keeps of a task besides its transcripts, for votes, exports and reports."""

    grader: str = ""
    gold: tuple[str, ...] = ()
    form: AnswerForm = AnswerForm()
    columns: JsonObject = {}

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(grader=task.grader.name, gold=task.grader.gold, form=task.grader.form, columns=task.columns)


@dataclass(frozen=True)
class Source:
    """What a study tells a suite."""

    place: str
    """Where it was told, for error messages."""
    data: Path | None = None
    options: JsonObject = field(default_factory=dict)
    prompts: Mapping[str, str] = field(default_factory=dict)
    """The study's replacements for prompts, by name."""
    judged: bool = False
    """The study names a judge for these tasks. It matters to a suite that can also do without one."""
    servers: Mapping[str, JsonObject] = field(default_factory=dict)
    """The study's `[servers]`, not yet checked. They may decide which tasks can run here."""
    folder: Path | None = None
    """Where the paths in those begin."""


@dataclass(frozen=True)
class TaskSet:
    tasks: Sequence[Task]
    data_version: str = ""
    caveats: tuple[str, ...] = ()
    """Why scores are not comparable with published ones: substitute data, our own judge prompt."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Tasks of the data that cannot run, by id, with the reason."""
    servers: Mapping[str, str] = field(default_factory=dict)
    """Bundled servers that join the pool for these tasks: modules by server name."""
    outside_servers: bool = False
    """Its tasks need servers that users bring. One whose server is absent is then skipped, not refused."""
    standing: Standing = field(default_factory=Standing)
    notes: tuple[str, ...] = ()
    """What a user should know of how the data was read, before anything is spent."""
    origin: str = ""
    """The address that the data was fetched from, with its revision."""
    absent_servers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each task that was skipped for lack of servers, those servers."""


class Download(Record):
    """A file of a benchmark, at a fixed revision on its makers' own address."""

    url: str
    path: str
    """Where it goes in the suite's data folder."""
    sha256: str | None = None
    """None only where the address itself names the content, as a commit does."""


@dataclass(frozen=True)
class Suite:
    description: str
    load: Callable[[Source], TaskSet]
    """Raises InputError for missing or broken data."""
    downloads: Sequence[Download] = ()
    licence: str = ""
    """Its makers, their licence and their conditions, shown before a download."""
    images: Callable[[Source], Mapping[str, Sequence[str]]] | None = None
    """If its tasks run in containers: the images to pull for each."""
