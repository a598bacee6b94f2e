"""Turning registry entries into a pool, and closing it again."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from toolhall.host.pool.backend import Backend
from toolhall.host.pool.modules import load_servers, read_options
from toolhall.host.pool.only import Only
from toolhall.host.pool.pool import ITSELF, Pool
from toolhall.host.pool.registry import ModuleEntry, read_registries
from toolhall.host.pool.upstream.itself import is_itself
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import InputError
from toolhall.host.util.machine import allow_more_files
from toolhall.host.util.sdk import import_sdk
from toolhall.host.util.secrets import redact


@asynccontextmanager
async def open_pool(
    registries: Sequence[Path] = (),
    *,
    only: Sequence[str] = (),
    enable: Sequence[str] = (),
    modules: Mapping[str, str] | None = None,
    options: Mapping[str, JsonObject] | None = None,
    folder: Path | None = None,
    lazy: bool = False,
    in_study: bool = False,
) -> AsyncIterator[Pool]:
    """The default pool with the servers of these registries added. `only` holds names or patterns to keep.

    `modules` are further bundled servers, by name. `options` are `[servers]`, with paths relative to `folder`.
    `enable` switches on entries that are off. A `lazy` pool takes lists of tools from the cache and starts a server
    at its first call, and one that is down joins it when it is up. Its fingerprint may then be out of date, so it is
    not for what is recorded. A bad entry costs only its own server, which is among the pool's `failed`.
    `in_study`, no outside server's process, session or files serve two episodes.
    """
    allow_more_files()
    extra = {name: ModuleEntry(module=module, place=name) for name, module in (modules or {}).items()}
    set_aside: dict[str, InputError] = {}
    entries = extra | read_registries(registries, enable, set_aside)
    entries = {name: entry for name, entry in entries.items() if name not in set_aside}
    bundled, unloaded = load_servers({name: one for name, one in entries.items() if isinstance(one, ModuleEntry)})
    checked = read_options(bundled.values(), options or {}, folder, unloaded)
    servers: dict[str, Backend] = dict(bundled)
    wanted = Only(only)
    outside = {
        name: entry
        for name, entry in entries.items()
        if not isinstance(entry, ModuleEntry) and (not entry.prefix or wanted.could_keep_from(name))
    }
    unprefixed = [name for name, entry in entries.items() if not entry.prefix]
    failed = unloaded | {name: ITSELF for name, entry in outside.items() if is_itself(entry, registries)}
    outside = {name: entry for name, entry in outside.items() if name not in failed}
    failed |= {name: redact(f"its entry is set aside. {error}") for name, error in set_aside.items()}
    if not outside:
        yield Pool(servers, failed=failed, only=only, options=checked, unprefixed=unprefixed)
        return
    # The protocol's types are slow to import, and a pool of bundled servers does not need them.
    import_sdk()
    from toolhall.host.pool.upstream.starting import open_upstreams, rejoining, with_mounts

    checked = [*with_mounts(checked, outside.values())]
    async with open_upstreams(outside, checked, lazy=lazy, in_study=in_study) as upstreams:
        failed |= {server.name: server.down for server in upstreams if server.down}
        servers |= {server.name: server for server in upstreams if not server.down}
        pool = Pool(servers, failed=failed, only=only, options=checked, unprefixed=unprefixed)
        async with rejoining(pool, upstreams if lazy else ()):
            yield pool
