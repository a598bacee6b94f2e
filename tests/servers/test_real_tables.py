"""Tables as people save them: amounts, gaps and dates mean the same to every tool. Values are worked out by hand."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest
from openpyxl import Workbook, load_workbook

from tests.support.samples import zipped

T, BOOK = {"path": "t.csv"}, {"path": "a.xlsx"}
# The cells of a column, the order of its rows from least to greatest, and their sum.
NUMBERS = {
    "gaps": (["9", "N/A", "100", "25"], "0321", 134),
    "dollars": (["$1,200.50", "$80.00", "$950.00"], "120", 2230.5),
    "euros": (["1.200,50 €", "80,00 €", "950,00 €"], "120", 2230.5),
    "french": (["1\u202f200,5", "80", "950,25"], "120", 2230.75),
    "swiss": (["CHF 1'200.50", "CHF 80.00", "-"], "102", 1280.5),
    "indian": (["₹1,20,000", "₹9,000"], "10", 129000),
    "accounts": (["(1,200.00)", "-$5.00", "$(30.00)", "+9", "\u22127"], "02413", -1233),
    "percent": (["9%", "100%", "25.5%"], "021", 134.5),
    "weights": (["9 kg", "100 kg", "25 kg"], "021", 134),
    "days": (["9 days", "100 days", "1 day"], "201", 110),
    "powers": (["1e-7", "2.5E3", "0"], "201", 2500.0000001),
    "thousands": (["1,200", "950", "12,000"], "102", 14150),
}


@pytest.fixture
def table(root):
    def save(cells, delimiter=","):
        lines = [f"id{delimiter}v", *(f'{row}{delimiter}"{cell}"' for row, cell in enumerate(cells))]
        (root / "t.csv").write_text("\n".join(lines) + "\n")

    return save


def ids(text):
    return "".join(line[0] for line in text.splitlines()[1:])


def where(test, value):
    return T | {"where": [{"column": "v", "test": test, "value": value}]}


@pytest.mark.parametrize(
    "rising",
    [
        ["-3 mph", "9 mph", "25.25 mph", "25.5 mph", "1,200 mph"],
        ["1.2.3", "1.9.0", "1.10.0", "10.0.0"],
        ["9.1.1.1", "10.0.0.9", "10.0.0.10"],
        ["5-9", "10-20", "100-200"],
        ["Item9", "item10", "Jam"],
    ],
)
async def test_numbers_within_text_are_not_compared_digit_by_digit(ok, table, rising):
    table(rising[::-1])
    assert ids(await ok("tables__sort", by=["v"], descending=True, **T)) == "01234"[: len(rising)]
    assert ids(await ok("tables__filter", **where(">", rising[1]))) == "01234"[: len(rising) - 2]
    assert rising[-1] in await ok("tables__group", by=[], column="v", summary="max", **T)


async def test_true_is_true_in_any_case(ok, table):
    table(["True", "false", "TRUE"])
    assert ids(await ok("tables__filter", **where("=", "true"))) == "02"


async def test_a_row_of_totals_is_not_added_to_the_rows_that_it_sums_up(ok, refused, root):
    (root / "t.csv").write_text("firm,v\nShell,$10.40\nBP,$20.40\nGrand Total,$31\n")
    assert "'firm' != 'Grand Total'" in await refused("tables__group", by=[], column="v", **T)
    assert "'Grand Total' in \"firm\" is the others' total" in await ok("sql__import_csv", table="t", **T)
    (root / "t.csv").write_text("firm,v\nShell,10\nBP,20\nTotal,25\n")
    assert (await ok("tables__group", by=[], column="v", **T)).split()[1] == "55"


async def test_a_long_whole_number_among_fractions_is_imported_exactly(ok, table):
    table(["9007199254740993", "0.5"])
    await ok("sql__import_csv", table="t", **T)
    assert json.loads(await ok("sql__query", sql="SELECT v FROM t"))["rows"] == [[9007199254740993], [0.5]]


@pytest.mark.parametrize("case", NUMBERS)
async def test_numbers_are_sorted_added_and_imported_by_value(case, ok, table):
    cells, order, total = NUMBERS[case]
    table(cells)
    assert ids(await ok("tables__sort", by=["v"], **T)) == order
    assert float((await ok("tables__group", by=[], column="v", **T)).split()[1]) == total
    await ok("tables__sort", by=["v"], to="saved.csv", **T)
    await ok("sql__import_csv", path="saved.csv", table="t")
    assert json.loads(await ok("sql__query", sql="SELECT SUM(v) FROM t"))["rows"] == [[total]]


@pytest.mark.parametrize(
    ("cells", "test", "value", "kept"),
    [
        (NUMBERS["gaps"][0], ">", 20, "23"),
        (NUMBERS["gaps"][0], "empty", "", "1"),
        (NUMBERS["gaps"][0], "=", "N/A", "1"),
        (NUMBERS["dollars"][0], ">", 100, "02"),
        (NUMBERS["dollars"][0], ">=", "$950", "02"),
        (NUMBERS["dollars"][0], "=", 80, "1"),
        (["007", "010", "100"], ">", 9, "12"),
        (["007", "7"], "=", "007", "0"),
        (["NA", "DE"], "empty", "", ""),
        (["1/15/2024", "12/1/2023", "9/3/2024"], ">", "2024-01-01", "02"),
        (["15.01.2024", "01.12.2023"], "<", "2024-01-01", "1"),
        (["2024-01-31 10:00", "2024-02-01 00:00"], "<=", "2024-01-31", "0"),
        (["2024-01-31", "2024-02-01"], ">=", "Feb 1, 2024", "1"),
        (["9:30", "10:00", "2:15 PM"], ">", "9:45", "12"),
    ],
)
async def test_filter(ok, table, cells, test, value, kept):
    table(cells)
    assert ids(await ok("tables__filter", **where(test, value))) == kept


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["9", "pending", "100", "25"], "0321"),
        (["14A", "12B", "11K"], "210"),
        (["Zoe", "Émile", "adam"], "210"),
        (["15 Jan 2024", "2 Feb 2024", "9 Dec 2023"], "201"),
        (["10/1/2024", "2/1/2024", "1/1/2024"], "210"),
        (["2024-01-01T10:00:00+09:00", "2024-01-01T08:00:00Z"], "01"),
    ],
)
async def test_sort(ok, table, cells, order):
    table(cells)
    assert ids(await ok("tables__sort", by=["v"], **T)) == order


@pytest.mark.parametrize(
    ("cells", "delimiter", "value", "says"),
    [
        (["9", "pending", "100"], ",", 20, "'pending'"),
        (["$5", "€30"], ",", 20, "mixes '$' and '€'"),
        (["900K", "1.2M"], ",", 20, "shortens"),
        (["1.200", "950"], ";", 20, "may mean 1.200 or 1200"),
        (["1.5", "2,5"], ";", 2, "decimal mark"),
        (["1,5", "10,5"], ",", 2, "decimal mark"),
        (["03/04/2024", "05/01/2024"], ",", "2024-04-01", "day or the month"),
    ],
)
async def test_what_is_unclear_is_refused(refused, table, cells, delimiter, value, says):
    table(cells, delimiter)
    assert says in await refused("tables__filter", **where(">", value))


async def test_one_condition_clears_the_way_for_the_next(ok, table):
    table(["9", "pending", "100"])
    assert ids(await ok("tables__filter", where=where("!=", "pending")["where"] + where(">", 20)["where"], **T)) == "2"


async def test_a_saved_part_of_a_file_with_decimal_commas_means_the_same(ok, table):
    table(["1,5", "1,200"], ";")
    await ok("tables__filter", to="part.csv", **where("<", 1.3))
    assert await ok("tables__group", path="part.csv", by=[], column="v") == "sum_v\n1.200\n"


async def test_two_files_match_whatever_else_their_columns_hold(ok, refused, root):
    (root / "t.csv").write_text("k,v\n1.50,2.50\n2,3\n")
    (root / "u.csv").write_text("K,V\n1.50,2.50\n2,N/A\nN/A,1\n")
    assert await ok("tables__join", other="u.csv", on=["k"], **T) == "k,v,V_other\n1.50,2.50,2.50\n2,3,N/A\n"
    changed = json.loads(await ok("tables__compare", other="u.csv", key="k", **T))["changed"]
    assert changed == [{"key": "2", "column": "v", "old": "3", "new": "N/A"}]
    assert (await ok("tables__concatenate", paths=["t.csv", "u.csv"])).startswith("k,v\n")
    assert ".csv" in await refused("tables__deduplicate", to="a.xlsx", **T)


async def test_profile_and_extremes(ok, table):
    table(NUMBERS["gaps"][0])
    facts = {"type": "number", "empty": 1, "distinct": 3, "min": "9", "max": "100"}
    assert json.loads(await ok("tables__profile", **T))["columns"]["v"] == facts
    table(NUMBERS["dollars"][0])
    assert await ok("tables__group", by=[], column="v", summary="max", **T) == 'max_v\n"$1,200.50"\n'


async def test_sql_gets_dates_that_it_can_compare_and_keeps_codes(ok, root):
    (root / "t.csv").write_text("day,zip,phone\n1/15/2024,00501,+442079460018\n12/1/2023,10001,+12025550100\n")
    await ok("sql__import_csv", table="t", **T)
    rows = json.loads(await ok("sql__query", sql="SELECT * FROM t ORDER BY day DESC LIMIT 1"))["rows"]
    assert rows == [["2024-01-15", "00501", "+442079460018"]]


async def test_a_misspelt_column_in_double_quotes_is_no_text(ok, refused):
    await ok("sql__execute", sql='CREATE TABLE t (name, "unit price"); INSERT INTO t VALUES ("Ada", 5)')
    assert "no such column" in await refused("sql__query", sql='SELECT SUM("unit prise") FROM t')
    assert "no such column" in await refused("sql__execute", sql="""DELETE FROM t WHERE "nmae" != 'Ada'""")
    found = await ok("sql__query", sql='SELECT "unit price" FROM t WHERE name IN ("Ada") AND "name" = "Ada"')
    assert json.loads(found) == {"columns": ["unit price"], "rows": [[5]]}


async def test_a_database_that_a_program_has_open_is_read_whole_and_not_replaced(ok, refused, root):
    with closing(sqlite3.connect(root / "app.db", isolation_level=None)) as app:
        app.executescript("CREATE TABLE t AS SELECT 1 AS a; PRAGMA journal_mode = WAL; INSERT INTO t VALUES (2)")
        assert json.loads(await ok("sql__query", sql="SELECT COUNT(*) FROM t", database="app.db"))["rows"] == [[2]]
        assert "Another program" in await refused("sql__execute", sql="DELETE FROM t", database="app.db")
    assert [path.name for path in root.iterdir()] == ["app.db"]


async def test_a_workbook_gets_numbers_for_amounts(ok, root):
    (root / "t.csv").write_text('price,share,n\n"$1,200.50",12.5%,9\n$80.00,100%,N/A\n')
    await ok("spreadsheet__import_csv", to="a.xlsx", **T)
    page = load_workbook(root / "a.xlsx").active
    assert list(page.values)[1:] == [(1200.5, 0.125, 9), (80, 1, "N/A")]
    assert page["B2"].number_format == "0.0%"


async def test_cells_that_are_only_formatted_are_not_in_use(ok, root):
    book = Workbook()
    book.active.append([501])
    book.active["A1"].number_format = book.active["C1000"].number_format = "00000"
    book.save(root / "a.xlsx")
    await ok("spreadsheet__write", rows=[["next"]], **BOOK)
    assert json.loads(await ok("spreadsheet__sheets", **BOOK)) == {"Sheet": "A1:A2"}
    assert json.loads(await ok("spreadsheet__read", cells="Sheet!A:A", **BOOK)) == [["00501"], ["next"]]


@pytest.mark.parametrize(
    ("calculated", "cell", "shown"),
    [(False, "><f>2+3</f><v>0</v>", "=2+3"), (True, "><f>2-2</f><v>0</v>", 0), (True, ' t="str"><f>""</f><v/>', "")],
)
async def test_only_a_result_that_was_calculated_is_shown(ok, root, calculated, cell, shown):
    await ok("spreadsheet__create", rows=[[7]], **BOOK)
    with zipfile.ZipFile(root / "a.xlsx") as package:
        parts = {name: package.read(name).decode() for name in package.namelist()}
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(' t="n"><v>7</v>', cell)
    if calculated:
        parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace('fullCalcOnLoad="1"', "")
    (root / "a.xlsx").write_bytes(zipped(parts))
    assert json.loads(await ok("spreadsheet__read", **BOOK)) == [[shown]]


async def test_charts_read_amounts_and_put_days_in_order(ok, refused, root):
    (root / "t.csv").write_text('day,v,名\n3/20/2024,"$1,234,567",1\n1/15/2024,$80,2\n1/16/2024,N/A,3\n')
    said = await ok("charts__plot", kind="line", x="day", y=["v"], to="a.svg", **T)
    assert said == "Saved a.svg. The data run from 80 to 1234567."
    assert "2024-02-15" in (root / "a.svg").read_text()
    assert ".svg" in await refused("charts__histogram", column="名", to="a.png", **T)
