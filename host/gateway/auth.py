"""Tokens: the host's own, and those that give a client of `/mcp` its role."""

import hmac
import os
from typing import NamedTuple

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from toolhall.host.endpoint.peers import OwnUser
from toolhall.host.records.base import digest
from toolhall.host.records.errors import InputError
from toolhall.host.study.oversight import Oversight
from toolhall.host.util.secrets import SHORTEST, remember

CREDENTIAL = "toolhall.credential"
"""Its key in a request's scope."""


class Credential(NamedTuple):
    role: str
    token: str = ""
    """A name for the token that was sent, if one was."""


def bearer(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"authorization":
            scheme, _, token = value.decode("latin-1").partition(" ")
            return str(token.strip()) if scheme.lower() == "bearer" else ""
    return ""


def refusal(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


class NeedsToken:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if hmac.compare_digest(bearer(scope).encode(), self._token):
            await self._app(scope, receive, send)
        else:
            await refusal(401, "Send the host's token, as `Authorization: Bearer TOKEN`.")(scope, receive, send)


class WithRoles:
    """The host's own token has the default role. So has its own user without a token, unless the host is `public`."""

    def __init__(self, app: ASGIApp, oversight: Oversight, host_token: str, *, public: bool) -> None:
        self._app, self._public, self._own_user = app, public, OwnUser()
        self._credentials, self._tokenless = _by_token(oversight, host_token), Credential(oversight.role)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given, credentials = bearer(scope).encode(), self._credentials
        found = [one for token, one in credentials.items() if hmac.compare_digest(given, token)] if given else []
        # A client may send any token to a host that has no roles, as some do to every server.
        if not found and (self._public or (given and len(credentials) > 1) or not self._own_user.made(scope)):
            told = "Send the host's token or a role's, as `Authorization: Bearer TOKEN`."
            await refusal(401, told)(scope, receive, send)
            return
        scope[CREDENTIAL] = found[0] if found else self._tokenless
        await self._app(scope, receive, send)


def _by_token(oversight: Oversight, host_token: str) -> dict[bytes, Credential]:
    roles = {host_token.encode(): Credential(oversight.role, "host")}
    for name, role in oversight.engine.policy.roles.items():
        if not role.token_env:
            continue
        place, token = f"{oversight.file}, roles.{name}.token_env", os.environ.get(role.token_env, "").strip()
        if len(token) < SHORTEST or not token.isascii():
            # The name is not repeated: a token may have been written in its place.
            remedy = f"Name a variable, and set it to {SHORTEST} or more ASCII characters."
            raise InputError(place, "that variable holds no usable token", remedy)
        if token.encode() in roles:
            raise InputError(place, "its token is also the host's, or another role's", "Give each its own.")
        remember(token)
        roles[token.encode()] = Credential(name, f"role-{digest(name)[:8]}")
    return roles
