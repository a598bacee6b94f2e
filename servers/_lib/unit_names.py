"""Units as people write them, put into the names that pint knows.

pint takes any prefix before any unit, so that to it `amps` is attometres a second and `cfm` is centifermis.
"""

import re
from typing import Any

from toolhall.host.records.errors import ToolError

# pint measures these in the US survey foot, which was retired in 2022.
_SURVEY = {
    "link": "0.66 * foot",
    "fathom": "6 * foot",
    "rod": "16.5 * foot",
    "chain": "66 * foot",
    "furlong": "660 * foot",
    "league": "3 * mile",
    "acre": "43560 * foot ** 2",
    "acre_foot": "43560 * foot ** 3",
}
DEFINITIONS = [f"international_{name} = {size}" for name, size in _SURVEY.items()]

_EXACT = {
    "Nm": "(newton*meter)",
    "AU": "astronomical_unit",
    "Cal": "kilocalorie",
    "MT": "metric_ton",
    "PS": "metric_horsepower",
    "pa": "pascal",
    **{f"{prefix}b": f"{prefix.replace('K', 'k')}bit" for prefix in ("k", "K", "M", "G", "T", "Ki", "Mi", "Gi")},
    **{f"{prefix}Bps": f"({prefix.replace('K', 'k')}B/s)" for prefix in ("", "k", "K", "M", "G")},
    "KB": "kB",
    "Mpa": "MPa",
    "Mhz": "MHz",
}
_ANY_CASE = {
    **{name.lower(): name for name in ("Hz", "kHz", "GHz", "kPa", "hPa", "GPa", "kW", "kWh", "kJ", "kV", "mmHg")},
    **{f"{prefix.lower()}bps": f"({prefix}bit/s)" for prefix in "kMGT"},
    **{f"sq{name}": f"({name}**2)" for name in ("m", "km", "ft", "mi", "in")},
    **dict.fromkeys(("kmh", "kmph"), "kph"),
    **dict.fromkeys(("amp", "amps"), "ampere"),
    **dict.fromkeys(("rev", "revs"), "revolution"),
    **dict.fromkeys(("wk", "wks"), "week"),
    **dict.fromkeys(("gm", "gms"), "gram"),
    **dict.fromkeys(("bbl", "bbls"), "oil_barrel"),
    **dict.fromkeys(("floz", "fl_oz"), "fluid_ounce"),
    **dict.fromkeys(("ft_lb", "ft_lbs", "lb_ft", "ftlb", "foot_pounds", "pound_feet"), "foot_pound"),
    **dict.fromkeys(("us_gallon", "us_gallons", "us_gal"), "gallon"),
    **dict.fromkeys(("mil", "mils"), "thou"),
    "centigrade": "degC",
    "mpg": "(mile/gallon)",
    "kmpl": "(km/liter)",
    "cfm": "(ft**3/minute)",
    "cfs": "(ft**3/second)",
    "gpm": "(gallon/minute)",
    "lpm": "(liter/minute)",
    "bpm": "(1/minute)",
    "cbm": "(m**3)",
    "kms": "km",
    "cms": "cm",
    "mo": "month",
    "st": "stone",
    "psia": "psi",
    "mmbtu": "megaBtu",
    "ppb": "(milligram/metric_ton)",
}
_TWO_READINGS = {
    **dict.fromkeys(("ton", "tons"), "tonne (1000 kg), short_ton (2000 lb) or long_ton (2240 lb)"),
    **dict.fromkeys(("barrel", "barrels"), "oil_barrel (42 gal) or beer_barrel (31 gal)"),
    **dict.fromkeys(("Calorie", "Calories"), "kcal for food, or cal"),
    **{f"{prefix.lower()}b": f"{prefix}B for bytes, or {prefix}bit" for prefix in "MGT"},
    **dict.fromkeys(("MBtu", "MBTU"), "kBtu (a thousand) or MMBtu (a million)"),
    **dict.fromkeys(("mhz", "MHZ"), "MHz or mHz"),
    **dict.fromkeys(("psig", "barg"), "psi or bar, and add one atmosphere for the absolute pressure"),
    "gr": "gram or grain",
    "mt": "tonne, megatonne or meter",
    "mw": "MW or mW",
    "NM": "nautical_mile, N*m or nm",
    "ppt": "a number of ppm",
}
_SIGNS = str.maketrans({"℃": "degC", "℉": "degF", "\u2212": "-", "\u2013": "-", "\xd7": "*", "⋅": "*", "÷": "/"})
_READ = "0123456789⁰¹²³⁴⁵⁶⁷⁸⁹⁻ ._()+-*/^·%‰°"
_POWERS = {"sq": "square ", "square": "square ", "cu": "cubic ", "cubic": "cubic "}
_WORD = r"(?<![^\W\d])(?<![\d.](?=[eE][-+]?\d))[^\W\d⁰¹²³⁴⁵⁶⁷⁸⁹][^\W⁰¹²³⁴⁵⁶⁷⁸⁹]*"


def spelled(text: str, units: Any) -> str:
    """Rewrite the units of a text for the registry `units`."""
    text = re.sub(r"\s+", " ", text.translate(_SIGNS))
    # pint passes over what it cannot read, so that 2½ would be 2, and 1:30 would be 1 times 30.
    unread = [sign for sign in text if not (sign.isalpha() or sign in _READ)] + re.findall(r"//|\.\d*\.", text)
    if unread:
        remedy = "Write decimal numbers and units with + - * / ^ and round brackets, as in (2.5 cup) / (4 m^2)^0.5."
        raise ToolError(f"{unread[0]!r} cannot be read. {remedy}")
    scales = r"(?i)(?:\bdeg(?:ree)?s?[ _]?|[°º] ?)(?:([CFKR])|(c)elsius|(c)entigrade|(f)ahrenheit|(k)elvin)\b"
    text = re.sub(scales, lambda found: f"deg{found[found.lastindex or 0].upper()}", text)
    text = re.sub(r"(?<=[A-Za-z]{2})\.(?= |$)", "", text)
    text = re.sub(r"(?i)\b(sq|cu|square|cubic) (?=[a-z])", lambda found: _POWERS[found[1].lower()], text)
    text = re.sub(r"(?i)\b(pounds?|lbs?)(?= per square inch|/in\^?[2²])", "force_pound", text)
    text = re.sub(r"[A-Za-z]+(?:[ -][A-Za-z]+)+", lambda found: _joined(found[0], units), text)
    return re.sub(_WORD, lambda found: _name(found[0], units), text)


def _joined(phrase: str, units: Any) -> str:
    """Make one name of the words that are one, such as nautical miles."""
    rest, names = re.split("[ -]", phrase), []
    while rest:
        size = next((size for size in (3, 2) if len(rest) >= size and _is_compound(rest[:size], units)), 1)
        names.append("_".join(rest[:size]))
        rest = rest[size:]
    # A hyphen that joins nothing known may be a minus sign.
    return phrase if len(names) == len(re.split("[ -]", phrase)) else " ".join(names)


def _is_compound(parts: list[str], units: Any) -> bool:
    name = "_".join(parts)
    if {"per", "square", "cubic"} & set(parts):
        return False
    return name.lower() in _ANY_CASE or _known(name, units) or _known(name.lower(), units)


def _name(word: str, units: Any) -> str:
    if word in _TWO_READINGS or (word.istitle() and len(word) > 2 and word.lower() in _TWO_READINGS):
        raise ToolError(
            f"{word!r} has several readings. Write {_TWO_READINGS.get(word) or _TWO_READINGS[word.lower()]}."
        )
    if word in _EXACT:
        return _EXACT[word]
    # Gm is a gigametre and ST is not a stone, but a word that pint does not know has no such second meaning.
    if word.lower() in _ANY_CASE and (word.islower() or len(word) > 2 or not _known(word, units)):
        return _ANY_CASE[word.lower()]
    if _known(word, units):
        prefix, name, _ = units.parse_unit_name(word)[0]
        return f"{prefix}international_{name}" if name in _SURVEY else word
    if power := re.fullmatch(r"([^\W\d]+)([234])", word):
        return f"{_name(power[1], units)}**{power[2]}"
    lower = word.lower()
    # In a symbol, M is mega and m is milli.
    if lower != word and (len(word) > 3 or word[0] not in "MP" or lower in ("mi", "min", "mph", "psi")):
        return _name(lower, units) if _known(lower, units) or lower in ("per", "square", "cubic") else word
    return word


def _known(name: str, units: Any) -> bool:
    return bool(units.parse_unit_name(name))
