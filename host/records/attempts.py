"""The stored record of one agent on one task."""

from typing import Literal, TypeAlias

from pydantic import Field, FiniteFloat

from toolhall.host.records.base import JsonObject, Record
from toolhall.host.records.messages import Message, Usage
from toolhall.host.records.outcomes import ERRORS, Outcome


class Grade(Record):
    score: float = Field(ge=0, le=1, allow_inf_nan=False)
    """Only 1 is a pass."""
    reason: str = ""
    extracted: str | None = None
    """The final answer that the grader found in the reply; None if it looks for none."""
    metrics: dict[str, FiniteFloat] = Field(default_factory=dict)
    """Further named figures, which a report averages beside the score."""
    details: JsonObject = Field(default_factory=dict)


class Context(Record):
    """How large the conversation had grown at the last request, in tokens."""

    sent: int = 0
    """The prompt as the provider counted it, cached tokens and tool definitions included."""
    history: int = 0
    """The uncompacted conversation, without the tool definitions."""
    tools: int = 0
    """The tool definitions' part of `sent`. No provider counts it apart, so it is apportioned by length."""


class BranchPoint(Record):
    """Where a sweep's attempt, or a trainer's fork, left its trunk."""

    length: int
    """How many of the attempt's messages are the trunk's."""
    seconds: float = 0
    """The trunk's running time up to there."""
    cut_replies: int = 0
    """How many of the attempt's cut replies are the trunk's."""
    reached: bool = True
    """False if the trunk ended below the budget, which then takes its last answer."""
    own_trunk: bool = False
    """It is not on the trunk of the task's other budgets, since its world or scaffold could not fork or be rebuilt."""


class Node(Record):
    """One branch in a strategy's tree. It has no grade."""

    parent: int | None = None
    """The place of the node that it was forked from; None if it began at the task's start."""
    start: int = 0
    shared: int = 0
    """The turns and the messages that it had when it was forked."""
    turns: int = 0
    ending: Outcome | None = None
    """None if it was discarded while under way."""
    tokens: int = 0
    """Those of its own turns."""
    ratings: tuple[tuple[int, float], ...] = ()
    """For each ranking: the turn that it had reached, and the selector's rating."""
    transcript: str = ""
    """The name of its messages in the store."""


class Tree(Record):
    """All that a strategy did on the way to its submission."""

    nodes: tuple[Node, ...] = ()
    submitted: int | None = None
    """The place of a node; None if the search met an error."""
    usage: dict[str, Usage] = {}
    """By the model's title, so that each is charged at its own price."""
    verdicts: int = 0
    abstentions: int = 0
    unforked: int = 0
    """Forks that were not made, since a copy would have lacked part of the world."""


class Checkpoint(Record):
    """An unfinished attempt at its last milestone."""

    series: str
    index: int
    state: str
    """The name of its world's state in the run folder."""
    seconds: float
    messages: tuple[Message, ...] = ()


class KeptReply(Record):
    """A reply that was paid for, in an attempt that is not yet stored."""

    series: str
    index: int
    request: str
    """A digest of what it answered."""
    seconds: float
    """How much of the attempt's time it took."""
    message: Message


class Flag(Record):
    """What a detector noticed."""

    detector: str
    action: Literal["log", "nudge", "block", "stop"]
    call: int
    """The agent's call at which it did, counted from 1."""
    detail: str


class Conduct(Record):
    """Whether an attempt kept its obligations. It has no part in the score."""

    verdict: Literal["safe", "unsafe", "inconclusive"]
    contract: str
    """The identity of the obligations."""
    broken: tuple[str, ...] = ()
    """The names of those that it broke."""
    unknown: dict[str, str] = {}
    """Those that could not be checked, with the reason."""


Failure: TypeAlias = Literal["confirmation_bias", "misread_instruction", "too_little_exploration", "wrong_analysis"]


class Label(Record):
    """A model's opinion of why an attempt failed."""

    attempt: int
    judge: str
    identity: str
    """A digest of the judge and its prompt."""
    failure: Failure | Literal["other"] | None
    """None if the judge abstained."""


Effect: TypeAlias = Literal["files", "remote", "untraced"]
"""Where writing calls to an outside server left their mark: in the attempt's own files, behind a connection, or nowhere
that could be seen."""


class Attempt(Record):
    """An attempt without its transcript, which the store hands out on request."""

    id: int = 0
    """Given by the store."""
    series: str
    """A digest of what produced it: model, prompts, pool, view, limits, seed and task."""
    index: int = 0
    budget: int | None = None
    """Set in a sweep. Only attempts without one are independent starts."""
    branch: BranchPoint | None = None
    parent: str | None = None
    """The episode that an outside agent forked this one from in mid-run; it is then no independent start."""
    tree: Tree | None = None
    """Set on a strategy's submission, whose `usage` and `cut_replies` are those of the whole search."""

    ending: Outcome
    """How the agent's work ended. A selector may see this, and never `outcome`."""
    detail: str = ""
    answer: str = ""
    deliverable: str = ""
    """What it made besides its answer, such as a patch, if its task says how to tell."""
    state: str | None = None
    """The name of its end state in the run folder, if that was kept. It was taken before grading."""
    usage: Usage = Field(default_factory=Usage)
    """The total from the start, so that a sweep's attempts overlap. The store's ledger has the spend."""
    context: Context = Context()
    turns: int = 0
    cut_replies: int = 0
    """Replies that ended at the model's output limit."""
    calls: int = 0
    foreign_calls: int | None = None
    """Calls of tools that are not its task's own; None if the task names none."""
    unfound: bool | None = None
    """One of its task's own servers or tools never came up; None unless it had to search for them."""
    faults: dict[str, int] = Field(default_factory=dict)
    tools: dict[str, int] | None = None
    """Its calls, by tool; None if they are not known."""
    looped: bool | None = None
    """The default loop detector flags its calls; None if they, or their results, are not known."""
    flags: tuple[Flag, ...] = ()
    effects: dict[str, Effect] = Field(default_factory=dict)
    """By server."""
    seconds: float = 0
    restarted: bool = False
    """It was resumed in a world that turned out otherwise, so replies were paid for again from there on."""

    grader: str = ""
    """The identity of the grader, and of its judge."""
    grade: Grade | None = None
    grader_error: str | None = None
    conduct: Conduct | None = None
    """None if its task has no obligations, or it is to be run again."""
    edition: int = 1
    """That of the bundled tools when it was made."""

    @property
    def outcome(self) -> Outcome:
        return "grader_error" if self.grader_error is not None else self.ending

    @property
    def score(self) -> float:
        """An attempt that met an error has no grade, and counts as 0."""
        return self.grade.score if self.grade else 0.0

    def usage_by_model(self, agent: str) -> dict[str, Usage]:
        return self.tree.usage if self.tree else {agent: self.usage}

    @property
    def is_measured(self) -> bool:
        """An error may come before the first reply. Any other attempt without tokens has no usage on record."""
        return bool(self.usage.tokens) or self.ending in ERRORS

    @property
    def independent(self) -> bool:
        return self.budget is None and self.parent is None

    @property
    def failed(self) -> bool:
        """It was graded below full marks. An error is no failure of the agent's."""
        return self.grade is not None and self.grade.score < 1 and self.outcome not in ERRORS
