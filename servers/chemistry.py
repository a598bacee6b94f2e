"""Elements and formulas, through periodictable, and the CODATA constants, through SciPy."""

import math
import re
import unicodedata
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.pool.workers_limits import cpu_limit
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import ToolError
from toolhall.host.util.inputs import suggest
from toolhall.servers._lib.tool_arguments import Line, pick
from toolhall.servers._lib.tool_errors import checking, parsing

server = Server("Elements, isotopes, molar masses, chemical equations and physical constants.")

Formula = Annotated[str, Field(min_length=1, max_length=200, examples=["Ca(OH)2"])]
Element = Annotated[str, Field(max_length=30, description="A symbol, a name or an atomic number.")]

# IUPAC's percentages. periodictable has them in its table, but does not load that table's last element.
_URANIUM = {234: 0.0054, 235: 0.7204, 238: 99.2742}
_SPELLINGS = {"aluminium": "Al", "caesium": "Cs", "sulphur": "S"}
# Shorthand and slips that can be read as elements.
_NO_FORMULAS = {
    r"OAc|AcO(H|Na|K)|AcCl(?!3)|Ac2O(?!3)": "Write acetyl (Ac) out, as C2H3O.",
    r"PrOH|OPr": "Write propyl (Pr) out, as C3H7.",
    r"Ts(?=[A-Z)])|(?<=.)Ts": "Write tosyl (Ts) out, as C7H7SO2.",
    r"(^|\+)[\d.]*H20($|\+)": "Water is H2O, with the letter O.",
    r"^(H|Na|K)CI$": "Chlorine is Cl, with a small L.",
    r"^PVC$": "Give the unit that repeats, such as C2H3Cl.",
}
# The symbols and everyday names of CODATA's constants. A symbol keeps its case.
_CONSTANTS = {
    "Newtonian constant of gravitation": "G, gravitational, universal gravitational, newton gravitational",
    "standard acceleration of gravity": "g, standard gravity, acceleration due to gravity, gravitational acceleration",
    "speed of light in vacuum": "c",
    "Planck constant": "h",
    "reduced Planck constant": "hbar, ħ, h bar, dirac",
    "Boltzmann constant": "k, kB, k_B",
    "Avogadro constant": "NA, N_A, avogadro number",
    "molar gas constant": "R, ideal gas, universal gas",
    "Faraday constant": "F",
    "Coulomb constant": "ke, k_e, coulomb, electrostatic",
    "elementary charge": "e, electron charge, proton charge",
    "vacuum electric permittivity": "epsilon0, epsilon_0, ε0, permittivity free space, vacuum permittivity, electric",
    "vacuum mag. permeability": "mu0, mu_0, μ0, permeability free space, vacuum permeability, magnetic",
    "atomic mass constant": "u, amu, dalton, atomic mass unit",
    "electron mass": "me, m_e",
    "proton mass": "mp, m_p",
}


@server.tool(heavy=True)
def element(name: Element) -> JsonObject:
    """Look up a chemical element's symbol, atomic number and atomic mass."""
    found = _element(name)
    return {"symbol": found.symbol, "name": found.name, "number": found.number, "mass": found.mass}


@server.tool(heavy=True)
def isotopes(name: Element) -> list[JsonObject]:
    """List an element's natural isotopes, with their masses and abundances in percent."""
    found = _element(name)
    shares = _URANIUM if found.symbol == "U" else {kind.isotope: kind.abundance for kind in found if kind.abundance}
    if not shares:
        raise ToolError(f"{found.name.title()} has no natural abundances: it occurs only in traces, or is made.")
    return [
        {"mass_number": number, "mass": found[number].mass, "percent": round(share, 6)}
        for number, share in shares.items()
    ]


@server.tool(heavy=True)
def molar_mass(formula: Formula) -> JsonObject:
    """Give a compound's molar mass in g/mol, and each element's percent of it. A hydrate is CuSO4·5H2O."""
    masses = {atom.symbol: atom.mass * count for atom, count in _atoms(formula).items()}
    total = sum(masses.values())
    return {
        "g_per_mol": round(total, 3),
        "percent": {symbol: round(100 * mass / total, 2) for symbol, mass in masses.items()},
    }


@server.tool(heavy=True)
@checking("Check the masses.")
def empirical_formula(
    masses: Annotated[
        dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]],
        Field(min_length=1, examples=[{"C": 40, "H": 6.7, "O": 53.3}]),
    ],
) -> str:
    """Find the simplest formula that fits the masses, or the mass percentages, of a compound's elements."""
    moles = {_element(name).symbol: mass / _element(name).mass for name, mass in masses.items()}
    fitting: dict[str, float] = {}
    for factor in range(1, 13):
        counts = {symbol: factor * amount / min(moles.values()) for symbol, amount in moles.items()}
        # An analysis is allowed an error of 0.4 points.
        if (
            all(abs(count - round(count)) < 0.1 for count in counts.values())
            and (miss := _miss(counts, masses)) < 0.004
        ):
            formula = "".join(f"{symbol}{round(count) if count > 1.5 else ''}" for symbol, count in counts.items())
            # Large formulas lie close together, so one is taken at once only if it fits to the last digit.
            if factor <= 4 or miss < 0.0001:
                return formula
            if math.gcd(*map(round, counts.values())) == 1:
                fitting[formula] = miss
    if len(fitting) > 1:
        ranked = " and ".join(sorted(fitting, key=fitting.__getitem__))
        raise ToolError(f"These masses fit {ranked}, the closest first. Give them more exactly.")
    if not fitting:
        raise ToolError("No small whole numbers fit these masses. Check them.")
    return next(iter(fitting))


@server.tool(heavy=True)
def balance(
    reactants: Annotated[list[Formula], Field(min_length=1, max_length=12)],
    products: Annotated[list[Formula], Field(min_length=1, max_length=12)],
) -> str:
    """Balance a chemical equation between neutral compounds."""
    from sympy import Matrix, Rational

    compounds = [_atoms(formula) for formula in (*reactants, *products)]
    signs = [1] * len(reactants) + [-1] * len(products)
    rows = [
        [
            sign * Rational(compound.get(atom, 0)).limit_denominator(10_000)
            for sign, compound in zip(signs, compounds, strict=True)
        ]
        for atom in {atom for compound in compounds for atom in compound}
    ]
    solutions = Matrix(rows).nullspace()
    if len(solutions) != 1 or min(solutions[0]) <= 0:
        raise ToolError("It has no single balance. Check for a missing compound, or for two reactions in one.")
    counts = solutions[0] * math.lcm(*(count.q for count in solutions[0]))
    terms = [
        formula if count == 1 else f"{count} {formula}"
        for count, formula in zip(counts, (*reactants, *products), strict=True)
    ]
    return f"{' + '.join(terms[: len(reactants)])} -> {' + '.join(terms[len(reactants) :])}"


@server.tool(heavy=True)
def physical_constant(name: Annotated[Line, Field(examples=["Boltzmann constant"])]) -> JsonObject:
    """Look up CODATA physical constants by words in their name, with value, unit and uncertainty."""
    from scipy.constants import find, physical_constants

    # CODATA has no Coulomb constant, only a "conventional value of coulomb-90".
    permittivity, _, doubt = physical_constants["vacuum electric permittivity"]
    coulomb = 1 / (4 * math.pi * permittivity)
    known = physical_constants | {"Coulomb constant": (coulomb, "N m^2 C^-2", round(coulomb * doubt / permittivity, 1))}
    wanted = _words(name)
    exact = [
        key
        for key, others in _CONSTANTS.items()
        if any(name.strip() == other or (len(other) > 3 and wanted == _words(other)) for other in others.split(", "))
    ] or [key for key in find() if _words(key) == wanted]
    names = [key for key in find() if all(any(own.startswith(word) for own in _words(key)) for word in wanted)]
    names = [key for key in names if "constant" in key and "constant" in name.lower()] or names
    if not exact and not (names and len(name.strip()) > 2):
        raise ToolError(f"There is no constant {name!r}. {suggest(name, find(), 'Try other words of its name.')}")
    return {key: dict(zip(("value", "unit", "uncertainty"), known[key], strict=True)) for key in exact or names}


def _words(name: str) -> set[str]:
    """CODATA writes mag. mom. for magnetic moment."""
    plain = re.sub(r"['\u2019]s\b", "", name.lower()).replace("magnetic", "mag").replace("moment ", "mom ")
    return set(re.findall(r"\w+", re.sub(r"moment$", "mom", plain))) - {"the", "of", "a", "an", "constant"}


def _miss(counts: dict[str, float], masses: dict[str, float]) -> float:
    """By what share of the whole a formula misses the masses, beyond their rounding.

    The ratios of sucrose are near enough to 1:2:1, but CH2O would be 40% carbon and not 42%.
    """
    weights: dict[str, float] = {name: round(counts[_element(name).symbol]) * _element(name).mass for name in masses}
    total = sum(masses.values())
    rounding: float = max(
        0.5 * 10 ** min(int(Decimal(str(mass)).normalize().as_tuple().exponent), 0) for mass in masses.values()
    )
    return max(
        abs(weights[name] / sum(weights.values()) - mass / total) - rounding / total for name, mass in masses.items()
    )


def _element(name: str) -> Any:
    from periodictable import elements

    return pick(
        {key: entry for entry in elements if entry.number for key in (entry.symbol, entry.name, str(entry.number))},
        _SPELLINGS.get(name.strip().lower(), name),
        "element",
    )


def _atoms(formula: str) -> dict[Any, float]:
    import periodictable

    plain, remedy = _plain(formula), "Write it as in Ca(OH)2, minding capitals, with no charge and no number before it."
    for written, meant in _NO_FORMULAS.items():
        if re.search(written, plain):
            raise ToolError(f"{formula!r} is hardly meant as these elements. {meant}")
    if re.fullmatch(r"[A-Z(][A-Za-z0-9()+.]*|[0-9]+[A-Z(][A-Za-z0-9().]*\+[A-Za-z0-9()+.]+", plain):
        with parsing(f"{formula!r} is not a formula", remedy), cpu_limit(3, remedy):
            atoms = dict(periodictable.formula(plain).atoms)
        if atoms and all(0 < count < 1e9 for count in atoms.values()):
            return atoms
    raise ToolError(f"{formula!r} is not a formula. {remedy}")


def _plain(formula: str) -> str:
    """A formula as periodictable reads it, with + between the parts of a hydrate or another adduct."""
    if re.search("[⁰¹²³⁴⁵⁶⁷⁸⁹]", formula):
        raise ToolError(f"{formula!r} has a charge or a mass number. Leave it out, and write counts as in H2O.")
    text = re.sub(r"(\d*)½|(?<!\d)1/2(?!\d)", lambda half: f"{half[1] or 0}.5", formula)
    text = unicodedata.normalize("NFKC", text).translate(str.maketrans("[]{}", "()()"))
    text = re.sub(r"\s*\((aq|s|l|g)\)\s*$|(?<=[\w)])[-=≡](?=[A-Z(])", "", text).strip()
    text = re.sub(r"\s*[·•∙⋅*]\s*(?:([\d.]+) )?", r"+\1", text)
    # A full stop is the dot of a hydrate, unless it lies inside a count such as that of Fe0.95O.
    text = re.sub(r"(?<![A-Za-z)+]0)(?<!\+\d)\s*\.\s*(0\.\d+|\d+\.5|\d*) ?(?=(H2O|D2O|NH3|HCl)($|[.+]))", r"+\1", text)
    text = re.sub(r"\.(?=[A-Z(])|(?<=[A-Za-z)])\.", "+", text)
    for part in text.split("+"):
        if found := re.fullmatch(r"(.*[A-Z].*[A-Z)][a-z]?[1-9]\d*)\.(\d+\(?[A-Z][^.]*[A-Z][^.]*|\d+\([^.]*)", part):
            raise ToolError(
                f"{formula!r} has two readings. Write {found[1]}·{found[2]} for two compounds, or put a decimal "
                "count in brackets with its element, as in Li(Mn1.5)NiO4."
            )
    return text
