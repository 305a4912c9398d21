"""The demo's chart tool, with tables as people save them. The libraries are imported late, as the tool does it."""

import io
from importlib import import_module

import pytest

from tools_app import ToolError


@pytest.fixture
def charts():
    return import_module("exulu_platform.demo.charts")


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        ("m,sales\nJan,1250.5", "sales"),
        ('m,sales\nJan,"1,250.50"', "sales"),
        ("\ufeffm;sales\r\n;\r\nJan; 1250.5;\r\n", "sales"),
        ("m\tsales\rJan\t1250.5", "sales"),
        ("\nm;sales\nJan;1250,5", "sales"),
        ("Monat;Umsatz, netto\nJan;1250,5", "Umsatz, netto"),
        ("Monat, kurz;Umsatz, netto, EUR\nJan;1250,5", "Umsatz, netto, EUR"),
        ("m,sales; net\nJan,1250.5", "sales; net"),
        ("m;sales\nJan;1.250,50", "sales"),
        ("m;sales\nJan;1 250,50", "sales"),
        ("m;sales\nJan;1\u00a0250,50", "sales"),
        ("m;sales\nJan;1\u202f250,50", "sales"),
        ("m;sales\nJan;1'250.50", "sales"),
        ("sep=;\r\nm;sales\r\nJan;1250,5", "sales"),
        ("Sales by month\n\nm;sales\nJan;1250,5", "sales"),
        (",,m,sales\n,,Jan,1250.5", "sales"),
        ("m;2024\nJan;1250,5", "2024"),
    ],
)
def test_a_table_is_read_however_it_was_saved(charts, text, heading):
    table = charts.read(text.encode())

    assert (table.heading, table.bars) == (heading, [("Jan", 1250.5)])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("label", ["März", "Février", "€"])
def test_labels_are_read_in_each_of_excels_encodings(charts, encoding, label):
    assert charts.read(f"Monat;Umsatz\r\n{label};1.250,50\r\n".encode(encoding)).bars == [(label, 1250.5)]


def test_one_line_settles_how_the_others_are_meant(charts):
    assert charts.read(b"m;sales\nJan;1.250\nFeb;-3,5").bars == [("Jan", 1250), ("Feb", -3.5)]
    assert charts.read(b"m;sales\nJan;1.250\nFeb;3.5").bars == [("Jan", 1.25), ("Feb", 3.5)]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("m,sales\nJan,1,250", "Line 2: It has more cells"),
        ("m;sales\nJan;1.250", "Line 2: The sign in '1.250' may separate thousands"),
        ("m;sales\nJan;1,250", "Line 2: The sign in '1,250' may separate thousands"),
        ("Monat;Umsatz, netto\nJan;1,250", "Line 2: The sign in '1,250' may separate thousands"),
        ("Monat;Umsatz, netto\nJan;1,5\nFeb;\nMar;2,5", "Line 3: '' is not a number"),
        ("sep=;\nm;sales\nJan;1,5\nFeb;2.5", "Line 4: '2.5' is written in another way"),
        ("Jan,3\nFeb,5", "must begin with headings"),
        ("m,sales\nJan,1\n\nFeb,n/a", "Line 4: 'n/a' is not a number"),
        ("m,sales\nJan,NaN", "Line 2: 'NaN' is not a number"),
        ("m,sales\nJan,", "Line 2: '' is not a number"),
        ("Sales,,\n,year,sales\n,2023,3", "The first column has no labels"),
        ("", "must begin with headings"),
    ],
)
def test_a_number_that_could_be_misread_is_refused_with_its_line(charts, text, problem):
    with pytest.raises(ToolError, match=problem):
        charts.read(text.encode())


def test_the_picture_shows_the_labels_and_takes_them_as_plain_text(charts):
    from PIL import Image

    pictures = [charts.draw(charts.read(f"m,sales\n{label},1".encode())) for label in ("Jan", "Feb", r"$\nothing$")]

    assert len({Image.open(io.BytesIO(each)).tobytes() for each in pictures}) == 3
