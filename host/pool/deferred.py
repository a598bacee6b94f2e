"""toolhall's own servers, listed from the cache and imported at their first call.

Importing them all and deriving their schemas is a fifth of a start. Like compiled code, the cache holds only while no
file of the source has changed. One that cannot be read or written is merely empty.
"""

import importlib
import os
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property

import pydantic

from toolhall.host.pool.bundled import Server
from toolhall.host.records.base import JsonObject, Record, digest
from toolhall.host.records.tools import Forking, Tool, ToolResult
from toolhall.host.records.world import Progress, World
from toolhall.host.util.atomic import write_whole
from toolhall.host.util.places import cache_folder

_PACKAGES = ("toolhall.host", "toolhall.servers")


class _Listing(Record):
    description: str
    forks: Forking
    revision: int
    tools: tuple[Tool, ...]


class _File(Record):
    source: str
    """A digest of all that the listings were derived from."""
    listings: dict[str, _Listing]
    """By module."""


class _Deferred(Server):
    def __init__(self, module: str, listing: _Listing) -> None:
        super().__init__(listing.description, forks=listing.forks)
        self._module, self.revision, self.tools = module, listing.revision, listing.tools

    @cached_property
    def _imported(self) -> Server:
        server: Server = importlib.import_module(self._module).server
        return server

    def states_of(self, tool: Tool) -> set[type]:
        return self._imported.states_of(tool)

    async def call(self, world: World, tool: Tool, arguments: JsonObject, progress: Progress | None) -> ToolResult:
        return await self._imported.call(world, tool, arguments, progress)


class Listings:
    def __init__(self, modules: Collection[str]) -> None:
        """For the servers of these modules."""
        folders = [folder for name in _PACKAGES for folder in importlib.import_module(name).__path__]
        self._modules, self._path = modules, cache_folder() / "servers" / f"{digest(folders)}.json"
        self._source, self._known = "", dict[str, _Listing]()
        if modules:
            with suppress(OSError, ValueError):
                self._source = digest(sys.version, pydantic.VERSION, [*map(_stamps, folders)])
                file = _File.model_validate_json(self._path.read_bytes())
                self._known = file.listings if file.source == self._source else {}

    def server(self, module: str) -> Server | None:
        return _Deferred(module, self._known[module]) if module in self._modules and module in self._known else None

    def keep(self, servers: Mapping[str, Server]) -> None:
        """By module. One that has options is never kept, since the pool needs their classes at once."""
        new = {
            module: _Listing(description=one.description, forks=one.forks, revision=one.revision, tools=(*one.tools,))
            for module, one in servers.items()
            if module in self._modules and module not in self._known and one.is_ours and not one.options
        }
        if new and self._source:
            with suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                file = _File(source=self._source, listings=self._known | new)
                write_whole(self._path, [file.model_dump_json().encode()])


def _stamps(folder: str) -> list[object]:
    stamps: list[object] = []
    for one in sorted(os.scandir(folder), key=lambda one: one.name):
        if not one.is_dir():
            stamps.append((one.name, (status := one.stat()).st_ctime_ns, status.st_mtime_ns, status.st_size))
        elif one.name != "__pycache__":
            stamps.append((one.name, _stamps(one.path)))
    return stamps
