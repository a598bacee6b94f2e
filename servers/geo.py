"""Places on the WGS 84 ellipsoid, through GeographicLib, and the sun, through Astral."""

import contextlib
import re
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.records.errors import ToolError
from toolhall.servers._lib import moments
from toolhall.servers._lib.tool_arguments import Line, Part
from toolhall.servers._lib.tool_errors import checking
from toolhall.servers._lib.zones import region, zone

server = Server("Distances, bearings, areas, coordinates, and the sun's times and position.")

_COORDINATES = "Write one place, each of its two angles with a side and no sign, as in 51 30 26 N, 0 7 39 W."
_MARKS = {
    r"\b(LAT(ITUDE)?|LONG?(ITUDE)?)\b[:=. ]*": "",
    r"(?<=\d)D ?(\d+)M ?([\d.]+)S(?= ?[NSEW])": "°\\1'\\2\"",
    r" ?(DEGREES?|DEG|[º˚]|(?<=\d)D)": "°",
    r" ?(SECONDS?|SEC|''|[\u2033\u201d]|[\u2032\u2019]{2})": '"',
    r" ?(MINUTES?|MIN|[\u2032\u2019]|(?<=\d)M)": "'",
}


class Point(Part):
    lat: Annotated[float, Field(ge=-90, le=90)]
    lon: Annotated[float, Field(ge=-180, le=180)]


@server.tool
def distance(start: Point, end: Point) -> dict[str, float]:
    """Give the shortest distance over the Earth between two points, and the compass bearing to set out on."""
    line = _earth().Inverse(start.lat, start.lon, end.lat, end.lon)
    return {"km": round(line["s12"] / 1000, 3), "bearing": round(line["azi1"], 3) % 360}


@server.tool
def destination(
    start: Point, bearing: Annotated[float, Field(ge=-360, le=360)], km: Annotated[float, Field(ge=0, le=50_000)]
) -> Point:
    """Find the point reached by setting out on a compass bearing and going straight for a distance."""
    line = _earth().Direct(start.lat, start.lon, bearing, km * 1000)
    return Point(lat=round(line["lat2"], 6), lon=round(line["lon2"], 6))


@server.tool(heavy=True)
def nearest(
    start: Point, places: Annotated[dict[str, Point], Field(max_length=10_000)], count: Annotated[int, Field(ge=1)] = 5
) -> dict[str, float]:
    """Rank named places by their distance in km from a point, nearest first."""
    ranked = sorted((distance(start, place)["km"], name) for name, place in places.items())
    return {name: km for km, name in ranked[:count]}


@server.tool(heavy=True)
def area(corners: Annotated[list[Point], Field(min_length=3, max_length=10_000)]) -> dict[str, float]:
    """Measure the area and perimeter of a piece of land, from its corners in order. Its sides must not cross."""
    if _sides_cross(corners):
        raise ToolError("Two sides cross. Give the corners in the order in which a walk around the edge meets them.")
    polygon = _earth().Polygon()
    for corner in corners:
        polygon.AddPoint(corner.lat, corner.lon)
    _, perimeter, size = polygon.Compute()
    return {"square_km": round(abs(size) / 1e6, 6), "perimeter_km": round(perimeter / 1000, 3)}


@server.tool
@checking("The latitude is at most 90 degrees, and the longitude 180.")
def parse_coordinates(text: Annotated[str, Field(max_length=100, examples=["51°30'26\"N 0°7'39\"W"])]) -> Point:
    """Turn coordinates in degrees, minutes and seconds into decimal latitude and longitude."""
    plain = text.upper().replace("\N{MINUS SIGN}", "-")
    plain = re.sub(r"(NORTH|SOUTH|EAST|WEST)", lambda found: found[0][0], plain)
    for pattern, sign in _MARKS.items():
        plain = re.sub(pattern, sign, plain)
    if decimal := re.fullmatch(
        r"[(\[ ]*([-+]?\d+(?:\.\d+)?)°?(?: *[,;] *| +(?=[-+]?\d+\.))([-+]?\d+\.\d+|(?<= )[-+]?\d+)°?[)\] ]*", plain
    ):
        # The latitude comes first, unless the labels say otherwise.
        lat, lon = decimal.group(2, 1) if re.search(r"(?i)\blon.*\blat", text) else decimal.group(1, 2)
        return Point(lat=float(lat), lon=float(lon))
    plain, figures = re.sub(r"(?<=\d),(?=\d)", ".", plain), r"([\d.°'\": ]+)"
    if found := re.fullmatch(rf"[( ]*{figures}([NSEW])[,;/ ]*{figures}([NSEW])[) ]*", plain):
        halves = [(found[2], found[1]), (found[4], found[3])]
    elif found := re.fullmatch(rf"[( ]*([NSEW]){figures}[,;/ ]*([NSEW]){figures}[) ]*", plain):
        halves = [(found[1], found[2]), (found[3], found[4])]
    else:
        raise ToolError(_COORDINATES)
    parts = {"lat" if side in "NS" else "lon": _degrees(half) * (-1 if side in "SW" else 1) for side, half in halves}
    if len(parts) < 2 or max(map(abs, parts.values())) > 180:
        raise ToolError(_COORDINATES)
    return Point(**parts)


@server.tool(heavy=True)
@checking("Check the date.")
def sun_times(
    place: Point, day: date, time_zone: Annotated[Line, Field(examples=["Europe/Paris"])] = "UTC"
) -> dict[str, str | None]:
    """Give the times of dawn, sunrise, noon, sunset and dusk at a place. One that does not happen that day is null."""
    from astral import Observer, sun

    local, times = zone(time_zone), dict[str, str | None]()
    noon = datetime(day.year, day.month, day.day, 12)
    if local.utcoffset(noon) != zone(region(time_zone)).utcoffset(noon):
        raise ToolError(f"On that day {region(time_zone)} does not keep {time_zone}. Give that name, or an offset.")
    for name in ("dawn", "sunrise", "noon", "sunset", "dusk"):
        times[name] = None
        with contextlib.suppress(ValueError):
            moment = getattr(sun, name)(Observer(place.lat, place.lon), day, tzinfo=local)
            times[name] = f"{moment + timedelta(seconds=30):%H:%M}"
    return times


@server.tool(heavy=True)
@checking("Write the time as 2024-06-21 12:00+02:00.")
def sun_position(place: Point, moment: Annotated[Line, Field(examples=["2024-06-21 12:00+02:00"])]) -> dict[str, float]:
    """Give the sun's height and compass direction in degrees, for shadows and solar panels. No offset means UTC."""
    from astral import Observer, sun

    given = moments.moment(moment)
    if not moments.has_time(moment):
        raise ToolError("Give a time of day too, as in 2024-06-21 12:00+02:00.")
    observer, when = Observer(place.lat, place.lon), given.replace(tzinfo=given.tzinfo or UTC).astimezone(UTC)
    return {"elevation": round(sun.elevation(observer, when), 2), "azimuth": round(sun.azimuth(observer, when), 2)}


def _degrees(figures: str) -> float:
    """A number counts as its mark says, or else as the unit after the one before it."""
    total, place = 0.0, -1
    for number, mark in re.findall(r"([\d.]+) ?([°'\"]?)", figures):
        before, place = place, "°'\"".index(mark) if mark else place + 1
        if not before < place < 3 or (place and float(number) >= 60) or re.search(r"\.\d+\D+\d", figures):
            raise ToolError(_COORDINATES)
        total += float(number) / 60**place
    if place < 0:
        raise ToolError(_COORDINATES)
    return round(total, 6)


def _sides_cross(corners: list[Point]) -> bool:
    import numpy as np

    lat, lon = np.radians([(corner.lat, corner.lon) for corner in corners]).T
    starts = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    ends = np.roll(starts, -1, axis=0)
    # The pole of each side's great circle. A corner's product with it is its distance to the left of that side.
    poles = np.cross(starts, ends - starts)
    poles /= np.maximum(np.linalg.norm(poles, axis=1, keepdims=True), 1e-300)
    for side, pole in enumerate(poles):
        left = starts[side:] @ pole, ends[side:] @ pole
        for way in (1, -1):
            # 1e-10 is under a millimetre, so that sides which only touch do not count.
            across = poles[side:][(way * left[0] > 1e-10) & (way * left[1] < -1e-10)]
            if ((way * across @ starts[side] < -1e-10) & (way * across @ ends[side] > 1e-10)).any():
                return True
    return False


def _earth() -> Any:
    from geographiclib.geodesic import Geodesic

    return Geodesic.WGS84
