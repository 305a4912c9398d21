"""Reads a column of numbers from a CSV file, and draws it as a PNG.

The libraries come with the extra `demo`. They are slow to import, so the tool imports this module when it first runs.
"""

import csv
import io
import itertools
import math
import re
import threading
from dataclasses import dataclass

from babel.numbers import NumberFormatError, get_decimal_symbol, get_group_symbol, parse_decimal
from bs4 import UnicodeDammit
from matplotlib.figure import Figure

from tools_app import ToolError

MAX_BARS = 50
MAX_TITLE_LINES = 10
ENCODINGS = ["utf-8", "windows-1252"]  # Excel's "CSV UTF-8" and its plain "CSV". A byte order mark overrules both.
DELIMITERS = "\t;|,"  # The comma comes last, because it also occurs in headings and numbers.
LOCALES = ["en", "de", "fr", "de_CH"]  # They write 1,250.5 and 1.250,5 and 1 250,5 and 1'250.5.
NO_HEADINGS = "The file must begin with headings such as 'month,sales', and then have labels and numbers."

_drawing = threading.Lock()  # matplotlib is not thread-safe.


@dataclass(frozen=True)
class Table:
    label_heading: str
    heading: str
    bars: list[tuple[str, float]]
    has_more_lines: bool = False


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, without the empty ones at the end."""
        return max(place for place, cell in enumerate(self.cells, start=1) if cell)

    @property
    def number(self) -> str:
        return "".join(self.cells[1:2])

    def error(self, problem: str) -> ToolError:
        return ToolError(f"Line {self.line}: {problem} Write a label and then a number such as 1250.5.")


def read(content: bytes) -> Table:
    """The first two columns. Raises `ToolError` for whatever could be misread."""
    text = UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise ToolError("The file is not CSV text. In Excel, save it as 'CSV UTF-8'.")
    delimiter, rows = _split(text)
    headings, *rows = rows
    if _readings(headings.number) and not is_a_year(headings.number):
        raise ToolError(NO_HEADINGS)
    shown = rows[:MAX_BARS]
    for row in shown:
        if row.width > headings.width:  # 1,250 without quotes would be read as 1.
            raise row.error("It has more cells than there are headings.")
    labels = [row.cells[0] for row in shown]
    if not any(labels):
        raise ToolError("The first column has no labels. " + NO_HEADINGS)
    bars = list(zip(labels, _numbers(shown, delimiter), strict=True))
    return Table(headings.cells[0], headings.number, bars, has_more_lines=len(rows) > MAX_BARS)


def is_a_year(text: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", text))


def _split(text: str) -> tuple[str, list[Row]]:
    """The delimiter is the one that Excel's line `sep=;` names, or else the first that divides most of the lines."""
    named = re.match(r'"?sep=([^\r\n])"?(?=[\r\n])', text)
    delimiters = DELIMITERS
    if named:
        delimiters = named[1]
        text = text[named.end() :]
    for delimiter in delimiters:
        rows = _without_empty_columns(_rows(text, delimiter))
        table = list(itertools.dropwhile(lambda row: row.width < 2, rows))  # A title may come first.
        divided = [row for row in table if len(row.cells) >= 2]
        if len(divided) > 1 and len(divided) > len(table) / 2:
            return delimiter, table
    raise ToolError(NO_HEADINGS)


def _rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                rows.append(Row(reader.line_num, stripped))
            if len(rows) > MAX_TITLE_LINES + MAX_BARS + 1:
                break
    except csv.Error:
        raise ToolError(f"Line {reader.line_num} can't be read as CSV. Is a quotation mark missing?") from None
    return rows


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    """A table may begin in column B, or further to the right."""
    while rows and not any(row.cells[0] for row in rows):
        rows = [Row(row.line, row.cells[1:]) for row in rows]
    return rows


def _numbers(rows: list[Row], delimiter: str) -> list[float]:
    """All numbers must be written in one way, so 1.250 is understood if another line has 3,5."""
    readings = [_readings(row.number) for row in rows]
    locales = set(LOCALES)
    for row, reading in zip(rows, readings, strict=True):
        if not reading:
            raise row.error(f"{row.number[:50]!r} is not a number.")
        locales &= reading.keys()
        if not locales:
            raise row.error(f"{row.number[:50]!r} is written in another way than the numbers above it.")
    if delimiter == "," and "en" in locales and not any("," in row.number for row in rows):
        locales = {"en"}  # Where commas divide the cells, the point is the decimal sign.
    numbers = []
    for row, reading in zip(rows, readings, strict=True):
        meanings = {reading[locale] for locale in locales}
        if len(meanings) > 1:
            raise row.error(f"The sign in {row.number!r} may separate thousands.")
        numbers.append(meanings.pop())
    return numbers


def _readings(text: str) -> dict[str, float]:
    """What the text means in each locale in which it is a number."""
    readings = {}
    text = re.sub(r"\s", get_group_symbol("fr"), text).replace("\N{MINUS SIGN}", "-")
    for locale in LOCALES:
        if "." in text and "." not in (get_decimal_symbol(locale), get_group_symbol(locale)):
            continue  # Babel would take it for a decimal point all the same.
        try:
            number = float(parse_decimal(text, locale, strict=True))
        except (NumberFormatError, ArithmeticError, ValueError):
            continue
        if math.isfinite(number):
            readings[locale] = number
    return readings


def draw(table: Table) -> bytes:
    """One bar for each number, from top to bottom. A negative one is red."""
    labels = [_short(label) for label, _ in table.bars]
    numbers = [number for _, number in table.bars]
    places = range(len(numbers))
    picture = io.BytesIO()
    with _drawing:
        figure = Figure(figsize=(6.4, 1 + 0.3 * len(numbers)), dpi=100, layout="constrained")
        axes = figure.subplots()
        bars = axes.barh(places, numbers, color=[_color(number) for number in numbers])
        axes.bar_label(bars, [f"{number:.15g}" for number in numbers], padding=3)
        # Without `parse_math`, text between two dollar signs would be read as a formula.
        axes.set_yticks(places, labels, parse_math=False)
        axes.set_title(_short(table.heading), parse_math=False)
        axes.set_ylim(len(numbers) - 0.4, -0.6)
        axes.margins(x=0.2)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(picture, format="png")
    return picture.getvalue()


def _color(number: float) -> str:
    if number < 0:
        return "#c0392b"
    return "#417690"


def _short(text: str) -> str:
    text = " ".join(text.split())
    if len(text) > 30:
        return f"{text[:29]}…"
    return text
