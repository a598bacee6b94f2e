"""Physical units, on pint."""

import contextlib
import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.records.errors import ToolError
from toolhall.servers._lib.unit_names import DEFINITIONS, spelled

server = Server("Converting and calculating with physical units.")

Unit = Annotated[str, Field(min_length=1, max_length=200)]
_POWER = r"(?:(?:\^|\*\*)\d|[²³])?"
_AFTER_UNIT = r"(?<=[A-Za-z²³])|(?<=[A-Za-z]\^\d)|(?<=[A-Za-z]\*\*\d)"


@server.tool(read_only=True, heavy=True)
def convert(
    value: Annotated[float, Field(examples=[5])],
    from_unit: Annotated[Unit, Field(examples=["mile"])],
    to_unit: Annotated[Unit, Field(examples=["km"])],
) -> str:
    """Convert a value from one unit to another, such as mile to km, lb to kg or degF to degC."""
    units = _registry()
    with _explained():
        (size, source), (step, target) = (_unit(name) for name in _temperatures(from_unit, to_unit))
        quantity = units.Quantity(value * size, source)
        if _is_fuel_economy(source, target):
            quantity = 1 / quantity
        return f"{_number(_magnitude(_turned(quantity, target, converting=True), target) / step)} {to_unit}"


@server.tool(read_only=True, heavy=True)
def calculate(
    expression: Annotated[str, Field(min_length=1, max_length=500, examples=["(150 km) / (2 hour)"])],
    to_unit: Annotated[Unit, Field(examples=["m/s"])],
) -> str:
    """Calculate with quantities that have units, and give the result in `to_unit`. Put each quantity in brackets."""
    if "," in expression:
        raise ToolError("Write numbers with a decimal point and no commas.")
    units = _registry()
    with _explained():
        text = spelled(expression.replace(") x (", ") * ("), units)
        if re.search(r"[\w.)]\s+\.?\d", re.sub(r"\bper\b", "/", text)):
            raise ToolError("A number follows with no sign before it. Write 1000 m, 1.5 cup or (5 ft) + (10 in).")
        # 150 km / 2 h divides by the hours too, whereas 1/2 cup is half a cup.
        text = re.sub(
            rf"(?:{_AFTER_UNIT}) ?/ ?((?>[\d.]+(?:[eE][-+]?\d+)?) ?[A-Za-z_]+{_POWER})(?![\w^]|-\d|\*\*)",
            r"/(\1)",
            text,
        )
        quantity, (step, target) = units.Quantity(units.parse_expression(text)), _unit(to_unit)
        return f"{_number(_magnitude(_turned(quantity, target, converting=False), target) / step)} {to_unit}"


@server.tool(read_only=True, heavy=True)
def describe(unit: Annotated[Unit, Field(examples=["psi"])]) -> dict[str, object]:
    """Say what a unit or its symbol means: its full name, its value in SI units, and the units that it converts to."""
    units = _registry()
    with _explained():
        one = units.Quantity(*_unit(unit))
        base = one.to_base_units()
        return {
            "name": str(one.units),
            "one_in_si": f"{_number(base.magnitude)} {base.units}",
            "converts_to": sorted(map(str, units.get_compatible_units(one.dimensionality))),
        }


class _Real(float):
    """Given any type but `float` itself, pint reads 9 as a real too, and 9**9**9**9 overflows at once."""


@cache
def _registry() -> Any:
    import pint

    units: Any = pint.UnitRegistry(non_int_type=_Real)
    for definition in DEFINITIONS:
        units.define(definition)
    return units


def _unit(text: str) -> tuple[float, Any]:
    """A unit and the number that it is written with: L/100km is 0.01 L/km."""
    units = _registry()
    text = re.sub(r"\s+per\s+", "/", spelled(text.strip(), units))
    # A unit holds no subtraction: m s-1 is m/s, and N-m is N*m.
    text = re.sub(r"(?<=[A-Za-z])-(?=[A-Za-z])", "*", re.sub(r"(?<=[A-Za-z])-(?=\d)", "**-", text))
    size = 1.0
    if per := re.fullmatch(r"([^/]+)/\s*(10+)\s*([^\W\d]+)", text):
        size, text = 1 / float(per[2]), f"{per[1]}/{per[3]}"
    # In J/kg K, all that follows the stroke is below it.
    return size, units.Unit(re.sub(r"/\s*([^/*()]+[ ·][^/*()]+)$", r"/(\1)", text))


def _temperatures(*names: str) -> list[str]:
    """C and F are the coulomb and the farad, unless the other unit is a temperature too."""
    scales = [{"C": "degC", "F": "degF"}.get(name.strip().upper(), name) for name in names]
    hot = all(_unit(name)[1].dimensionality == {"[temperature]": 1} for name in scales)
    return scales if hot else list(names)


def _is_fuel_economy(*pair: Any) -> bool:
    """Whether one unit is a distance for a volume and the other a volume for a distance, as mpg and L/100km are."""
    powers = sorted(dict(unit.dimensionality).get("[length]", 0) for unit in pair)
    return powers == [-2, 2] and all(len(unit.dimensionality) == 1 and len(_parts(unit)) == 2 for unit in pair)


def _turned(quantity: Any, target: Any, *, converting: bool) -> Any:
    """Settle what pint passes over. To it a radian and a bit are both the number 1, so that 60 rpm is 6.28 Hz."""
    units, source = _registry(), quantity.units
    if quantity.dimensionality != target.dimensionality:
        return quantity
    have, want = (_parts(units.get_root_units(unit)[1]) for unit in (source, target))
    if have.get("bit") != want.get("bit"):
        raise ToolError("Only one side counts bits or bytes. The units must measure the same thing.")
    if not (extra := have.get("radian", 0) - want.get("radian", 0)):
        return quantity
    angular, plain = (source, target) if "radian" in have else (target, source)
    in_turns = any(re.search("turn|revolution", name) for name in _parts(angular))
    in_hertz = any("hertz" in name for name in _parts(plain))
    if set(target.dimensionality) <= {"[time]"} and abs(extra) == 1 and (in_turns or in_hertz):
        # A formula such as 2*pi*(50 Hz) may hold the factor already, and a speed over a radius is in radians.
        if converting or (in_turns and (in_hertz or angular is source)):
            return quantity / units.turn**extra
        raise ToolError(
            "This may count turns or radians. Say which: write revolution/s for Hz, or multiply by (1 radian) or "
            "(1 revolution). To go between Hz, rpm and rad/s, use convert."
        )
    if converting and set(target.dimensionality) != {"[time]"} and not set(_parts(angular)) <= {"radian"}:
        raise ToolError("Only one side holds an angle. The units must measure the same thing.")
    return quantity


def _parts(unit: Any) -> dict[str, float]:
    return dict(_registry().Quantity(1.0, unit).unit_items())


def _magnitude(quantity: Any, unit: Any) -> float:
    value: float = quantity.to(unit).magnitude
    # Between scales with different zeros, a subtraction leaves noise: 32 degF would be 5.7e-14 degC.
    shifted = quantity.check("[temperature]") and _registry().Quantity(0.0, quantity.units).to(unit).magnitude != 0
    return round(value, 10) if shifted else value


def _number(value: float) -> str:
    if not math.isfinite(value):
        raise OverflowError
    return f"{value + 0.0:.12g}"


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    import pint

    try:
        yield
    except pint.UndefinedUnitError as error:
        raise ToolError(f"{error}. Use a name or symbol such as meter, kg, mph, degC or fluid_ounce.") from None
    except pint.DimensionalityError as error:
        raise ToolError(f"{error}. The units must measure the same thing; temperatures are degC, degF and K.") from None
    except pint.OffsetUnitCalculusError:
        raise ToolError("Calculate with temperatures in K, or with differences in delta_degC or delta_degF.") from None
    except ArithmeticError:
        raise ToolError("A value is too large, or is divided by zero. Check the numbers.") from None
    except (MemoryError, ToolError):
        raise
    except Exception:  # noqa: BLE001 - pint's parser fails on bad text with errors of a dozen unrelated kinds
        raise ToolError("This cannot be read. Write units like kg*m/s^2, and quantities like (3.5 km).") from None
