"""Colours in sRGB, written as CSS writes them."""

import colorsys
import math
import re
from typing import Annotated, Any

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import ToolError
from toolhall.servers._lib.tool_errors import checking

server = Server("Converting and mixing colours, and checking their contrast.")

Colour = Annotated[str, Field(max_length=60, examples=["#336699", "teal", "rgb(51, 102, 153)", "hsl(210, 50%, 40%)"])]
_REMEDY = "Write a colour as #336699, teal, rgb(51, 102, 153) or hsl(210, 50%, 40%)."


@server.tool(heavy=True)
def describe(colour: Colour) -> JsonObject:
    """Give a colour as hex, RGB and HSL, with the nearest CSS colour name."""
    import webcolors

    rgb = _rgb(colour)
    hue, light, saturation = colorsys.rgb_to_hls(*(level / 255 for level in rgb))
    name = min(webcolors.names(), key=lambda name: math.dist(rgb, webcolors.name_to_rgb(name)))
    return {
        "hex": f"#{rgb.hex()}",
        "rgb": list(rgb),
        "hsl": [round(hue * 360) % 360, round(saturation * 100), round(light * 100)],
        "nearest_name": name,
    }


@server.tool(heavy=True)
def contrast(text: Colour, background: Colour) -> JsonObject:
    """Give the WCAG contrast ratio of text on a background, and the accessibility levels that it passes."""
    dark, light = sorted(_luminance(_rgb(colour)) for colour in (text, background))
    ratio = (light + 0.05) / (dark + 0.05)
    levels = {"AA large": 3, "AA": 4.5, "AAA": 7}
    return {
        # A ratio that falls short of a level is not rounded up to it.
        "ratio": min([round(ratio, 2), *(round(least - 0.01, 2) for least in levels.values() if ratio < least)]),
        "passes": [level for level, least in levels.items() if ratio >= least],
    }


@server.tool(heavy=True)
def gradient(start: Colour, end: Colour, steps: Annotated[int, Field(ge=2, le=256)] = 5) -> list[str]:
    """List evenly spaced colours from one to another, for scales, tints and shades."""
    pairs = list(zip(_rgb(start), _rgb(end), strict=True))
    return [
        "#" + bytes(round(low + (high - low) * step / (steps - 1)) for low, high in pairs).hex()
        for step in range(steps)
    ]


@checking(_REMEDY)
def _rgb(colour: str) -> bytes:
    from tinycss2.color4 import parse_color

    text = colour.strip().removesuffix(";")
    text = re.sub(r"^(?:0x)?([0-9a-fA-F]{6})$", r"#\1", text)
    text = re.sub(r"^\(?(\d+, ?\d+, ?\d+)\)?$", r"rgb(\1)", text)
    if hsv := re.fullmatch(r"(?i)hs[vb]\(([\d.]+), *([\d.]+)%, *([\d.]+)%\)", text):
        text = f"hwb({hsv[1]} {(100 - float(hsv[2])) * float(hsv[3]) / 100}% {100 - float(hsv[3])}%)"
    first = re.findall(r"[\d.]+%?", text)[text.lower().startswith("hsl") : 3]
    if all(re.fullmatch(r"0?\.\d+|[01](\.0+)?", one) for one in first) and any(float(one) % 1 for one in first):
        raise ToolError(f"{colour!r} may give shares of 1. Write them as percentages, as in rgb(100%, 50%, 0%).")
    found: Any = parse_color(text if "(" in text else text.replace(" ", ""))
    if getattr(found, "space", None) not in ("srgb", "hsl", "hwb"):
        raise ToolError(f"{colour!r} is no sRGB colour. {_REMEDY}")
    if found.alpha < 1:
        raise ToolError(f"{colour!r} is transparent, so it depends on what lies behind. Give a solid colour.")
    levels = [math.floor(255 * (level or 0) + 0.5 + 1e-9) for level in found.to("srgb").coordinates]
    if not all(0 <= level <= 255 for level in levels):
        raise ToolError(f"{colour!r} is out of range. Levels run from 0 to 255, and percentages from 0 to 100.")
    return bytes(levels)


def _luminance(rgb: bytes) -> float:
    linear = (level / 255 / 12.92 if level <= 10 else math.pow((level / 255 + 0.055) / 1.055, 2.4) for level in rgb)
    return sum(weight * level for weight, level in zip((0.2126, 0.7152, 0.0722), linear, strict=True))
