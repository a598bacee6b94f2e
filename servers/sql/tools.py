"""The tools of the SQL server."""

from typing import Annotated

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.records.errors import ToolError
from toolhall.host.workspace import Workspace
from toolhall.host.workspace import files as disk
from toolhall.servers._lib.csv_files import read_csv
from toolhall.servers._lib.totals import total_row
from toolhall.servers.sql.database import DATABASE_BYTES, changing, quoted, reading
from toolhall.servers.sql.importing import stored
from toolhall.servers.sql.quoting import strictly_quoted

server = Server("Querying and changing SQLite databases in the workspace.")

DEFAULT = "database.sqlite"
RESULT_CHARS = 4 * 2**20
Name = Annotated[str, Field(min_length=1, max_length=1000)]
Sql = Annotated[str, Field(min_length=1, max_length=1_000_000)]


@server.tool(read_only=True, heavy=True)
def query(
    workspace: Workspace,
    sql: Annotated[Sql, Field(examples=["SELECT COUNT(*) FROM orders"])],
    limit: Annotated[int, Field(ge=1, le=10_000)] = 200,
    database: Name = DEFAULT,
) -> dict[str, object]:
    """Run one SQL SELECT on the SQLite database, and give its rows. It changes nothing."""
    _require(workspace, database)
    with reading(workspace, database) as connection:
        if (strict := strictly_quoted(sql)) != sql:
            connection.execute(f"EXPLAIN {strict}")
        cursor = connection.execute(sql)
        rows: list[list[object]] = []
        result: dict[str, object] = {"columns": [column[0] for column in cursor.description or ()], "rows": rows}
        size = 0
        for row in cursor:
            if len(rows) == limit:
                return result | {"note": f"There are more rows than these {limit}. Raise limit, or aggregate."}
            rows.append([f"x'{cell.hex()}'" if isinstance(cell, bytes) else cell for cell in row])
            if (size := size + sum(len(str(cell)) for cell in rows[-1])) > RESULT_CHARS:
                raise ToolError(f"The result is over {RESULT_CHARS // 2**20} MB. Select fewer rows or columns.")
        return result


@server.tool(heavy=True)
def execute(
    workspace: Workspace,
    sql: Annotated[Sql, Field(examples=["UPDATE orders SET paid = 1 WHERE id = 7"])],
    database: Name = DEFAULT,
) -> str:
    """Change the SQLite database with CREATE, INSERT, UPDATE, DELETE and the like. Several statements may be given:
    if one fails, none takes effect. It gives no rows; use query to read."""
    with changing(workspace, database) as connection:
        connection.executescript(strictly_quoted(sql))
        return f"Done. Rows changed: {connection.total_changes}."


@server.tool(read_only=True, heavy=True)
def schema(workspace: Workspace, database: Name = DEFAULT) -> str:
    """Show the database's tables and views with their columns. Call it before you write a query."""
    _require(workspace, database)
    with reading(workspace, database) as connection:
        found = connection.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE substr(name, 1, 7) != 'sqlite_' ORDER BY tbl_name, rowid"
        ).fetchall()
        lines = []
        for kind, name, sql in found:
            rows = connection.execute(f"SELECT COUNT(*) FROM {quoted(name)}").fetchone() if kind == "table" else None
            lines.append(f"{sql}; -- {rows[0]} rows" if rows else f"{sql};")
    return "\n".join(lines) or "The database has no tables. Make one with execute or import_csv."


@server.tool(heavy=True)
def import_csv(
    workspace: Workspace,
    path: Annotated[Name, Field(examples=["orders.csv"])],
    table: Annotated[Name, Field(examples=["orders"])],
    database: Name = DEFAULT,
) -> str:
    """Load a CSV file into a new table, to query it with SQL. Its first line names the columns."""
    read = read_csv(workspace, path)
    columns = {name: stored(column) for name, column in read.items()}
    rows = list(zip(*(column.values for column in columns.values()), strict=True))
    layout = ", ".join(f"{quoted(name)} {column.kind}" for name, column in columns.items())
    with changing(workspace, database) as connection:
        connection.execute("BEGIN")
        connection.execute(f"CREATE TABLE {quoted(table)} ({layout})")
        connection.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(columns))})", rows)
    notes = [f"{quoted(name)}: {column.note}" for name, column in columns.items() if column.note]
    if label := total_row(read.values()):
        notes.append(f"The row {label.cells[-1]!r} in {quoted(label.name)} is the others' total. Leave it out of sums.")
    return "\n".join([f"Loaded {len(rows)} rows into {table} ({layout}).", *notes])


def _require(workspace: Workspace, database: str) -> None:
    """The default database is there from the start, empty. Any other name that is missing is a mistake."""
    if workspace.path(database) != workspace.root / DEFAULT:
        disk.existing_file(workspace, database, DATABASE_BYTES)
