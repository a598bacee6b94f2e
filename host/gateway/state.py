"""What a host serves: a pool, the view of `/mcp`, and with a study its tasks and its run folder."""

from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from toolhall.host.episode import CallLimits, Episode
from toolhall.host.oversight.detectors import Detectors
from toolhall.host.oversight.settings import OversightSettings
from toolhall.host.pool.opening import open_pool
from toolhall.host.pool.pool import Pool
from toolhall.host.pool.views import Views
from toolhall.host.records.base import JsonObject, Record
from toolhall.host.records.errors import InputError
from toolhall.host.records.tools import View
from toolhall.host.study.changes import changed
from toolhall.host.study.oversight import Oversight
from toolhall.host.study.tools import Tools
from toolhall.host.util.inputs import validate

# A client waits for the host to start, so what only a study needs is imported with the study.
if TYPE_CHECKING:
    from toolhall.host.study.file import Study
    from toolhall.host.study.outside import TaskRegistry


@dataclass(frozen=True)
class AppState:
    pool: Pool
    view: View
    oversight: Oversight
    limits: CallLimits = field(default_factory=CallLimits)
    tasks: "TaskRegistry | None" = None
    workspace: Path | None = None
    """The user's own folder, in which the clients of `/mcp` work."""

    @property
    def shown(self) -> View:
        """What a client of the default role sees."""
        return self.oversight.book.narrow(self.view)

    def episode(
        self,
        agent: str = "outside",
        role: str | None = None,
        detectors: Detectors | None = None,
        client: Hashable = None,
    ) -> Episode:
        about = {"agent": agent, "role": role or self.oversight.role}
        return self.oversight.episode(self.view, self.limits, about, detectors=detectors, client=client)


class _WithoutStudy(Record):
    """The keys of a study that mean something without tasks."""

    tools: Tools = Tools()
    servers: dict[str, JsonObject] = {}
    oversight: OversightSettings | None = None
    limits: CallLimits = CallLimits()


@asynccontextmanager
async def open_state(
    study: Path | None = None,
    *,
    registries: Sequence[Path] = (),
    view: str | None = None,
    changes: Sequence[str] = (),
    out: Path | None = None,
    workspace: Path | None = None,
) -> AsyncIterator[AppState]:
    if workspace and not workspace.is_dir():
        raise InputError("--workspace", f"{workspace} is not a folder", "Make it, or name another.")
    async with AsyncExitStack() as stack:
        if study:
            from toolhall.host.study.file import read_study

            state = await _with_study(read_study(study, changes), registries, view, out, stack)
            yield replace(state, workspace=workspace)
            return
        settings = validate(_WithoutStudy, changed({}, changes), "--set")
        files = [*map(Path, settings.tools.registry), *registries]
        opening = open_pool(
            files, only=settings.tools.only, enable=settings.tools.enable, options=settings.servers, lazy=True
        )
        pool = await stack.enter_async_context(opening)
        if settings.tools.only and not (pool.tools or pool.down()):
            raise InputError("--only", "matches no tool", "`toolhall tools` lists the pool.")
        view, tools = view or settings.tools.view[0], settings.tools
        shown = Views(pool, view, "--view", compress=tools.compress, search=tools.search).of()
        if pool.tools and not shown:
            raise InputError("--view", f"the view {view!r} has no tools without a task", "Use --view all, or a study.")
        oversight = Oversight(pool, settings.oversight)
        if out:
            from toolhall.host.store.writer import open_store

            stack.enter_context(oversight.auditing(stack.enter_context(open_store(out)).folder, by_default=True))
        yield AppState(pool, shown, oversight, settings.limits, workspace=workspace)


async def _with_study(
    study: "Study", registries: Sequence[Path], view: str | None, out: Path | None, stack: AsyncExitStack
) -> AppState:
    from toolhall.host.study.outside import TaskRegistry
    from toolhall.host.study.runner import open_run_folder

    tools = study.settings.tools
    if not view and len(tools.view) > 1:
        raise InputError(study.place("tools.view"), "lists several views, and a host serves one", "Choose with --view.")
    added = (str(file.absolute()) for file in registries)
    tools = tools.model_copy(update={"registry": (*tools.registry, *added), "view": (view,) if view else tools.view})
    settings = study.settings
    study = study.model_copy(update={"settings": settings.model_copy(update={"tools": tools})}).for_others()

    runner = await stack.enter_async_context(open_run_folder(study, out or study.default_folder, over_mcp=True))
    plan, tasks = runner.plan, await TaskRegistry.open(runner)
    return AppState(plan.pool, plan.views[0].of() or plan.pool.tools, plan.oversight, settings.limits, tasks)
