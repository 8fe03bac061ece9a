import re
from datetime import datetime, timedelta
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from lagsep.errors import LagsepError
from lagsep.io import read, write
from lagsep.recording import Recording

NAMES = ["a", "b", "c"]
VALUES = (100 * np.random.default_rng(0).normal(size=(60, 3))).round(3)
ROWS = VALUES.tolist()


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


@pytest.mark.parametrize(
    "rows",
    [
        [NAMES, *ROWS],
        [["A title"], ["Rate", 250], [], NAMES, ["uV", "uV", "uV"], *ROWS],
        [[], *([None, *row] for row in [NAMES, *ROWS])],
        [NAMES, *([str(value) for value in row] for row in ROWS)],
        [NAMES, *([f"{a:.4f}".replace(".", ","), b, c] for a, b, c in ROWS)],
        [[*NAMES, "state"], *([*row, "rest"] for row in ROWS)],
    ],
)
def test_each_form_reads_as_the_clean_sheet(tmp_path, rows):
    recording = read(workbook(tmp_path, notes=[["Subject", 3]], data=rows))
    assert recording.channel_names == NAMES
    assert_array_equal(recording, VALUES)


@pytest.mark.parametrize("step", [timedelta(milliseconds=250), timedelta(hours=1), timedelta(1)])
def test_dates_give_the_rate(tmp_path, step):
    rows = [[datetime(2024, 1, 1) + at * step, *row] for at, row in enumerate(ROWS)]
    recording = read(workbook(tmp_path, data=[["when", *NAMES], *rows]))
    assert recording.sampling_rate == 1 / step.total_seconds()
    assert recording.segments.tolist() == [[0, 60]]
    assert_array_equal(recording, VALUES)


def test_empty_cells_and_rows_are_gaps(tmp_path):
    path = workbook(tmp_path, data=[NAMES, *ROWS[:9], [], [None, "NA", 1.5], *ROWS[9:]])
    assert_array_equal(read(path), np.insert(VALUES, 9, [[np.nan] * 3, [np.nan, np.nan, 1.5]], 0))


def test_a_stray_word_is_named(tmp_path):
    path = workbook(tmp_path, data=[["Title"], [], NAMES, *ROWS[:9], [1, "oops", 2], *ROWS[9:]])
    with pytest.raises(LagsepError, match="Line 13 has 'oops' in 'b'"):
        read(path)


def test_a_short_table_beside_a_long_one_needs_a_choice_too(tmp_path):
    wide = np.random.default_rng(0).standard_normal((200, 10)).tolist()
    with pytest.raises(LagsepError, match="'rest' and 'task' hold numbers"):
        read(workbook(tmp_path, rest=wide, task=wide[:10]))


def test_several_tables_need_a_choice(tmp_path):
    path = workbook(tmp_path, rest=ROWS, task=ROWS[:20])
    assert_array_equal(read(path, variable="task"), VALUES[:20])
    with pytest.raises(LagsepError, match="'rest' and 'task' hold numbers"):
        read(path)
    with pytest.raises(LagsepError, match="no sheet 'sleep'"):
        read(path, variable="sleep")


@pytest.mark.parametrize("transpose", [False, True])
def test_rewriting_keeps_the_rest(tmp_path, transpose):
    def rows(values):
        table = [["time", *NAMES, "state"], *([at / 8, *row, "x"] for at, row in enumerate(values))]
        return list(zip(*table, strict=True)) if transpose else list(map(tuple, table))

    original, output = workbook(tmp_path, notes=[["=1+1"]], data=rows(ROWS)), tmp_path / "out.xlsx"
    options = {"transpose": transpose, "exclude": ["b"]}
    write(
        output, read(original, **options).map(lambda rows: rows / 3), original=original, **options
    )
    book = openpyxl.load_workbook(output)
    assert list(book["data"].values) == rows((VALUES / [3, 1, 3]).tolist())
    assert book["notes"]["A1"].value == "=1+1"


def edit(path, *replacements):
    """Change the XML of a workbook, as programs other than openpyxl would have written it."""
    with ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    for pattern, new in replacements:
        assert any(re.search(pattern, text) for text in parts.values())
        parts = {name: re.sub(pattern, new, text) for name, text in parts.items()}
    with ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)


STRICT = [
    ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
    ("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"),
]
PREFIXED = [("<(/?)(sheetData|row|c|v|f)\\b", r"<\1x:\2"), ("<worksheet", '<worksheet xmlns:x="x"')]
UNNUMBERED = [(r'<(c|row) r="\w+"', r"<\1")]


@pytest.mark.parametrize("dialect", [[], STRICT, PREFIXED, UNNUMBERED])
def test_a_copy_keeps_every_digit_and_the_results_of_formulas(tmp_path, dialect):
    original = workbook(tmp_path, notes=[["=1+1"]], data=[NAMES, [1, 777, "=1+1"], *ROWS])
    results = (r"<v ?/>|<v></v>", "<v>2</v>")
    edit(original, ("<v>777</v>", "<v>0.30000000000000004</v>"), results, *dialect)
    output = tmp_path / "out.xlsx"
    write(output, read(original, exclude="b").map(lambda rows: rows / 3), original=original)
    expected = np.vstack([[1, 0.1 + 0.2, 2], VALUES]) / [3, 1, 3]
    assert_array_equal(read(output), expected)
    with ZipFile(original) as old, ZipFile(output) as new:
        assert new.read("xl/worksheets/sheet1.xml") == old.read("xl/worksheets/sheet1.xml")


def test_a_copy_can_fill_an_empty_row(tmp_path):
    original = workbook(tmp_path, data=[NAMES, *ROWS[:9], [], *ROWS[9:]])
    edit(original, (r'<row r="11"( ?/>|></row>)|(<sheetData>)', r"\2"))
    write(tmp_path / "out.xlsx", read(original).map(np.nan_to_num), original=original)
    assert_array_equal(read(tmp_path / "out.xlsx"), np.insert(VALUES, 9, 0, axis=0))


def test_a_copy_keeps_merged_cells_and_styles(tmp_path):
    book = openpyxl.load_workbook(original := workbook(tmp_path, data=[NAMES, *ROWS]))
    book["data"].merge_cells("A9:B9")
    book["data"]["C9"].number_format = "0.0"
    book.save(original)
    write(tmp_path / "out.xlsx", read(original).map(np.negative), original=original)
    assert_array_equal(read(tmp_path / "out.xlsx"), -read(original).load())
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["data"]
    assert (str(sheet.merged_cells), sheet["C9"].number_format) == ("A9:B9", "0.0")


@settings(max_examples=10)
@given(arrays(float, st.tuples(st.integers(1, 12), st.just(2))), st.sampled_from([None, 173.61]))
def test_a_round_trip_is_exact_and_formulas_stay_text(tmp_path_factory, values, rate):
    path, names = tmp_path_factory.mktemp("trip") / "out.xlsx", ["=1+1", "#N/A b"]
    values = np.vstack([values, [1 / 3, 0.1 + 0.2]])
    recording = Recording.from_reader(
        lambda start, stop: values[start:stop],
        values.shape,
        channel_names=names,
        sampling_rate=rate,
    )
    write(path, recording)
    assert_array_equal(read(path), values)
    assert (read(path).channel_names, read(path).sampling_rate) == (names, rate)
    assert {cell.data_type for cell in openpyxl.load_workbook(path).active[1]} == {"s"}


def test_damage_is_refused_or_harmless(tmp_path):
    path = workbook(tmp_path, data=[NAMES, *ROWS])
    content, refused = path.read_bytes(), 0
    for at in range(0, len(content), 41):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert_array_equal(read(path), VALUES)
            except LagsepError:
                refused += 1
    assert refused > len(content) // 41


def test_too_many_rows_are_refused_at_once(tmp_path):
    with pytest.raises(LagsepError, match="1,048,575 rows"):
        write(tmp_path / "out.xlsx", Recording.from_reader(None, (2_000_000, 2)))
