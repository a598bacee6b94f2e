"""Linear and non-linear optimisation, roots and curve fitting, by SciPy in a worker."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.records.errors import ToolError
from toolhall.servers._lib import expressions
from toolhall.servers._lib.expressions import Formula, Numeric, explained, relations, symbolic

server = Server("Linear and integer programmes, assignments, minima, roots and curve fitting.")
server.sources.add(Path(expressions.__file__))

Number = Annotated[float, Field(ge=-1e15, le=1e15)]
Numbers = Annotated[list[Number], Field(min_length=1, max_length=100_000)]
Start = Annotated[dict[str, Number], Field(min_length=1, max_length=50)]
Names = Annotated[list[str], Field(max_length=1000)]
Goal = Literal["minimise", "maximise"]


@server.tool(heavy=True)
def linear_programme(
    goal: Goal,
    objective: Annotated[Formula, Field(examples=["3*x + 5*y"])],
    constraints: Annotated[list[Formula], Field(max_length=1000, examples=[["x + 2*y <= 14", "x >= y"]])],
    integers: Names = [],  # noqa: B006 - pydantic copies it
    free: Names = [],  # noqa: B006
) -> object:
    """Solve a linear or mixed-integer programme, such as a production plan, a diet or a knapsack. Variables are at
    least 0, except those named in `free`. For a yes-or-no choice, name it in `integers` and add x <= 1."""
    from scipy.optimize import LinearConstraint, milp

    with explained("Write sums of numbers times variables."):
        costs, constant = _linear(symbolic(_right_side(objective)), objective)
        sides = [link for text in constraints for link in relations(text)]
        rows = [_scaled(*_linear(side, f"{side} {sign} 0")) for side, sign in sides]
    if any(sign in ("<", ">") for _, sign in sides):
        raise ToolError("A strict inequality has no optimum on its boundary. Write <= or >=.")
    if not (names := sorted({*costs, *(name for row, _ in rows for name in row)})):
        raise ToolError("There is no variable. Write an objective such as 3*x + 5*y.")
    if unknown := sorted({*integers, *free} - set(names)):
        raise ToolError(f"{unknown[0][:200]!r} is in no formula. The variables are: {', '.join(names)}.")
    for (row, rest), (_, sign) in zip(rows, sides, strict=True):
        for name, slope in row.items() if len(row) == 1 else ():
            if name not in free and sign == (">=" if slope > 0 else "<=") and rest / slope > 0:
                raise ToolError(f"{name} has a lower bound below 0, yet is kept at 0 or more. Name it in `free`.")
    direction = 1 if goal == "minimise" else -1
    limits = LinearConstraint(
        [[row.get(name, 0) for name in names] for row, _ in rows] or [[0] * len(names)],
        [-math.inf if sign == "<=" else -rest for (_, rest), (_, sign) in zip(rows, sides, strict=True)] or 0,
        [math.inf if sign == ">=" else -rest for (_, rest), (_, sign) in zip(rows, sides, strict=True)] or 0,
    )
    found = milp(
        [direction * costs.get(name, 0) for name in names],
        constraints=limits,
        integrality=[name in integers for name in names],
        bounds=([-math.inf if name in free else 0 for name in names], math.inf),
        options={"mip_rel_gap": 0},
    )
    if not found.success:
        reasons = {2: "no point meets all the constraints", 3: "the objective is unbounded"}
        raise ToolError(f"There is no optimum: {reasons.get(found.status, found.message)}. Check the constraints.")
    values = (round(value) if name in integers else value for name, value in zip(names, found.x, strict=True))
    return {"objective": _tidy(direction * found.fun + constant), "values": _named(names, values)}


@server.tool(heavy=True)
def assignment(
    costs: Annotated[list[Numbers], Field(min_length=1, max_length=1000, examples=[[[4, 1], [2, 3]]])],
    goal: Goal = "minimise",
) -> object:
    """Match rows to columns one to one, such as workers to jobs, for the best total. Pairs count from 0."""
    from scipy.optimize import linear_sum_assignment

    if len({len(row) for row in costs}) > 1:
        raise ToolError("The rows differ in length. Give every pair a cost, a very poor one where it is ruled out.")
    rows, columns = linear_sum_assignment(costs, maximize=goal == "maximise")
    pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
    return {"total": _tidy(sum(costs[row][column] for row, column in pairs)), "pairs": pairs}


@server.tool(heavy=True)
def minimise(
    formula: Annotated[Formula, Field(examples=["(x - 1)^2 + exp(y) - y"])],
    start: Annotated[Start, Field(examples=[{"x": 0, "y": 1}])],
    bounds: dict[str, Annotated[list[Number], Field(min_length=2, max_length=2)]] = {},  # noqa: B006
) -> object:
    """Find a local minimum of a non-linear formula, searching from `start`, within [low, high] `bounds` if given. For
    a maximum, negate the formula."""
    from scipy.optimize import minimize

    function = _formula(_right_side(formula), start)
    for name, (low, high) in bounds.items():
        if name not in start or not low <= start[name] <= high:
            raise ToolError(f"{name[:200]!r} does not start within its bounds. Give [low, high] around its start.")

    def value(point: Any) -> float:
        return float(function(dict(zip(start, point, strict=True))))

    if not math.isfinite(value(start.values())):
        raise ToolError("The formula has no value at `start`. Start elsewhere.")
    limits = [bounds.get(name, (None, None)) for name in start]
    # This search needs no gradient, and backs away from points where the formula has no value.
    options = {"xatol": 1e-9, "fatol": 1e-12, "maxfev": 2000 * len(start), "adaptive": len(start) > 2}
    found = minimize(value, list(start.values()), method="Nelder-Mead", bounds=limits, options=options)
    # A simplex can collapse against a bound short of the minimum, which a gradient step then leaves.
    polished = minimize(value, found.x, method="L-BFGS-B", bounds=limits)
    best = polished if polished.success and polished.fun < found.fun else found
    # exp(-x) has no minimum, but it falls until rounding makes it level, and the search stops there.
    way = best.x - list(start.values())
    level = not bounds and abs(way).max() > 1 and all(value(best.x + far * way) == best.fun for far in (0.37, 1, 9))
    if level or not found.success or not abs(best.fun) < 1e100 or abs(best.x).max() > 1e15:
        raise ToolError("The search did not settle, and the formula may have no minimum. Add bounds, or start nearer.")
    return {"minimum": _tidy(best.fun), "at": _named(start, best.x, digits=7)}


@server.tool(heavy=True)
def find_root(formula: Annotated[Formula, Field(examples=["cos(x) - x"])], low: Number, high: Number) -> object:
    """Find where a formula in one variable is 0, numerically, between two points at which its signs differ. Use it
    for an equation with no closed form."""
    from scipy.optimize import brentq

    function = Numeric(re.sub(r"^([^=<>]+)==?([^=<>]+)$", r"(\1) - (\2)", formula))
    if len(function.variables) != 1:
        raise ToolError(f"The formula has {len(function.variables)} variables. Put numbers in place of all but one.")

    def value(point: float) -> float:
        return float(function({function.variables[0]: point}))

    ends = value(low), value(high)
    try:
        root = brentq(value, low, high, xtol=1e-300, maxiter=2000)
    except (ValueError, RuntimeError):
        problem = f"The formula is {ends[0]:g} at `low` and {ends[1]:g} at `high`, and no root was found"
        raise ToolError(f"{problem}. Choose ends of opposite sign, with a real value all the way.") from None
    if not abs(value(root)) <= 1e-6 * max(filter(math.isfinite, map(abs, ends)), default=1):
        raise ToolError(f"The formula jumps at {root:g} without being 0. Choose a range that leaves that point out.")
    return _named(function.variables, [root])


@server.tool(heavy=True)
def fit_curve(
    model: Annotated[Formula, Field(examples=["a * exp(b * x)"])],
    x: Numbers,
    y: Numbers,
    start: Annotated[Start, Field(examples=[{"a": 1, "b": 0.1}])],
) -> object:
    """Fit the parameters of a non-linear model in x to data by least squares, from a first guess for each in `start`.
    Gives them with their standard errors."""
    import numpy as np
    from scipy.optimize import curve_fit

    if len(x) != len(y) or len(x) <= len(start) or "x" in start:
        raise ToolError("Give as many x as y, more points than parameters, and no parameter called x.")
    function = _formula(_right_side(model), start)

    def curve(points: Any, *parameters: float) -> Any:
        return np.broadcast_to(function({"x": points, **dict(zip(start, parameters, strict=True))}), len(x))

    try:
        found, covariance = curve_fit(curve, x, y, list(start.values()), maxfev=5000)
    except (RuntimeError, ValueError):
        raise ToolError("The fit did not settle. Give a `start` closer to the data.") from None
    error = math.sqrt(np.mean((curve(x, *found) - y) ** 2))
    # A search that stalls far from the data is still said to have settled.
    if not error <= 1.001 * math.sqrt(np.mean(np.square(y))) + 1e-9:
        raise ToolError("The fit is worse than none. Give a `start` closer to the data.")
    fit = {"parameters": _named(start, found, digits=8), "rms_error": _tidy(error, 8)}
    if np.isfinite(covariance).all():
        return fit | {"standard_errors": _named(start, np.sqrt(np.abs(np.diag(covariance))), digits=8)}
    if error > 1e-9 * np.abs(y).max():
        raise ToolError("A parameter has no effect on the fit. Give a `start` closer to the data, or drop a parameter.")
    return fit | {"note": "No standard errors: the fit is exact."}


def _right_side(text: str) -> str:
    """A formula without its name: that of `y = ...` or `f(x) = ...`."""
    return re.sub(r"^\s*[A-Za-z]\w*(\([\w, ]*\))?\s*=(?!=)", "", text)


def _scaled(slopes: dict[str, float], constant: float) -> tuple[dict[str, float], float]:
    """The solver takes a coefficient below 1e-9 for 0, so a constraint with small ones is multiplied up."""
    scale = min([1.0, *(abs(slope) for slope in slopes.values() if slope)])
    if max(map(abs, (constant, *slopes.values()))) / scale > 1e15:
        raise ToolError("The numbers of one constraint differ by a factor past 1e15. Use other units.")
    return {name: slope / scale for name, slope in slopes.items()}, constant / scale


def _formula(text: str, start: Iterable[str]) -> Numeric:
    function = Numeric(text)
    if unused := [name for name in start if name not in function.variables]:
        raise ToolError(f"{unused[0][:200]!r} is no variable of the formula. Check `start`; e and pi are constants.")
    return function


def _linear(expression: Any, text: str) -> tuple[dict[str, float], float]:
    """The coefficient of each variable, and the constant."""
    import sympy

    # An agent that calls its items a to e does not mean Euler's number by the last.
    if expression.has(sympy.E, sympy.I):
        raise ToolError(f"{text[:200]!r} holds e, E or I, which are constants. Give that variable another name.")
    slopes = {str(variable): expression.diff(variable) for variable in expression.free_symbols}
    if any(slope.free_symbols for slope in slopes.values()):
        raise ToolError(f"{text[:200]!r} is not linear. Use only sums of numbers times variables.")
    constant = float(expression.subs(dict.fromkeys(expression.free_symbols, 0)))
    if not all(abs(float(number)) <= 1e15 for number in (constant, *slopes.values())):
        raise ToolError(f"{text[:200]!r} holds a number past 1e15. Use larger units.")
    return {name: float(slope) for name, slope in slopes.items()}, constant


def _named(names: Iterable[str], values: Iterable[float], digits: int = 12) -> dict[str, float]:
    return {name: _tidy(value, digits) for name, value in zip(names, values, strict=True)}


def _tidy(value: float, digits: int = 12) -> float:
    if not math.isfinite(value):
        raise ToolError("The formula has no finite value at some of these points. Check it, and the starting values.")
    return float(f"{value + 0.0:.{digits}g}")
