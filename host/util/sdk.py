"""Importing the MCP SDK in little more than half the time."""

from importlib import import_module

from pydantic import BaseModel, TypeAdapter


def import_sdk() -> None:
    """It defines hundreds of pydantic types, of which a host uses a few. Each is then built at its first use."""
    # pydantic has this setting for one type at a time, and no switch for those of another package.
    usual = BaseModel.model_config, vars(TypeAdapter).get("_defer_build")
    BaseModel.model_config, TypeAdapter._defer_build = {"defer_build": True}, True  # type: ignore[method-assign, assignment]
    try:
        import_module("mcp")
    finally:
        BaseModel.model_config, TypeAdapter._defer_build = usual  # type: ignore[method-assign, assignment]
