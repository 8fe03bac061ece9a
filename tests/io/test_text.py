import csv
import gzip
import io
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from lagsep.errors import LagsepError
from lagsep.io import read, write
from lagsep.io.cells import write_csv
from lagsep.io.tables import body, spool
from lagsep.recording import Recording

NAMES = ["Fp1", "Cz µV", "Größe"]
VALUES = (np.random.default_rng(0).normal(size=(120, 3)) * [1, 30, 3000]).round(4)
TIMES = np.arange(len(VALUES)) / 250


def table(separator=",", cell="{}".format, header=NAMES, first=None, last=None):
    """The clean table as text, perhaps with a column before or after."""
    rows = [[cell(value) for value in row] for row in VALUES.tolist()]
    rows = [list(header), *rows] if header else rows
    rows = [[str(a), *row] for a, row in zip(first, rows, strict=True)] if first else rows
    rows = [[*row, str(z)] for z, row in zip(last, rows, strict=True)] if last else rows
    return "".join(separator.join(row) + "\n" for row in rows)


def with_line(text, number, line, replace=False):
    lines = text.splitlines(keepends=True)
    lines[number - 1 : number - 1 + replace] = [line + "\n"]
    return "".join(lines)


def comma(value):
    return str(value).replace(".", ",")


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def recording_of(values, names=None, **details):
    return Recording.from_reader(
        lambda start, stop: values[start:stop], values.shape, channel_names=names, **details
    )


@pytest.fixture(params=["whole", "in chunks"])
def chunking(request, monkeypatch):
    """Also take the route of a long file: many chunks and the temporary file."""
    if request.param == "in chunks":
        monkeypatch.setattr(body, "CHUNK_SIZE", 700)
        monkeypatch.setattr(spool, "_MEMORY_BYTES", 1000)


QUOTED = [f'"{name}"' for name in NAMES]
ROW_NAMES = [f'"{row + 1}"' for row in range(120)]
FORMS = {
    "clean": table(),
    "semicolons": table(";"),
    "tabs": table("\t"),
    "bars": table("|"),
    "spaces after commas": table(", "),
    "spaces around commas": table(" , "),
    "aligned": table("", "{:14.4f}".format, [f"  {name}" for name in QUOTED]),
    "aligned, decimal commas": table("  ", comma, QUOTED),
    "decimal commas": table(";", comma),
    "decimal commas, tabs": table("\t", comma),
    "decimal commas in quotes": table(",", lambda value: f'"{comma(value)}"'),
    "thousands commas": table(",", '"{:,}"'.format),
    "thousands points": table(";", lambda v: f"{v:,}".translate(str.maketrans(",.", ".,"))),
    "thousands spaces": table(";", lambda v: comma(f"{v:_}").replace("_", "\u00a0")),
    "thousands apostrophes": table(";", lambda v: f"{v:_}".replace("_", "'")),
    "minus signs": table().replace("-", "−"),
    "exponents": table(cell="{:+.17E}".format),
    "Fortran": table(cell=lambda value: f"{value:.17E}".replace("E", "D")),
    "all quoted": table(",", '"{}"'.format, QUOTED),
    "mark": table().encode("utf-8-sig"),
    "UTF-16": table("\t").encode("utf-16"),
    "UTF-16 without a mark": table("\t").encode("utf-16-le"),
    "cp1252": table(";", comma).encode("cp1252"),
    "cp1252 of even length": (table(";", comma) + "\n").encode("cp1252"),
    "decomposed accents": table().replace("ö", "o\u0308"),
    "CR LF": table().replace("\n", "\r\n"),
    "CR": table().replace("\n", "\r"),
    "CR CR LF": table().replace("\n", "\r\r\n"),
    "mixed line ends": table().replace("\n", "\r\n", 30).replace("1\n", "1\r"),
    "no last line end": table()[:-1],
    "sep line": "sep=;\n" + table(";", comma),
    "title": 'Session 12, 5" probe\n\n' + table(),
    "padded details": "Export,,\nRate,250,\nDate,2024-01-31,\n,,\n" + table(),
    "details": "Rate,250\nChannels,3\n\n" + table(),
    "many details": "".join(f"Gain {at},{at}\n" for at in range(100)) + table(),
    "group names": "EEG,EEG,Other\n" + table(),
    "units": with_line(table(), 2, "uV,uV,cm"),
    "aligned, decimal commas and labels": table(" ", comma, QUOTED, last=["x", *["open"] * 120]),
    "single quotes": table(header=[f"'{name}'" for name in NAMES]),
    "units and more": with_line(with_line(table(), 2, "Avg,Avg,Max"), 2, "degC,m/s,mV"),
    "dashes for units": with_line(table(), 2, "-,-,-"),
    "comments": "# made by a logger\n" + with_line(table(), 50, "# resumed, 1, 2") + "# end\n",
    "commented header": "# " + table(),
    "comment under the header": with_line(table(), 2, "# one, two, three"),
    "blank lines": with_line(with_line(table(), 3, ""), 60, "  ") + "\n\n",
    "many blank lines": table().replace("\n", "\n" * 9).replace("1\n", "1" + "\n" * 1500),
    "many comments": with_line(table(), 60, '# a "b", c\n# d\n' * 200),
    "aligned, blank at the end": table(" ", header=QUOTED) + "\n  ",
    "trailing separators": table().replace("\n", ",\n"),
    "trailing separators in the body": table(last=["x", *[""] * 120]).replace(",x\n", "\n"),
    "empty rows below": table() + ",,\n" * 400,
    "R write.csv": table(",", header=QUOTED, first=['""', *ROW_NAMES]),
    "R write.csv2": table(";", comma, QUOTED, first=['""', *ROW_NAMES]),
    "R write.table": table(" ", header=QUOTED, first=["", *ROW_NAMES]).lstrip(),
    "shuffled row names": table(first=["", *np.random.default_rng(1).permutation(120)]),
    "labels": table(last=["state", *['"eyes, open"', '"a\nb"', "", "rest"] * 30]),
    "a word past the last column": with_line(table(), 70, table().split("\n")[69] + ",blink", True),
    "units in the cells": table(cell="{} mV".format),
    "keys in the cells": table(";", lambda value: f"x:{comma(value)}"),
    "semicolons at the ends": table().replace("\n", ";\n").replace(";", "", 1),
    "labels that are amounts": table(last=["load", *["10 kg", "20 kg", "5 kg"] * 40]),
    "long rows that make up for a blank line": with_line(
        with_line(table(), 70, table().split("\n")[69] + ",eyes,shut", True), 50, ""
    ),
    "a late marker": table(last=["marker", *[""] * 119, "stop"]),
    "markers only where there is one": table(last=["marker", *[""] * 119, "x"]).replace(
        ",\n", "\n"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file_and_is_rewritten_exactly(tmp_path, chunking, form):
    original = saved(tmp_path, FORMS[form])
    recording = read(original)
    assert recording.channel_names == NAMES
    assert_array_equal(recording, VALUES)
    assert recording.segments.tolist() == [[0, 120]]
    assert recording.sampling_rate is None

    write(tmp_path / "out.csv", recording.map(lambda rows: rows / 3), original=original)
    rewritten = read(tmp_path / "out.csv")
    assert rewritten.channel_names == NAMES
    assert_array_equal(rewritten, VALUES / 3)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: np.savetxt(path, VALUES),
        lambda path: np.savetxt(path, VALUES, delimiter=",", header="made with numpy"),
        lambda path: path.write_text("My recording\n" + table(header=None)),
        lambda path: path.write_text(table("\t", "  {:.16e}".format, None).replace("\n", "\t\n")),
        lambda path: pd.DataFrame(VALUES).to_csv(path),
        lambda path: pd.DataFrame(VALUES).to_csv(path, index=False),
        lambda path: pd.DataFrame(VALUES).to_csv(path, header=False),
    ],
)
def test_channels_without_names(tmp_path, chunking, save):
    save(tmp_path / "table.txt")
    recording = read(tmp_path / "table.txt")
    assert_array_equal(recording, VALUES)
    assert (recording.channel_names, recording.named) == (["ch0", "ch1", "ch2"], False)


@pytest.mark.parametrize("names", [["400", "410", "420"], ["400.5", "410.5", "420.5"]])
def test_numbers_as_names(tmp_path, names):
    recording = read(saved(tmp_path, table(header=names, first=["time", *TIMES])))
    assert recording.channel_names == names
    assert_array_equal(recording, VALUES)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (table(header=["101", "205", "307"]), ["101", "205", "307"]),
        (",L,,R\n" + table(header="xyx", first=["time", *TIMES]), ["L x", "L y", "R x"]),
        ("L,L,R\n" + table(header="xyx"), ["L x", "L y", "R x"]),
        (table(" ", header=["Lead 1", "Lead 2", "Flow (l/s)"]), ["Lead 1", "Lead 2", "Flow (l/s)"]),
        (table(header=["Δx", "Δy", "Δz"], last=["", *["\x1b[0m"] * 120]), ["Δx", "Δy", "Δz"]),
    ],
    ids=["numbers", "merged groups", "groups", "spaces", "two scripts"],
)
def test_awkward_names(tmp_path, text, names):
    recording = read(saved(tmp_path, text))
    assert recording.channel_names == names
    assert_array_equal(recording, VALUES)


@pytest.mark.parametrize("separator", [",", ", ", " ,", " ", ";"])
def test_whole_numbers(tmp_path, separator):
    recording = read(saved(tmp_path, table(separator, lambda value: str(round(value)), "abc")))
    assert recording.channel_names == ["a", "b", "c"]
    assert_array_equal(recording, VALUES.round())


def test_the_numbers_are_right_in_any_code_page(tmp_path):
    path = saved(tmp_path, table(header=["µ°", "b", "c"]).encode("mac_roman"))
    assert_array_equal(read(path), VALUES)
    assert read(path, encoding="mac_roman").channel_names[0] == "µ°"


def test_a_failure_to_decode_names_the_option(tmp_path):
    rows = table(header=None, last=["rest"] * 120) * 30
    path = saved(tmp_path, f"a,b,c,state\n{rows}1,2,3,Öl\n".encode("cp1252"))
    with pytest.raises(LagsepError, match="encoding="):
        read(path)
    assert read(path, encoding="cp1252").shape == (3601, 3)


def test_numbers_in_another_form_after_the_first_rows(tmp_path, chunking):
    rows = table(";", comma) + table(";", comma, None) * 2
    recording = read(saved(tmp_path, rows + "1.234;−1 000,5;NULL\n"))
    assert_array_equal(recording.read(360, 361), [[1234, -1000.5, np.nan]])


def test_a_copy_of_rows_that_end_early(tmp_path):
    text = table(last=["marker,late", *[""] * 119, "x,2.5"]).replace(",\n", "\n")
    original, output = saved(tmp_path, text), tmp_path / "out.csv"
    write(output, read(original).map(np.negative), original=original)
    assert_array_equal(read(output), -np.asarray(read(original)))
    assert np.asarray(read(output))[-1, 3] == -2.5


def test_foetal_ecg(shared_data):
    recording = read(shared_data / "foetal_ecg.dat")
    assert_array_equal(recording, np.loadtxt(shared_data / "foetal_ecg.dat")[:, 1:])
    assert (recording.sampling_rate, recording.shape) == (250, (2500, 8))


def stamps(form, step, start="2024-01-01"):
    return pd.date_range(start, periods=120, freq=step).strftime(form)


@pytest.mark.parametrize(
    ("name", "column", "rate"),
    [
        ("time", TIMES, 250),
        ("", TIMES, 250),
        ("Time (ms)", 4 * np.arange(120), 250),
        ("t_us", 4000 * np.arange(120), 250),
        ("timestamp", 1_700_000_000_000 + 4 * np.arange(120), 250),
        ("Aika", (np.arange(120) / 256).round(3), 256),
        ("sample", np.arange(1, 121), None),
        ("", np.arange(120), None),
        ("date", stamps("%Y%m%d", "D"), 1 / 86400),
        ("START", stamps("%Y%m%d%H%M", "30min"), 1 / 1800),
        ("datetime", stamps("%Y%m%d%H%M%S", "s"), 1),
        ("time", 200_005 + 100 * np.arange(120) * 10, 0.001),
        ("Time", [f"{4 * row} ms" for row in range(120)], 250),
        ("date", 45292 + np.arange(120), 1 / 86400),
        ("when", stamps("%Y-%m-%d %H:%M:%S.%f", "4ms"), 250),
        ("when", stamps("%Y-%m-%dT%H:%M:%SZ", "s"), 1),
        ("when", stamps("%Y-%m-%d %H:%M:%S+01:00", "min"), 1 / 60),
        ("when", stamps("%d/%m/%Y", "D"), 1 / 86400),
        ("when", stamps("%m/%d/%Y", "D"), 1 / 86400),
        ("when", stamps("%m/%d/%Y %I:%M %p", "h"), 1 / 3600),
        ("when", stamps("%d.%m.%Y %H:%M", "h"), 1 / 3600),
        ("when", stamps("%d %b %Y", "D"), 1 / 86400),
        ("when", stamps("%d-%b-%Y %H:%M:%S", "s"), 1),
        ("when", stamps("%H:%M:%S", "s", "2024-01-01 23:59"), 1),
        ("when", stamps("%M:%S.%f", "s"), 1),
        ("when", pd.to_timedelta(4 * np.arange(120), "ms"), 250),
    ],
)
def test_a_time_column_gives_the_rate(tmp_path, chunking, name, column, rate):
    recording = read(saved(tmp_path, table(first=[name, *column])))
    assert_array_equal(recording, VALUES)
    assert recording.sampling_rate == rate
    assert recording.segments.tolist() == [[0, 120]]
    assert (repr(name) if name else "column 1") in recording.notes[0]


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
def test_gaps_at_the_start_keep_their_rows(tmp_path, name):
    values = np.vstack([np.full((400, 3), np.nan), VALUES])
    frame, path = pd.DataFrame(values, columns=NAMES), tmp_path / name
    (frame.to_csv if path.suffix == ".csv" else frame.to_excel)(path, index=False)
    assert_array_equal(read(path), values)
    write(copy := path.with_stem("copy"), read(path).map(np.negative), original=path)
    assert_array_equal(read(copy), -values)


def test_a_row_of_units_gives_units(tmp_path):
    text = with_line(table(first=["time", *4 * np.arange(120)]), 2, "[ms],[uV],[uV],[cm]")
    recording = read(saved(tmp_path, text))
    assert (recording.sampling_rate, recording.units) == (250, ["uV", "uV", "cm"])


def test_jumps_are_seams(tmp_path, chunking):
    times = TIMES + 0.004 * (np.arange(120) >= 40) - 9 * (np.arange(120) >= 90)
    recording = read(saved(tmp_path, table(first=["time", *times.round(3)])))
    assert recording.segments.tolist() == [[0, 40], [40, 90], [90, 120]]
    assert recording.sampling_rate == 250
    assert "2 jumps" in recording.notes[0]


@pytest.mark.parametrize(
    "gap", ["", "NA", "NaN", "nan", "#N/A", "n/a", "null", "-1.#IND", '""', " "]
)
def test_gaps_are_never_closed_up(tmp_path, chunking, gap):
    rows = [[str(value) for value in row] for row in VALUES.tolist()]
    expected = VALUES.copy()
    for row, column in [
        (0, 0),
        (7, 2),
        (119, 2),
        *((r, c) for r in range(30, 100) for c in range(3)),
    ]:
        rows[row][column], expected[row, column] = gap, np.nan
    text = "".join(",".join(row) + "\n" for row in [NAMES, *rows])
    assert_array_equal(read(saved(tmp_path, text)), expected)


def test_a_channel_that_starts_late(tmp_path, chunking):
    recording = read(saved(tmp_path, table(last=["late", *[""] * 119, 2.5])))
    assert_array_equal(np.asarray(recording)[:, 3], [np.nan] * 119 + [2.5])


def test_labels_are_left_out_by_name(tmp_path):
    assert read(saved(tmp_path, FORMS["labels"])).notes == ["Left out 'state' (labels)."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(table(), 2, "1.5,oops,2.5"), "Line 2 has 'oops' in 'Cz µV'"),
        (with_line(table(), 3, "Fp1,Cz,Oz"), "Line 3 has 'Fp1' in 'Fp1'"),
        (
            with_line("Title\n\n" + FORMS["blank lines"], 99, "1,2,3 mV"),
            "Line 99 has '3 mV' in 'Größe'",
        ),
        (with_line(table(header=None), 1, "1.5,oops,2.5"), "Line 1 has 'oops' in column 2"),
        (with_line(table(), 70, "#DIV/0!,1,2"), "Line 70 has '#DIV/0!'"),
        (with_line(table(), 70, "1,2"), "Line 70 has 2 cells where the others have 3"),
        (with_line(table(), 2, "1.5,2.5"), "Line 2 has 2 cells"),
        (with_line(table(), 70, "1,2,3,4"), "Line 70 has 4 cells"),
        (table(last=["x", *['5" probe'] * 120]), "Line 2 has a quote"),
        (with_line(table(), 70, "1,2\n3,4,5,6"), "Line 70 has 2 cells"),
        ("a;b\n" + "0;0\n" * 400 + "1,234;5,678\n", "Line 402 has '1,234'.*decimal mark"),
        (table(cell=comma), "commas seem to mark both"),
        (table() + "1,2,3,4\n", "Line 122 has 4 cells"),
        (table() + '1,2,"', "Line 122 has a quote"),
        (with_line(table(), 70, '1,"2,3'), "Line 70 has a quote"),
        (with_line(table(";", comma), 70, "1,5;2.5;3,5"), "Line 70 has '2.5'"),
        (table(cell=lambda v: f"({-v})" if v < 0 else str(v)), r"Line \d has '\("),
        (table() + "1.5,2", "Line 122 has 2 cells.*cut off"),
        (table(cell="{:.4f}".format)[:-3], "Line 121 stops at"),
        (table(first=["name", *["a"] * 119, "Total"]), "Line 121 is a row of 'Total'"),
        ("a\tb\n" + "1,234\t5,678\n" * 9, "'1,234', where ',' may mark decimals or thousands"),
        ("a\n" + "1,25\n3,5\n" * 9, "give ',' as the decimal mark"),
        (",".join(NAMES) + "\n", "no rows of numbers"),
        ("\n\n", "no rows of numbers"),
        (",".join(["1.5"] * 30000) + "\n", "30,000 columns.*transpose"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_fault_is_named(tmp_path, chunking, content, message):
    with pytest.raises(LagsepError, match=message) as caught:
        read(saved(tmp_path, content))
    assert "table.csv" in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "form", ["[{}, {}, {}]", "({}, {}, {})", "10:00:01.5 -> {},y={},{}%", "10:00:01\t{},{},{}"]
)
def test_text_round_the_numbers_is_skipped_and_kept(tmp_path, chunking, form):
    def content(values):
        return "".join(form.format(*row) + "\n" for row in values.tolist())

    original, output = saved(tmp_path, content(VALUES)), tmp_path / "out.csv"
    assert_array_equal(read(original), VALUES)
    write(output, read(original).map(np.negative), original=original)
    assert output.read_text().replace(", ", ",") == content(-VALUES).replace(", ", ",")


def test_gzip(tmp_path):
    content = gzip.compress(table(";", comma).encode("cp1252"))
    original, output = saved(tmp_path, content, "table.csv.gz"), tmp_path / "out.csv.gz"
    write(output, read(original).map(np.negative), original=original)
    assert read(output).channel_names == NAMES
    assert_array_equal(read(output), -VALUES)
    with pytest.raises(LagsepError, match="truncated"):
        read(saved(tmp_path, content[:-30], "cut.csv.gz"))


def test_a_copy_parses_its_original_again_only_if_that_has_changed(tmp_path, monkeypatch):
    original, output = saved(tmp_path, table()), tmp_path / "out.csv"
    recording = read(original)
    with monkeypatch.context() as patch:
        patch.delattr(body, "parse")
        write(output, recording.map(np.negative), original=original)
    assert_array_equal(read(output), -VALUES)
    saved(tmp_path, table(first=["time", *TIMES]))
    write(output, recording, original=original)
    assert read(output).sampling_rate == 250
    assert_array_equal(read(output), VALUES)


def test_options(tmp_path):
    path = saved(tmp_path, "a\tb\n" + "1,234\t5,678\n2,345\t1,000\n" * 9)
    assert np.asarray(read(path, decimal=","))[0].tolist() == [1.234, 5.678]
    assert np.asarray(read(path, decimal="."))[0].tolist() == [1234, 5678]
    path = saved(tmp_path, table(header=["ток", "фаза", "шум"]).encode("cp1251"))
    assert read(path, encoding="cp1251").channel_names == ["ток", "фаза", "шум"]
    assert_array_equal(read(path), VALUES)
    assert read(saved(tmp_path, FORMS["mark"]), encoding="utf-8").channel_names == NAMES
    path = saved(tmp_path, table(first=["time", *TIMES], last=["stage", *[1, 2, 3, "W"] * 30]))
    assert_array_equal(read(path, exclude=["stage"]), VALUES)
    chosen = read(path, channels=["Größe", "Fp1"])
    assert_array_equal(chosen, VALUES[:, [2, 0]])
    assert chosen.sampling_rate == 250
    assert_array_equal(np.asarray(read(path, channels=["time"]))[:, 0], TIMES)


def test_a_row_per_channel(tmp_path):
    rows = zip(["time", *NAMES], np.column_stack([TIMES, VALUES]).T.tolist(), strict=True)
    text = "A title\n" + "".join(";".join([name, *map(comma, row)]) + "\n" for name, row in rows)
    original, output = saved(tmp_path, text), tmp_path / "out.csv"
    recording = read(original, transpose=True)
    assert (recording.channel_names, recording.sampling_rate) == (NAMES, 250)
    assert_array_equal(recording, VALUES)
    write(output, recording.map(lambda rows: rows / 3), original=original, transpose=True)
    assert_array_equal(read(output, transpose=True), VALUES / 3)
    assert output.read_text().splitlines()[:2] == text.splitlines()[:2]


def test_rewriting_keeps_all_else_to_the_byte(tmp_path, chunking):
    def content(factor):
        rows = [
            f'{time:.3f};{comma(a * factor)};"x;\ny";{b:.5f};{comma(c * factor)}'.replace(".", ",")
            for time, (a, b, c) in zip(TIMES, VALUES.tolist(), strict=True)
        ]
        lines = [
            "Messung 3",
            "",
            'Zeit;"Größe";Ort;b;c',
            "s;µV;;µV;µV",
            *rows[:9],
            "# Pause",
            *rows[9:],
        ]
        return "\n".join([*lines, ";;;;", ""]).replace("\n", "\r\n").encode("cp1252")

    original, output = saved(tmp_path, content(1)), tmp_path / "out.csv"
    write(
        output,
        read(original, channels=["c", "Größe"]).map(lambda rows: 2 * rows),
        original=original,
    )
    assert output.read_bytes() == content(2)


def test_formulas_stay_text(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "\td", "\re", "'=f", "plain"]
    values = np.random.default_rng(0).normal(size=(20, 8))
    expected = [f"'{name}" for name in names[:-1]] + ["plain"]

    def cells(path):
        return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline="")))

    write(tmp_path / "new.csv", recording_of(values, names))
    assert cells(tmp_path / "new.csv")[0] == expected
    write_csv(tmp_path / "tidy.csv", names, [["=x", -0.1, np.float64(1 / 3), True]])
    assert cells(tmp_path / "tidy.csv") == [expected, ["'=x", "-0.1", repr(1 / 3), "True"]]
    original = saved(tmp_path, table(header=["=1+1", '"@a,b"', "c"]))
    write(tmp_path / "out.csv", read(original), original=original)
    assert cells(tmp_path / "out.csv")[0] == ["'=1+1", "'@a,b", "c"]
    assert read(tmp_path / "out.csv").channel_names == ["=1+1", "@a,b", "c"]


@given(
    values=arrays(float, st.tuples(st.integers(1, 15), st.integers(1, 4))),
    suffix=st.sampled_from([".csv", ".tsv", ".dat", ".txt.gz"]),
    rate=st.sampled_from([None, 250, 173.61, 1 / 60]),
)
def test_a_round_trip_is_exact(tmp_path_factory, values, suffix, rate):
    path = tmp_path_factory.mktemp("trip") / f"table{suffix}"
    values = np.vstack([values, np.full(values.shape[1], 0.125)])
    names = ["a b", "=1+1", 'say "é", ok', "d"][: values.shape[1]]
    write(path, recording_of(values, names, sampling_rate=rate))
    recording = read(path)
    assert_array_equal(recording, values)
    assert (recording.channel_names, recording.sampling_rate) == (names, rate)


def test_seams_survive_a_round_trip(tmp_path):
    write(tmp_path / "out.csv", recording_of(VALUES, seams=[30, 70], sampling_rate=256))
    assert read(tmp_path / "out.csv").segments.tolist() == [[0, 30], [30, 70], [70, 120]]


def test_a_file_cut_anywhere_is_refused_or_right(tmp_path):
    content = table(cell="{:.4f}".format).encode()
    for size in range(len(content) - 60, len(content)):
        whole = content[size - 1 : size] == b"\n" or content[size : size + 1] == b"\n"
        path = saved(tmp_path, content[:size])
        if whole:
            assert_array_equal(read(path), VALUES[: content[: size + 1].count(b"\n") - 1])
        else:
            with pytest.raises(LagsepError, match="Line 1"):
                read(path)


@given(st.integers(30, 3000), st.binary(min_size=1, max_size=200))
def test_damage_is_refused(tmp_path_factory, start, junk):
    content = table().encode()
    path = saved(tmp_path_factory.mktemp("junk"), content[:start] + b"\0" + junk + content[start:])
    with pytest.raises(LagsepError):
        read(path)


@pytest.mark.parametrize("seed", range(10))
def test_binary_data_are_refused(tmp_path, seed):
    rng = np.random.default_rng(seed)
    with pytest.raises(LagsepError):
        read(saved(tmp_path, rng.bytes(5000) if seed % 2 else rng.normal(size=900).tobytes()))


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(body, "CHUNK_SIZE", 1 << 17)
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 1 << 17)
    values, peaks = np.random.default_rng(0).integers(99, size=(60_000, 16)).astype(float), []
    for length in (15_000, 60_000):
        write(tmp_path / "long.csv", recording_of(values[:length]))
        tracemalloc.start()
        recording = read(tmp_path / "long.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
    assert_array_equal(recording.read(12_345, 23_456), values[12_345:23_456])


def test_a_small_plain_file_needs_no_pandas(tmp_path):
    script = "import sys, lagsep.io; lagsep.io.read(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, saved(tmp_path, table(first=["time", *TIMES]))]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "pandas" not in modules


@pytest.mark.parametrize("column", [[0, 9e307], [0, 1e307, 0], [1, np.inf, 2, np.inf, 3]])
def test_huge_values_are_read_without_a_warning(tmp_path, column):
    values = np.array(column)[:, None]
    write(tmp_path / "a.csv", values)
    assert_array_equal(read(tmp_path / "a.csv"), values)


def test_a_column_that_a_note_names_by_its_place_can_be_excluded(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.column_stack([TIMES, VALUES]))
    assert_array_equal(read(tmp_path / "a.txt", exclude=["column 1"]), VALUES)
    with pytest.raises(LagsepError, match="no channel 'column 2'"):
        read(tmp_path / "a.txt", exclude=["column 2"])
