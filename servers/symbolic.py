"""Exact algebra and calculus, by SymPy in a worker."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.records.base import Record
from toolhall.host.records.errors import ToolError
from toolhall.servers._lib import expressions
from toolhall.servers._lib.expressions import (
    Formula,
    check_names,
    derivative,
    divisors,
    explained,
    real_variables,
    relations,
    symbol,
    symbolic,
)

server = Server("Exact algebra and calculus on formulas.")
server.sources.add(Path(expressions.__file__))

Expression = Annotated[Formula, Field(examples=["x^2 * sin(x)"])]
Variable = Annotated[str, Field(max_length=50)]
Exact = Annotated[Formula | float, Field(description="A number, or a formula such as pi/2 or oo (infinity).")]

_REMEDY = "Check the formula, or try a simpler form of it."


class Condition(Record):
    at: Exact
    value: Exact
    derivative: int = Field(0, ge=0, le=9, description="0 for the function itself, 1 for its first derivative.")


@server.tool(heavy=True)
def rewrite(
    expression: Expression, form: Literal["simplify", "expand", "factor", "partial_fractions"] = "simplify"
) -> str:
    """Simplify, expand or factor an algebraic expression, or split it into partial fractions. To check an identity,
    simplify the difference of its sides."""
    import sympy

    forms = {"simplify": sympy.simplify, "expand": sympy.expand, "factor": sympy.factor}
    with explained(_REMEDY):
        check_names([formula := symbolic(expression)])
        return str(_defined(forms.get(form, sympy.apart)(formula)))


@server.tool(heavy=True)
def substitute(
    expression: Expression,
    values: Annotated[dict[str, Exact], Field(examples=[{"x": "pi/2"}])] = {},  # noqa: B006 - pydantic copies it
    digits: Annotated[int, Field(ge=1, le=1000)] = 15,
) -> object:
    """Put values or other formulas in place of variables. Gives the exact result, and a decimal to any precision."""
    with explained(_REMEDY):
        given = {str(symbol(name)): _exact(value) for name, value in values.items()}
        result = symbolic(expression, given)
        check_names([result], set(given) - {"i"})
        for name in map(str, result.free_symbols):
            if name not in given and name.swapcase() in given and not re.search(rf"\b{name.swapcase()}\b", expression):
                raise ToolError(f"The formula has {name}, and `values` has {name.swapcase()}. Write them alike.")
        return {"exact": str(_defined(result)), "decimal": str(result.evalf(digits))}


@server.tool(heavy=True)
def solve(
    equations: Annotated[list[Formula], Field(min_length=1, max_length=30, examples=[["x + y = 3", "x*y = 2"]])],
    unknowns: Annotated[list[Variable], Field(min_length=1, max_length=30, examples=[["x", "y"]])],
) -> object:
    """Solve an equation or a system exactly, complex roots included, or inequalities in one real unknown. Of a
    periodic equation's solutions it gives the principal ones."""
    import sympy

    with explained("It may have no closed form: find a root numerically."):
        sides = [link for text in equations for link in relations(text)]
        symbols = [symbol(name) for name in dict.fromkeys(unknowns)]
        check_names((side for side, _ in sides), symbols)
        below = [divisor for text in equations for divisor in divisors(text) if divisor.has(*symbols)]
        held = {found for side, _ in sides for found in side.free_symbols}
        if absent := [found for found in symbols if found not in held]:
            raise ToolError(f"{absent[0]} is in no equation, or cancels out. Check `unknowns`.")
        if all(sign == "=" for _, sign in sides):
            solutions = _solutions([side for side, _ in sides], symbols, below)
            return [{str(name): str(value) for name, value in one.items()} for one in solutions] or "No solution found."
        if len(held) > 1:
            raise ToolError("Inequalities may hold only one variable. Put numbers in place of the others.")
        bounds = (sympy.Rel(side, 0, "==" if sign == "=" else sign) for side, sign in sides)
        found = sympy.Intersection(*(sympy.solveset(one, symbols[0], sympy.S.Reals) for one in bounds))
        found -= sympy.Union(*(sympy.solveset(divisor, symbols[0], sympy.S.Reals) for divisor in below))
        if found.has(sympy.ConditionSet) or any(sympy.periodicity(side, symbols[0]) for side, _ in sides):
            raise ToolError("These inequalities have no finite closed solution. Solve for their boundaries instead.")
        return str(found.as_relational(symbols[0])) if found is not sympy.S.EmptySet else "No solution."


@server.tool(heavy=True)
def differentiate(
    expression: Expression, variable: Variable = "x", order: Annotated[int, Field(ge=1, le=20)] = 1
) -> str:
    """Give the derivative of a formula by one variable. The others are held constant."""
    with explained(_REMEDY):
        formula, x = _function_of(expression, variable)
        return _of_x(derivative(formula, x, order), formula, x)


@server.tool(heavy=True)
def integrate(
    expression: Expression, variable: Variable = "x", lower: Exact | None = None, upper: Exact | None = None
) -> str:
    """Give an antiderivative, or with both limits the definite integral. One with no closed form is worked out as a
    decimal."""
    import sympy

    if (lower is None) != (upper is None):
        raise ToolError("Give both `lower` and `upper`, or neither.")
    with explained(_REMEDY):
        limits = () if lower is None or upper is None else (_exact(lower), _exact(upper))
        formula, x = _function_of(expression, variable, *limits)
        real = real_variables(formula)
        result = sympy.integrate(formula.xreplace(real), (real.get(x, x), *(end.xreplace(real) for end in limits)))
        if result.has(sympy.AccumBounds):
            return "The integral does not converge: it oscillates."
        if not result.has(sympy.Integral) or result.has(sympy.Piecewise):
            return _of_x(_defined(result), formula, x)
        if result.free_symbols:
            raise ToolError("No closed form was found. Give numbers as limits and for other variables, for a decimal.")
        return f"about {result.evalf(15, strict=True)}"


@server.tool(heavy=True)
def limit(
    expression: Expression, point: Exact, variable: Variable = "x", side: Literal["both", "left", "right"] = "both"
) -> str:
    """Give the limit of a formula as a variable approaches a point, or infinity."""
    import sympy

    with explained(_REMEDY):
        given = *_function_of(expression, variable, _exact(point)), _exact(point)
        signs = {"both": "-+", "left": "-", "right": "+"}[side]
        left, right = (found := [sympy.limit(*given, sign) for sign in signs])[0], found[-1]
        if left.has(sympy.Limit) or right.has(sympy.Limit):
            raise ToolError(f"The limit could not be found. {_REMEDY}")
        if left.has(sympy.AccumBounds) or right.has(sympy.AccumBounds):
            return "There is no limit: the formula oscillates."
        if left != right:
            return f"There is no limit: it is {left} from the left and {right} from the right."
        return _of_x(_defined(left), *given[:2])


@server.tool(heavy=True)
def series(
    expression: Expression, variable: Variable = "x", point: Exact = 0, order: Annotated[int, Field(ge=1, le=30)] = 6
) -> str:
    """Give the Taylor or Laurent series of a formula around a point, with the powers below `order`."""
    with explained(_REMEDY):
        formula, x = _function_of(expression, variable, _exact(point))
        return _of_x(formula.series(x, _exact(point), order), formula, x)


@server.tool(heavy=True)
def summation(term: Annotated[Formula, Field(examples=["1/k^2"])], index: Variable, lower: Exact, upper: Exact) -> str:
    """Give the closed form of a sum as `index` runs from `lower` to `upper`, which may be a variable or infinite."""
    import sympy

    with explained(_REMEDY):
        limits = _exact(lower), _exact(upper)
        if any(end.is_number and not (end.is_integer or end.is_infinite) for end in limits):
            raise ToolError("A limit is not a whole number. Give whole numbers, variables or oo.")
        if (limits[1] - limits[0] + 1).is_extended_negative:
            raise ToolError("`upper` is below `lower`. Swap them.")
        formula, k = _function_of(term, index, *limits)
        if formula.free_symbols and not formula.has(k) and any(end.is_infinite for end in limits):
            raise ToolError(f"The term holds no {k}. Set `index` to the variable that runs.")
        result = sympy.summation(formula, (k, *limits))
        if isinstance(result, sympy.Sum):
            raise ToolError("No closed form was found, and the sum may diverge. Try a finite number as `upper`.")
        return str(_defined(result))


@server.tool(heavy=True)
def solve_ode(
    equation: Annotated[Formula, Field(examples=["y'' + 4*y = 0"])],
    function: Variable = "y",
    variable: Variable = "x",
    conditions: Annotated[list[Condition], Field(max_length=10)] = [],  # noqa: B006
) -> object:
    """Solve an ordinary differential equation exactly. Write derivatives with primes: y', y''. Without initial or
    boundary `conditions`, the solution has constants C1, C2."""
    import sympy

    with explained("Check the equation and its conditions. It may have no closed form."):
        x, name = symbol(variable), str(symbol(function))
        y = sympy.Function(name)(x)
        f, t = re.escape(name), re.escape(str(x))
        text = equation.translate({0x2032: "'", 0x2019: "'", 0x2033: "''", 0xB2: "^2", 0xB3: "^3"})
        leibniz = rf"(?<![^\W\d])d\^?(\d?){f} ?/ ?d{t}\^?\1(?!\w)"
        text = re.sub(leibniz, lambda found: name + "'" * int(found[1] or 1), text)
        written = rf"(?<![^\W\d]){f}\b('{{0,9}})(?:\({t}\))?"
        text = re.sub(written, lambda found: f"{name}__{len(found[1])}", text)
        if "'" in text or re.search(rf"\b{f}__\d\(\w\)", text):
            raise ToolError(f"The equation is read for {y}. Set `function` and `variable`, and write * in products.")
        (side, sign), *more = relations(text, {f"{name}__{order}": y.diff(x, order) for order in range(10)})
        check_names([side], [x, name])
        if (
            str(x) == "x"
            and side.has(symbol("t"))
            and not side.xreplace(dict.fromkeys(side.atoms(sympy.Derivative) | {y}, sympy.Dummy())).has(x)
        ):
            raise ToolError("The equation holds t and no x. Set `variable` to t, or give that constant another name.")
        if more or sign != "=" or not side.has(sympy.Derivative):
            raise ToolError(f"This is no differential equation in {name}. Write one such as {name}' = 2*{name}.")
        known = {y.diff(x, one.derivative).subs(x, _exact(one.at)): _exact(one.value) for one in conditions}
        # With a complex k, SymPy gives x*y' = k*y two constants, and a solution that is wrong.
        real = {other: sympy.Symbol(str(other), real=True) for other in side.free_symbols - {x}}
        found = sympy.dsolve(side.xreplace(real), y, ics={at: value.xreplace(real) for at, value in known.items()})
        return [f"{one.lhs} = {one.rhs}" for one in (found if isinstance(found, list) else [found])]


def _solutions(sides: list[Any], unknowns: list[Any], below: list[Any]) -> list[dict[Any, Any]]:
    """Solve for where all sides are 0 and none of the divisors `below` is."""
    import sympy

    real = real_variables(*sides)
    sides, unknowns, below = ([one.xreplace(real) for one in group] for group in (sides, unknowns, below))
    top, bottom = sympy.together(sides[0]).as_numer_denom()
    polynomial = top.as_poly(unknowns[0]) if len(sides) == len(unknowns) == 1 else None
    # `solve` leaves out, without a word, the roots that radicals cannot express.
    if polynomial and polynomial.degree() > 4 and sum(sympy.roots(polynomial).values()) < polynomial.degree():
        if not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
            raise ToolError("Some roots have no closed form. Put whole numbers or decimals in for the coefficients.")
        roots = {*sympy.roots(polynomial)}
        for factor, _ in polynomial.factor_list()[1]:
            if not sympy.roots(factor):
                roots |= {*factor.nroots(15, maxsteps=500)}
        found = [{unknowns[0]: root} for root in sorted(roots, key=sympy.default_sort_key)]
        below = [*below, bottom]
    else:
        found = sympy.solve(sides, unknowns, dict=True)
        # `solve` takes the principal root, and so finds no x whose cube root is -2.
        for root in _odd_roots(*sides):
            real_root = {root: (-1) ** root.exp.p * (-root.base) ** root.exp}
            others = sympy.solve([side.xreplace(real_root) for side in sides], unknowns, dict=True)
            _refuse_odd_roots_below_zero(root.base.subs(one) for one in others)
    return [one for one in found if not any(divisor.subs(one).expand().is_zero for divisor in below)]


def _function_of(expression: str, variable: str, *ends: Any) -> tuple[Any, Any]:
    formula, x = symbolic(expression), symbol(variable)
    check_names([formula, *ends], [x])
    _refuse_odd_roots_below_zero(root.base.subs(x, end) for root in _odd_roots(formula) for end in ends)
    return formula, x


def _odd_roots(*formulas: Any) -> list[Any]:
    """Those of a variable, such as x^(2/3)."""
    import sympy

    powers = {power for formula in formulas for power in formula.atoms(sympy.Pow) if power.base.free_symbols}
    return [power for power in powers if power.exp.is_Rational and power.exp.q > 1 and power.exp.q % 2]


def _refuse_odd_roots_below_zero(bases: Iterable[Any]) -> None:
    if below := next((base for base in bases if base.is_extended_negative), None):
        raise ToolError(
            f"This takes an odd root of {below}, which has two readings. For the real root, put a variable u in its "
            "place, with x = u^3 for x^(1/3). For the principal one, write exp(log(x)/3)."
        )


def _of_x(result: Any, formula: Any, variable: Any) -> str:
    """`variable` is x unless it is set, and a formula in t alone would then be taken for a constant."""
    if str(variable) == "x" and formula.free_symbols and not formula.has(variable):
        names = ", ".join(sorted(map(str, formula.free_symbols)))
        raise ToolError(f"The formula holds {names} and no x. Set `variable`. If x is meant, the result is {result}.")
    return str(result)


def _exact(value: str | float) -> Any:
    return symbolic(str(value))


def _defined(result: Any) -> Any:
    import sympy

    if result.has(sympy.nan, sympy.zoo):
        raise ToolError("The result is undefined. Look for a division by zero or a pole, and take a limit there.")
    return result
