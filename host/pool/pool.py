"""The pool: every server of a registry with its tools, frozen and fingerprinted."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Self

from toolhall.host.pool.arguments import ArgumentCheck
from toolhall.host.pool.backend import REVISION, Backend
from toolhall.host.pool.bundled import Server
from toolhall.host.pool.names import pool_names
from toolhall.host.pool.only import Only
from toolhall.host.records.base import JsonObject, digest
from toolhall.host.records.options import Options
from toolhall.host.records.tools import Tool, View

ITSELF = "it is this host itself."
"""The reason for an entry that is left out, and is not missed."""
HOW_TO_FORK = (
    "Keep its state in ${episodeWorkspace}, or, if a repeated call does no harm, "
    'give its registry entry "forks": "replayed".'
)


class Pool:
    def __init__(
        self,
        servers: Mapping[str, Backend],
        *,
        failed: Mapping[str, str] | None = None,
        only: Sequence[str] = (),
        options: Sequence[Options] = (),
        unprefixed: Collection[str] = (),
    ) -> None:
        """`failed` gives the reason for each server that did not start. `only` holds names or patterns to keep.

        The tools of the `unprefixed` servers keep their own names.
        """
        self.servers = dict(servers)
        self.options = {type(given): given for given in options}
        self.failed = dict(failed or {})
        self.problems = [f"The server {name} did not start: {reason}" for name, reason in self.failed.items()]
        self.problems += [f"{name}: {problem}" for name, server in servers.items() for problem in server.problems]
        self.unprefixed = frozenset(unprefixed)
        self._keeps = Only(only).keeps
        self._offered = {name: servers[name].tools for name in sorted(servers)}
        self.checks: dict[str, ArgumentCheck] = {}
        self.joined: list[str] = []
        """The servers that came up late. They are in `servers`, and their tools only in a `relisted` pool."""
        self.on_join: set[Callable[[str], None]] = set()
        self.tools = self.counterpart_tools = View()
        self._name_tools()

    def _name_tools(self) -> None:
        earlier, compiled, self.checks = self.tools, self.checks, {}
        offered = {(server, tool.local_name): tool for server, tools in self._offered.items() for tool in tools}
        usable = []
        outside = {name for name, server in self.servers.items() if not isinstance(server, Server)}
        ours = {name for name, server in self.servers.items() if isinstance(server, Server) and server.is_ours}
        names = pool_names(list(offered), self.unprefixed, outside)
        for ((server, _), tool), name in zip(offered.items(), names, strict=True):
            if not self._keeps(name) and not self._keeps(server):
                continue
            unchanged = (known := earlier.get(name)) is not None and known.input_schema is tool.input_schema
            try:
                self.checks[name] = (
                    compiled[name] if unchanged else ArgumentCheck(tool.input_schema, is_sound=server in ours)
                )
            except ValueError as error:
                self.problems.append(f"The tool {name} is set aside: {error}")
            else:
                usable.append(tool.model_copy(update={"name": name, "server": server}))
        self.tools = View(tool for tool in usable if tool.actor == "agent")
        self.counterpart_tools = View(tool for tool in usable if tool.actor == "counterpart")

    def relisted(self, server: str, tools: Sequence[Tool]) -> Self:
        """Another pool on the same servers, in which one has these tools. This one stays as it is."""
        pool = copy.copy(self)
        for cached in ("record", "fingerprint"):
            vars(pool).pop(cached, None)
        pool.problems, pool._offered = [], self._offered | {server: tools}
        pool._name_tools()
        return pool

    def join(self, name: str, server: Backend) -> None:
        """Take in a server that was down at the start. Only the episodes that follow changes get its tools."""
        self.servers[name] = server
        del self.failed[name]
        self.joined.append(name)
        for listener in list(self.on_join):
            listener(name)

    def down(self) -> dict[str, str]:
        """The servers that cannot serve now, each with the reason: those that never started, or did not last time."""
        never = {name: reason for name, reason in self.failed.items() if reason != ITSELF}
        return never | {name: reason for name, one in self.servers.items() if (reason := getattr(one, "down", None))}

    def reached(self, view: View) -> list[str]:
        """The servers of a view. One that has no tools belongs only to a view of the whole pool."""
        servers = {tool.server for tool in view}
        if all(view.get(tool.name) for tool in self.tools):
            servers.update(name for name, tools in self._offered.items() if not tools and self._keeps(name))
        return sorted(servers)

    @cached_property
    def record(self) -> JsonObject:
        """What a run keeps of the pool. It has no command line, address or environment, which can hold secrets."""
        tools = [*self.tools, *self.counterpart_tools]
        used = {tool.server: self.servers[tool.server] for tool in tools}
        return {
            "servers": {
                name: {"forks": self.servers[name].forks, "identity": self.servers[name].identity} for name in used
            },
            "tools": [tool.model_dump(mode="json", exclude_defaults=True) for tool in tools],
            "options": {given.section: given.model_dump(mode="json") for given in self.options.values()},
            "problems": self.problems,
        }

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.record["servers"], self.record["tools"], self.record["options"])

    def behind(self, tools: Sequence[Tool], written: Mapping[str, JsonObject]) -> str:
        """A digest of these tools, their servers and the options that those read, as the study has `written` them."""
        servers = [self.servers[name] for name in sorted({tool.server for tool in tools} & self.servers.keys())]
        sections = {"sandbox", *(kind.section for one in servers if isinstance(one, Server) for kind in one.options)}
        return digest(
            [tool.model_dump(mode="json", exclude_defaults=True) for tool in tools],
            [(one.forks, one.behaviour if isinstance(one, Server) else one.identity) for one in servers],
            {section: options for section, options in written.items() if section in sections},
        )

    def keep_fingerprint(self, stored: Mapping[str, JsonObject]) -> None:
        """Take the fingerprint under which a run has stored this very pool, so that its attempts still count."""
        self.fingerprint = next((name for name, one in stored.items() if self._is(one)), self.fingerprint)

    def _is(self, record: JsonObject) -> bool:
        # Format 1 names toolhall's own servers by a digest of their source, which was their first revision.
        first = {name for name, server in self.servers.items() if server.identity == REVISION.format(1)}
        servers = {
            name: one | {"identity": REVISION.format(1)} if name in first and one["identity"].isalnum() else one
            for name, one in record["servers"].items()
        }
        ours = self.record
        return (servers, record["tools"], record["options"]) == (ours["servers"], ours["tools"], ours["options"])

    @property
    def caveats(self) -> tuple[str, ...]:
        return tuple(caveat for given in self.options.values() for caveat in given.caveats())

    def may_write(self, tool: Tool) -> bool:
        """Whether a call may change the episode's world. An outside server knows better than its entry."""
        own = getattr(self.servers.get(tool.server), "may_write", None)
        return bool(own(tool)) if own else not tool.read_only

    def reaches_files(self, tool: Tool) -> bool:
        """Whether a call can read or change the episode's workspace."""
        server = self.servers.get(tool.server)
        return bool(server.states_of(tool) if isinstance(server, Server) else getattr(server, "works_on_files", False))

    def external(self, view: View) -> list[str]:
        """The servers of a view whose state cannot fork, and may be shared between episodes."""
        return sorted(name for name in {tool.server for tool in view} if self.servers[name].forks == "external")
