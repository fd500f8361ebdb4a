"""Read and write CSV files that survive a round trip through a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched, chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from panocli.errors import InputError
from panocli.io.files import StrPath, check_decodable, is_undecodable, open_atomic, read_text
from panocli.progress import log

Row = dict[str, str]  # cells by lower-case column name
_DELIMITERS = ",;\t"
_FORMULA_PREFIX = re.compile(r"'*[=+\-@\t\r]")
_PADDING = re.compile(r"\A[^\S\r]+|[^\S\r]+\Z")  # a carriage return in a cell is part of a name
_MAX_HEADER_OFFSET = 10  # lines of title that may precede the header
_ROWS_PER_WRITE = 1000


def format_csv_lines(rows: Iterable[Sequence[object]]) -> list[str]:
    """Return one CSV line for each of `rows`.

    String cells are escaped so that a spreadsheet reads them as text; pass numbers as numbers.
    """
    lines: list[str] = []
    # The writer quotes only the line breaks that are in its own terminator.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows(
        [_escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return [f"{line[:-2]}\n" for line in lines]


def write_table(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write `header` and `rows` to `path` atomically, as UTF-8 CSV."""
    with open_atomic(path) as file:
        for batch in batched(chain([header], rows), _ROWS_PER_WRITE, strict=False):
            file.write("".join(format_csv_lines(batch)).encode("utf-8", "surrogateescape"))


def read_table(path: StrPath, required_columns: Sequence[str]) -> list[tuple[int, Row]]:
    """Return (line number, row) for each non-empty row of the CSV file `path`."""
    rows = parse_table(read_text(path), required_columns, path)
    if rows is None:
        raise InputError(f"{path}: needs a header with the columns {','.join(required_columns)}")
    return rows


def parse_table(
    text: str, required_columns: Sequence[str], path: StrPath
) -> list[tuple[int, Row]] | None:
    """Parse `text` like `read_table`, but return None if no header has `required_columns`."""
    lines = io.StringIO(f"{text}\n", newline="").readlines()
    for delimiter in _DELIMITERS:
        if match := _find_header(lines, required_columns, delimiter, path):
            header_index, header = match
            return [
                (line_number, _create_row(header, cells, f"{path}, line {line_number}"))
                for line_number, cells in _parse_records(lines, header_index + 1, delimiter, path)
            ]
    return None


def _find_header(
    lines: list[str], required_columns: Sequence[str], delimiter: str, path: StrPath
) -> tuple[int, list[str]] | None:
    """Return the index and lower-case cells of the first line that has `required_columns`."""
    for index, line in enumerate(lines):
        records = _parse_records([line.rstrip()], 0, delimiter, path)
        header = [cell.lower() for _, cells in records for cell in cells]
        if set(required_columns) <= set(header):
            if duplicates := [name for name in required_columns if header.count(name) > 1]:
                raise InputError(f"{path}, line {index + 1}: two columns are named {duplicates[0]}")
            return index, header
        if header and index >= _MAX_HEADER_OFFSET:
            break
    return None


def _parse_records(
    lines: list[str], start_index: int, delimiter: str, path: StrPath
) -> Iterator[tuple[int, list[str]]]:
    """Yield (number of the first line, cells) for each non-empty record from `start_index` on."""
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
    reader = csv.reader(lines[start_index:], **dialect)
    record_start = start_index
    try:
        for cells in reader:
            record_end = start_index + reader.line_num
            if any("\n" in cell for cell in cells):
                # Strict parsing accepts a name with a line break, and raises for an unclosed quote.
                list(csv.reader(lines[record_start:record_end], strict=True, **dialect))
            cells = [_PADDING.sub("", cell) if "\r" in cell else cell.strip() for cell in cells]
            if any(cells):
                yield record_start + 1, cells
            record_start = record_end
    except csv.Error as error:
        error_message = "a quote is not closed" if '"' in lines[record_start] else error
        raise InputError(f"{path}, line {record_start + 1}: {error_message}") from None


def _create_row(header: list[str], cells: list[str], location: str) -> Row:
    if any(cells[len(header) :]):
        raise InputError(
            f"{location}: more cells than columns; quote a name that contains the delimiter"
        )
    padded_cells = cells + [""] * (len(header) - len(cells))
    return {name: _unescape_formula(cell) for name, cell in zip(header, padded_cells, strict=False)}


def _escape_formula(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{cell}" if _FORMULA_PREFIX.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA_PREFIX.match(cell) else cell


def parse_confidences(rows: Sequence[tuple[int, Row]], path: StrPath) -> list[float | None]:
    """Return the `confidence` of each row, with a decimal point or comma.

    No label depends on it, so a value that is not a probability is read as None, with a warning.
    """
    confidences = [_parse_probability(row.get("confidence", "")) for _, row in rows]
    for (line_number, row), confidence in zip(rows, confidences, strict=True):
        if confidence is None and (cell := row.get("confidence")):
            message = "%s, line %d: ignored each confidence that is not from 0 to 1, such as %r"
            log.warning(message, path, line_number, cell)
            break
    return confidences


def _parse_probability(cell: str) -> float | None:
    with suppress(ValueError):
        if 0 <= (probability := float(cell.replace(",", "."))) <= 1:
            return probability
    return None


def resolve_cell_path(cell: str, directory: Path) -> Path:
    """Resolve `cell` against `directory`. Backslashes are separators unless that file exists."""
    path = directory / cell
    return directory / cell.replace("\\", "/") if "\\" in cell and not path.exists() else path


def resolve_table_path(cell: str, table_path: StrPath, line_number: int) -> Path:
    """Resolve `cell` against the directory of `table_path`.

    Raise `InputError` if the file is missing and `cell` is not UTF-8, which is the likely reason.
    """
    path = resolve_cell_path(cell, Path(table_path).parent)
    if is_undecodable(cell) and not path.exists():
        check_decodable(cell, f"{table_path}, line {line_number}")
    return path
