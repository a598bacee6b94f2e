"""Loading the server that a registry names by its module or its file."""

import importlib
import pkgutil
import sys
import traceback
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from toolhall.host.pool.bundled import Server
from toolhall.host.pool.by_path import module_name
from toolhall.host.pool.deferred import Listings
from toolhall.host.pool.registry import ModuleEntry
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import InputError
from toolhall.host.records.options import Options
from toolhall.host.util.inputs import SETTINGS_BYTES, read_bytes, suggest, validate

_BUNDLED = "toolhall.servers."


def load_servers(entries: Mapping[str, ModuleEntry]) -> tuple[dict[str, Server], dict[str, str]]:
    """The servers, and the reason for each of toolhall's own that cannot load on this system.

    A user's own module that cannot load is an InputError, and so is a name that toolhall does not have.
    """
    # One that is already imported costs nothing more.
    unimported = {one.module for one in entries.values() if one.module.startswith(_BUNDLED)} - sys.modules.keys()
    servers, failed, listings = {}, {}, Listings(unimported)
    for name, entry in entries.items():
        try:
            servers[name] = listings.server(entry.module) or load_server(entry)
        except InputError as error:
            if not _is_bundled(entry.module):
                raise
            failed[name] = f"{error.problem}."
    listings.keep({entries[name].module: server for name, server in servers.items()})
    return servers, failed


def _is_bundled(module: str) -> bool:
    if not module.startswith(_BUNDLED):
        return False
    folders = importlib.import_module(_BUNDLED.removesuffix(".")).__path__
    return module.removeprefix(_BUNDLED) in {found.name for found in pkgutil.iter_modules(folders)}


def load_server(entry: ModuleEntry) -> Server:
    try:
        module = importlib.import_module(_importable(entry.module))
        server = getattr(module, "server", None)
        # Schemas are derived on first use, and a signature that has none is this entry's fault too.
        if isinstance(server, Server) and server.tools is not None:
            server.sources |= {
                file for folder in getattr(module, "__path__", ()) for file in Path(folder).rglob("*.py")
            }
            return server
    except InputError as error:
        raise InputError(f"{entry.place}, {error.place}", error.problem, error.remedy) from None
    except (Exception, SystemExit) as error:  # a user's module can raise anything
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        problem = f"{entry.module} cannot be loaded: {type(error).__name__}: {error}{where}"
        raise InputError(entry.place, problem, "Correct its name or its code, or install what it needs.") from error
    remedy = 'Add `server = Server("...")` to it. A server of the MCP SDK is named with "command".'
    raise InputError(entry.place, f"{entry.module} has no toolhall server called `server`", remedy)


def read_options(
    servers: Iterable[Server], given: Mapping[str, JsonObject], folder: Path | None, set_aside: Collection[str] = ()
) -> list[Options]:
    """The options of a server that is `set_aside` cannot be checked, and nothing reads them."""
    kinds = {kind.section: kind for server in servers for kind in server.options}
    given = {name: values for name, values in given.items() if name in kinds or name not in set_aside}
    if unknown := sorted(given.keys() - kinds.keys()):
        raise InputError("[servers]", f"no server takes the options {unknown[0]!r}", suggest(unknown[0], kinds))
    return [validate(kinds[name], values, f"[servers.{name}]", folder) for name, values in sorted(given.items())]


def _importable(module: str) -> str:
    if not module.endswith(".py"):
        return module
    # Read only for the error, which suggests a file of a similar name.
    read_bytes(Path(module), SETTINGS_BYTES)
    return module_name(Path(module))
