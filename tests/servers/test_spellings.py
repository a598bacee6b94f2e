"""Calls as people and models write them: each gives the right value, or a refusal that says what to write."""

# ruff: noqa: RUF001, RUF024

import json

import pytest

from toolhall import open_pool

SERVERS = (
    "calculator calendar chemistry colours dates encoding files finance geo graphs identifiers ledger network optimise "
    "scientific sequences statistics symbolic text units versions"
)


@pytest.fixture(scope="module")
async def pool():
    async with open_pool(only=SERVERS.split()) as pool:
        yield pool


class Refusal(str):
    """Words that the tool's own error must hold."""


@pytest.fixture
def check(ok, refused):
    """Call a tool with each value of one argument. `read` takes the part of a JSON result that is compared."""

    async def run(tool, key, cases, read=None, **others):
        for value, wanted in cases.items() if isinstance(cases, dict) else cases:
            if isinstance(wanted, Refusal):
                assert wanted in await refused(tool, **{key: value}, **others), value
            else:
                text = await ok(tool, **{key: value}, **others)
                assert (read(json.loads(text)) if read else text) == wanted, value

    return run


def field(name):
    return lambda result: result[name]


def whole(result):
    return result


async def test_arithmetic_is_exact_where_it_can_be(check):
    sums = {
        "floor(4.35 * 100)": "435",
        "ceil(1.1 * 100)": "110",
        "1 // 0.1": "10",
        "0.3 % 0.1": "0",
        "100.1 - 100": "0.1",
        "1e20 + 1 - 1e20": "1",
        "floor(log(1000, 10))": "3",
        "round(1234567890123456.7)": "1234567890123457",
        "(1 + 1e-9)^1e9": "2.7182818270999",  # e * (1 - 1e-9/2)
        "6.022e23 * 2": "1.2044e+24",
        "floor(sqrt(2) * 1e16)": Refusal("15 digits"),
        "sin(pi)": "0",
        "sin(1e-20)": "1e-20",
        "(-8)^(1/3)": "-2",
        "tan(pi/2)": Refusal("right angle"),
        "0.5^2000": Refusal("too small"),
        "1e999999999": Refusal("too large"),
    }
    await check("calculator__evaluate", "expression", sums)


async def test_arithmetic_as_it_is_typed(check):
    sums = {
        "5! / 3!": "20",
        "2(3 + 4)": "14",
        "√16 + 3² + 0x10 + 05": "34",
        "sin(30°)": "0.5",
        "15% of 200": "30",
        "200 * 10% + 5": "25",
        "3 x 4 =": "12",
        "10 mod 3 + 7 % -2": "0",
        "mean(120,130,140)": "130",
        "100 - 10% - 5": Refusal("two readings"),
        "6/2(1+2)": Refusal("two readings"),
        "sum(1,200, 300)": Refusal("thousands"),
    }
    await check("calculator__evaluate", "expression", sums)
    await check(
        "calculator__convert_base", "number", {"#ff": "255", "0b11": Refusal("base 2")}, from_base=16, to_base=10
    )


async def test_formulas_as_they_are_typed(check):
    slopes = {
        "5x²": "10*x",
        "x^2y": "2*x*y",
        "2x(x + 1)": "4*x + 2",
        "arctan(x)": "1/(x**2 + 1)",
        "abs(x)": "sign(x)",
        "1/2x": Refusal("1/(2*x)"),
        "e^2x": Refusal("e^(2*x)"),
        "xy": Refusal("x*y"),
        "sinx": Refusal("sin(x)"),
        "ln x": Refusal("ln(x)"),
        "f(x)": Refusal("no function"),
        "t^2": Refusal("`variable`"),
        "exp(i*x)": Refusal("imaginary"),
    }
    await check("symbolic__differentiate", "expression", slopes)
    await check(
        "symbolic__integrate", "upper", dict.fromkeys(("infinity", "∞", "Inf"), "1"), expression="exp(-x)", lower=0
    )
    await check("symbolic__integrate", "upper", {"Pi": "2"}, expression="sin(x)", lower=0)
    await check("symbolic__summation", "lower", {5: Refusal("Swap")}, term="k", index="k", upper=1)
    exact = {"1.00000000000000000001 - 1": f"1/{10**20}", "cbrt(-8)": "-2", "(-8)^(1/3)": Refusal("real root")}
    await check("symbolic__substitute", "expression", exact, field("exact"))
    growth = {"dy/dx = 2y": ["y(x) = C1*exp(2*x)"], "y' = t*y": Refusal("`variable`"), "y' = xy": Refusal("x*y")}
    growth["x*y' = k*y"] = ["y(x) = C1*x**k"]
    await check("symbolic__solve_ode", "equation", growth, whole)


async def test_equations_have_all_their_roots_and_no_others(check, ok):
    roots = [(["x^2 - 5x + 6 = 0"], [{"x": "2"}, {"x": "3"}]), (["abs(x) = 2"], [{"x": "-2"}, {"x": "2"}])]
    await check("symbolic__solve", "equations", roots, whole, unknowns=["x"])
    others = [
        (["x^2/x = 0"], "No solution found."),
        (["x^(1/3) = 2"], '[{"x":"8"}]'),
        (["x^(1/3) = -2"], Refusal("odd root of -8")),
        (["x^(2/3) = 4"], Refusal("odd root of -8")),
        (["1 < x ≤ 3"], "(x <= 3) & (1 < x)"),
        (["x*(x^5 - x + a) = 0"], Refusal("no closed form")),
    ]
    await check("symbolic__solve", "equations", others, unknowns=["x"])
    await check("symbolic__integrate", "lower", {0: "12", -1: Refusal("odd root")}, expression="x^(1/3)", upper=8)
    found = json.loads(await ok("symbolic__solve", equations=["x^5 - x + 1 = 0"], unknowns=["x"]))
    values = {complex(root["x"].replace(" ", "").replace("*I", "j")) for root in found}
    assert [x**5 - x + 1 for x in values] == pytest.approx([0] * 5, abs=1e-12)


async def test_optimising(check):
    plans = [
        (["x + 2y ≤ 14", "0 <= x <= 4", "x, y >= 0"], 37),
        (["1e-10*x <= 1", "x <= 1e12", "y <= 0"], 3e10),
        (["x >= -5", "x + y <= 1"], Refusal("`free`")),
    ]
    await check(
        "optimise__linear_programme", "constraints", plans, field("objective"), goal="maximise", objective="3x+5y"
    )
    await check("optimise__minimise", "formula", {"exp(-x)": Refusal("no minimum")}, start={"x": 0})
    await check("optimise__find_root", "formula", {"x^2 = 2x": 2}, field("x"), low=1, high=5)
    starts = [({"a": 1, "b": -5}, Refusal("closer")), ({"a": 1, "b": 0.1}, pytest.approx({"a": 1, "b": 0.0693147}))]
    points = {"x": [0, 100, 200, 300], "y": [1, 2.7, 7.4, 20]}
    await check("optimise__fit_curve", "start", [({"a": 1, "b": 1}, Refusal("closer"))], model="a*exp(b*x)", **points)
    points = {"x": [0, 10, 20, 30], "y": [1, 2, 4, 8]}
    await check("optimise__fit_curve", "start", starts, field("parameters"), model="y = a*exp(b*x)", **points)


async def test_matrices_and_fields(ok, refused):
    await ok("scientific__create_tensor", name="A", shape=[3, 3], values=[step / 10 for step in range(1, 10)])
    assert await ok("scientific__determinant", name="A") == "0.0"
    await ok("scientific__create_tensor", name="A", shape=[2, 2], values=[1, 1e-20, 1, 2e-20])
    assert float(await ok("scientific__determinant", name="A")) == pytest.approx(1e-20, rel=1e-9, abs=0)
    await ok("scientific__create_tensor", name="column", shape=[2, 1], values=[1, 2])
    await ok("scientific__create_tensor", name="v", shape=[2], values=[1, 2])
    assert "do not fit" in await refused("scientific__add_matrices", name_a="column", name_b="v")
    assert "x*y" in await refused("scientific__laplacian", f_str="x^2*y + xy^2")
    assert "x, y and z" in await refused("scientific__divergence", f_str="[X, Y, Z]")


# From the definitions: a foot is 0.3048 m, a US gallon 231 cubic inches, and an acre 43,560 square feet.
GALLON = 231 * 0.0254**3 * 1000
UNITS = [
    ("rpm", "Hz", 1 / 60),
    ("Hz", "rad/s", 6.283185307),
    ("kHz", "rpm", 60_000),
    ("Fahrenheit", "degrees Celsius", -31 / 1.8),
    ("C", "F", 33.8),
    ("C", "mAh", 1 / 3.6),
    ("mpg", "L/100km", GALLON / 1.609344 * 100),
    ("m2", "sq ft", 1 / 0.3048**2),
    ("acres", "m²", 43_560 * 0.3048**2),
    ("fathom", "m", 1.8288),
    ("bbl", "L", 42 * GALLON),
    ("fl oz", "Liters", GALLON / 128),
    ("nautical miles", "KM", 1.852),
    ("mbps", "kbps", 1000),
    ("Mb", "KB", 125),
    ("amps", "mA", 1000),
    ("cfm", "m3/min", 0.3048**3),
    ("Nm", "N-m", 1),
    ("kJ/kg K", "J kg-1 K-1", 1000),
]


async def test_units(check, ok, refused):
    for source, target, wanted in UNITS:
        text = await ok("units__convert", value=1, from_unit=source, to_unit=target)
        assert float(text.removesuffix(target)) == pytest.approx(wanted, rel=1e-9), source
    for source, target, says in [("ton", "kg", "short_ton"), ("mb", "kb", "MB"), ("byte", "percent", "bits")]:
        assert says in await refused("units__convert", value=1, from_unit=source, to_unit=target)
    speeds = {"180 km / 2 hour": "25 m/s", "(1e3 m) / (2.5e-1 s)": "4000 m/s", "1 000 m/s": Refusal("1000 m")}
    await check("units__calculate", "expression", speeds, to_unit="m/s")
    lengths = {"(8 m) ÷ 2": "4 m", "(8 m) – (3 m)": "5 m", "2 m^2 / 4 m": "0.5 m", "8 m³ ÷ 2 m²": "4 m"}
    lengths |= {"12 m3 / 2 m / 3 m": "2 m", "2 × 3 m": "6 m"}
    unread = ("2½ m", "√(4) m", "3! m", "1:30 m", "1'000 m", "(5 ± 1) m", "1.5.2 m", "3 m # 2")
    await check("units__calculate", "expression", lengths | dict.fromkeys(unread, Refusal("decimal")), to_unit="m")
    await check(
        "units__calculate", "expression", {"(60 rpm)": "1 Hz", "(314 rad/s)/(2*pi)": Refusal("turns")}, to_unit="Hz"
    )
    await check("units__calculate", "expression", {"(60 rpm) * (1 N*m)": "6.28318530718 W"}, to_unit="W")


async def test_chemistry(check):
    # Added up from IUPAC's atomic weights.
    masses = {
        **dict.fromkeys(("CuSO4.5H2O", "CuSO4 • 5H2O"), pytest.approx(249.68, abs=0.01)),
        **dict.fromkeys(("CaSO4.0.5H2O", "CaSO4·½H2O"), pytest.approx(145.14, abs=0.01)),
        "(NH4)2Fe(SO4)2.6H2O": pytest.approx(392.13, abs=0.01),
        "CdSO4·2½H2O": pytest.approx(253.51, abs=0.01),
        "CdSO4·11/2H2O": Refusal("not a formula"),
        "Fe0.95O": pytest.approx(69.05, abs=0.01),
        "K4[Fe(CN)6](aq)": pytest.approx(368.35, abs=0.01),
        "Al2O3.2SiO2": Refusal("Al2O3·2SiO2"),
        "SO4²⁻": Refusal("charge"),
        **dict.fromkeys(("AcOH", "NaOAc", "Pd(OAc)2", "AcONa", "Ac2O"), Refusal("C2H3O")),
        **dict.fromkeys(("H20", "CuSO4·5H20"), Refusal("letter O")),
        "PrOH": Refusal("C3H7"),
        "TsCl": Refusal("C7H7SO2"),
        "NaCI": Refusal("small L"),
        "C10H20": pytest.approx(140.27, abs=0.01),
        "Pr(OH)3": pytest.approx(191.93, abs=0.01),
        "Ac2O3": pytest.approx(502, abs=0.1),
    }
    await check("chemistry__molar_mass", "formula", masses, field("g_per_mol"))
    analyses = [({"C": 42.11, "H": 6.48, "O": 51.41}, "C12H22O11"), ({"C": 40.1, "H": 6.6, "O": 53.3}, "CH2O")]
    await check("chemistry__empirical_formula", "masses", analyses)
    await check("chemistry__element", "name", {"Aluminium": "Al"}, field("symbol"))
    mean = {"U": pytest.approx(238.029, abs=0.001), "Tc": Refusal("no natural")}
    await check("chemistry__isotopes", "name", mean, lambda kinds: sum(k["mass"] * k["percent"] / 100 for k in kinds))
    constants = {
        **dict.fromkeys(("gravitational constant", "G"), [6.6743e-11]),
        "g": [9.80665],
        "Coulomb's constant": [pytest.approx(8.98755179e9)],
        "electron charge": [1.602176634e-19],
        "Planck's constant": [6.62607015e-34],
        "Avogadro's number": [6.02214076e23],
    }
    await check("chemistry__physical_constant", "name", constants, lambda found: [c["value"] for c in found.values()])


async def test_dates_and_zones(check):
    days = {
        "Friday, March 15, 2024 3:30 PM": "2024-03-16 15:30",
        "2024/3/5": "2024-03-06",
        "25/12/2024": "2024-12-26",
        "15 March 2024 09:00 UTC+5": "2024-03-16 09:00+05:00",
        "Monday, March 15, 2024": Refusal("is a Friday"),
        **dict.fromkeys(("March 2024", "March 15", "2024-03-15+02:00", "2024-13-01"), Refusal("year-month-day")),
        "Fri, 15 Mar 2024 09:00:00 -0500": "2024-03-16 09:00-05:00",
        "2024-03-15 9am": "2024-03-16 09:00",
        "2024-03-15T09:30:05.250z": "2024-03-16 09:30:05+00:00",
    }
    spans = ("1 March 2024 9am-5pm", "1 March 2024 9am and 5pm", "2024-03-01 09:00-17:00", "2024-03-01 2024-04-01")
    days |= dict.fromkeys((*spans, "2024-03-01 12:00/05:00", "2024-03-03T10.5"), Refusal("year-month-day"))
    await check("dates__add", "date", days, days=1)
    offsets = {"PST": "17:00", "Pacific Time": "17:00", "GMT+5": "04:00", "UTC-03:30": "12:30", "Beijing": "01:00"}
    winter = {name: f"2024-01-15 {time}+00:00" for name, time in offsets.items()} | {
        "San Juan": Refusal("Europe/Paris")
    }
    await check("dates__convert_zone", "from_zone", winter, time="2024-01-15 09:00", to_zone="UTC")
    three = [f"2024-03-{day} 09:00" for day in (15, 16, 17)]
    rules = {f"FREQ=DAILY; UNTIL={end}": three for end in ("20240317T090000Z", "20240317", "2024-03-17")}
    rules["FREQ=MONTHLY;BYMONTHDAY=0"] = Refusal("cannot be read")
    await check("dates__recurrences", "rule", rules, whole, start=three[0])
    before = {"FREQ=DAILY;UNTIL=20240316T100000Z": ["2024-03-15 09:00-05:00"]}
    await check("dates__recurrences", "rule", before, whole, start="2024-03-15 09:00-05:00")


async def test_an_abbreviation_out_of_season_gets_both_readings(ok):
    text = await ok("dates__convert_zone", time="2024-07-15 09:00", from_zone="EST", to_zone="UTC")
    assert text.startswith("2024-07-15 14:00+00:00")
    assert "America/New_York to UTC is 2024-07-15 13:00+00:00" in text


async def test_holidays_by_region(check):
    # Easter Monday, 21 April 2025, is a bank holiday everywhere in the UK but Scotland.
    places = {"England": "2025-04-22", "GB-SCT": "2025-04-21", "Germany": "2025-04-22", "GB-XX": Refusal("ENG")}
    places |= dict.fromkeys(("GB", "UK"), Refusal("2025-04-22 in GB-ENG and 2025-04-21 in GB-SCT"))
    await check("calendar__add_business_days", "country", places, start="2025-04-17", days=1)
    await check("calendar__count_business_days", "country", {"GB": "3"}, start="2025-12-22", end="2025-12-28")
    monday = {"GB": "Easter Monday (only GB-ENG, GB-NIR, GB-WLS)", "GB-ENG": "Easter Monday"}
    await check("calendar__holidays", "country", monday, field("2025-04-21"), year=2025)


async def test_schedules_and_events(check, ok):
    schedules = {"@daily": ["2024-03-16 00:00:00"], "0 0 12 ? * MON": ["2024-03-18 12:00:00"]}
    schedules["0 0 12 ? * 2"] = Refusal("five fields")
    await check("calendar__cron", "expression", schedules, field("next"), after="2024-03-15 09:00", count=1)
    day = {"start": "2024-03-15", "end": "2024-03-15"}
    await check("calendar__free_slots", "busy", [([day], Refusal("time"))], start="2024-03-15", end="2024-03-15 17:00")
    await ok("calendar__write_events", path="a.ics", events=[day | {"title": "Away"}])
    assert "DTEND;VALUE=DATE:20240316" in await ok("files__read", path="a.ics")
    lines = ["STATUS:CANCELLED", "DTSTART:20240315T090000Z", "RRULE:FREQ=DAILY", "EXDATE:20240316T090000Z"]
    text = "\n".join(["BEGIN:VCALENDAR", "BEGIN:VEVENT", *lines, "END:VEVENT", "END:VCALENDAR"])
    await ok("files__write", path="b.ics", text=text)
    [event] = json.loads(await ok("calendar__read_events", path="b.ics"))
    assert (event["status"], event["except_on"]) == ("CANCELLED", "2024-03-16 09:00:00+00:00")


async def test_places(check):
    spellings = ("51.5, -0.25", "N 51°30' W 0°15'", "51,5 N 0,25 W", "51 degrees 30 minutes North, 0.25 degrees West")
    spellings += ("lat: 51.5, lon: -0.25", "lon: -0.25, lat: 51.5", "Longitude -0.25 Latitude 51.5")
    places = {
        **dict.fromkeys(spellings, {"lat": 51.5, "lon": -0.25}),
        "33d30m0sS 151d0m36sE": {"lat": -33.5, "lon": 151.01},
        '51°36"N 0°36"W': {"lat": 51.01, "lon": -0.01},
        **dict.fromkeys(("−33.9 N 18.4 E", "51N 1W 48N 2E", "51.5 30 N 1 W"), Refusal("one place")),
    }
    await check("geo__parse_coordinates", "text", places, whole)
    bow_tie = [{"lat": lat, "lon": lon} for lat, lon in ((0, 0), (1, 1), (0, 1), (1, 0))]
    await check("geo__area", "corners", [(bow_tie, Refusal("cross")), (bow_tie[::-1], Refusal("cross"))])


async def test_a_pattern_between_slashes_is_not_said_to_match_nothing(check):
    patterns = {"/ab/gi": Refusal("(?i)"), r"/\d+/": Refusal("slashes"), "/none/": [], r"/\w+/": ["/usr/"]}
    await check("text__find_matches", "pattern", patterns, lambda met: [one["match"] for one in met], text="Ab /usr/ 1")
    await check("text__substitute", "pattern", {"/a/g": Refusal("slashes")}, text="a", replacement="b")


async def test_the_very_name_is_the_best_match(check):
    await check("text__fuzzy_match", "query", {"c++": {"C++": 100}}, whole, choices=["C#", "C", "C++"], count=1)


async def test_identifiers(check):
    countries = {"UK": "GB", "U.S.": "US", "South Korea": "KR", "Korea": "KP KR", "Turkey": "TR", "AND": "AD"}
    countries |= {"St Lucia": "LC", "Cote d'Ivoire": "CI", "Niger": "NE", "EU": Refusal("no country")}
    await check("identifiers__country", "name", countries, lambda found: " ".join(one["alpha2"] for one in found))
    currencies = {"NIS": "ILS", "Japanese yen": "JPY", "British pounds": "GBP", "840": "USD"}
    await check("identifiers__currency", "name", currencies, lambda found: " ".join(one["code"] for one in found))
    regions = {"UK": ["+442079460018"], "XX": Refusal("GB or US")}
    await check("identifiers__find_phones", "region", regions, whole, text="Ring 020 7946 0018.")
    await check("identifiers__isbn", "number", {"ISBN-10: 0‑306‑40615‑2": "9780306406157"}, field("isbn13"))
    # The first is the short form of the UPC 042100005264.
    await check(
        "identifiers__check_digit",
        "number",
        {"04252614": True, "12348": Refusal("8, 12")},
        field("fits"),
        scheme="gtin",
    )


async def test_addresses(check):
    blocks = {"224.0.0.1": False, "10.0.0.0/7": "partly", "0.0.0.0/0": "partly", "8.8.8.0 255.255.255.0": True}
    await check("network__subnet", "block", blocks, field("public"))
    hosts = {"example.org/a?b=1": "example.org", "localhost:8080/x": "localhost", "mailto:a@example.org": None}
    await check(
        "network__parse_url", "url", hosts | {"http://a.example\\@b.example/": Refusal("backslash")}, field("host")
    )
    bases = {"s3://b/a/b": "s3://b/a/c", "example.org/a/b": Refusal("https://")}
    await check("network__build_url", "base", bases, relative="c")
    await check("network__build_url", "base", {"http://a/?x=%E9&on": "http://a/?x=%E9&on&y=1"}, query={"y": "1"})


async def test_versions_match_as_npm_does(check):
    ranges = {
        **dict.fromkeys(("<2.0.0", "<2", ">= 1.2.0, < 2", "^v1.2.0", "1.2 - 1.3"), ["1.2.0", "1.3.0"]),
        ">=2.0.0-alpha <2.0.0": ["2.0.0-rc.1"],
        "~>1.2 || >1": ["1.2.0", "2.0.0"],
    }
    await check("versions__matching", "constraint", ranges, whole, versions=["1.2.0", "1.3.0", "2.0.0-rc.1", "2.0.0"])
    await check("versions__sort", "versions", [(["1.10", "1.9"], ["1.9", "1.10"])], whole)


async def test_rounding_makes_no_statistic(check):
    await check("statistics__describe", "values", [([0.1] * 3, 0)], field("sd"))
    await check("statistics__t_test", "a", [([0.1] * 3, Refusal("vary"))])
    await check(
        "statistics__t_test",
        "b",
        [([1, 2.1, 3.2], Refusal("vary")), (None, Refusal("`b`"))],
        a=[1.1, 2.2, 3.3],
        kind="paired",
    )
    # Six differences of 0.1 share the rank 3.5, and two are negative.
    groups = [[1.1, 2.2, 3.3, 4.4, 5.7, 1], [1, 2.3, 3.2, 4.5, 5.6, 0.9]]
    await check("statistics__rank_test", "groups", [(groups, 7)], field("statistic"), paired=True)
    # Two of the 24 orders agree or disagree in full.
    ranks = [([1, 4, 9, 16], pytest.approx(2 / 24))]
    await check("statistics__correlation", "y", ranks, field("p"), x=[1, 2, 3, 4], method="spearman")
    await check("statistics__chi_square", "expected", [([0.2, 0.3, 0.3], Refusal("0.8"))], counts=[[10, 20, 30]])
    await check(
        "statistics__distribution", "parameters", [({"mu": 1, "sigma": 2}, 0.5)], field("at_most"), name="normal", x=1
    )


async def test_money(check, ok):
    await check("finance__future_value", "start", {1001: "1006.01"}, rate=0.5, periods=1)
    await check(
        "finance__loan", "principal", {1001: {"payment": 1006.01, "total_interest": 5.01}}, whole, rate=6, periods=1
    )
    await ok("ledger__open_accounts", accounts={"Cash": "asset"})
    await check("ledger__open_accounts", "accounts", [({"Cash ": "asset"}, Refusal("new name"))])
    await check("ledger__income_statement", "end", {"2024-01-01": Refusal("Swap")}, start="2024-02-01")


async def test_centrality(check):
    def edges(*links):
        return [{"source": ends[0], "target": ends[1], "weight": weight} for ends, weight in links]

    # One of the two shortest ways from a to c goes through b.
    triangle = edges(("ab", 0.1), ("bc", 0.2), ("ac", 0.3))
    await check("graphs__centrality", "edges", [(triangle, [["b", 0.5]])], field("top"), measure="betweenness", limit=1)
    loops = [(edges(("ab", 1), ("ba", 1), ("aa", 1)), [["a", 1], ["b", 1]])]
    await check("graphs__centrality", "edges", loops, field("top"), measure="degree", directed=True)


async def test_sequences(check):
    strands = dict.fromkeys(("5'-ATGC-3'", ">one\nAT\nGC", "  1 at\n  3 gc"), "GCAT") | {
        "3'-ATGC-5'": Refusal("backwards")
    }
    await check("sequences__reverse_complement", "sequence", strands)
    peptides = dict.fromkeys(("MAG", "Met Ala Gly", "MET-ALA-GLY", "MetAlaGly"), 277.34)
    await check("sequences__protein_properties", "sequence", peptides, field("daltons"))
    await check("sequences__restriction_sites", "enzymes", [(["EcoR1"], {"EcoR1": [4]})], whole, sequence="AAGAATTCAA")


async def test_colours_and_bytes(check):
    colours = dict.fromkeys(("336699", "rgb(51 102 153)", "rgba(51, 102, 153, 1)", "hsl(210deg 50% 40%)"), "#336699")
    await check("colours__describe", "colour", colours | {"rgba(0, 0, 0, 0.5)": Refusal("solid")}, field("hex"))
    shares = dict.fromkeys(("rgb(1, 0.5, 0)", "hsl(120, 1, .5)"), Refusal("percentages")) | {"rgb(1, 1, 0)": "#010100"}
    await check("colours__describe", "colour", shares | {"rgba(0, 0, 0, 1.0)": "#000000"}, field("hex"))
    await check("colours__describe", "colour", {"#ff0001": [0, 100, 50]}, field("hsl"))
    await check("colours__contrast", "text", {"#959595": {"ratio": 2.99, "passes": []}}, whole, background="white")
    await check("encoding__decode", "text", dict.fromkeys(("0x48 0x69", "48:69", r"\x48\x69"), "Hi"), scheme="hex")
    await check("encoding__decode", "text", {"data:text/plain;base64,SGk=": "Hi"}, scheme="base64")
    await check("encoding__read_jwt", "token", {"Bearer e30.e30.x": {}}, field("claims"))
