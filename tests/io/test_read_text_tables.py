"""Text tables as people save them give the clean table, or a message."""

import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayespop as bp
from bayespop.io.columns import is_numeric, numeric

CLEAN = """\
id,âge,potassium,sex
007,54,4.25,male
008,61,-3.9,female
009,47,1250.5,male
010,70,4.125,female
"""
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008", "009", "010"],
        "âge": [54, 61, 47, 70],
        "potassium": [4.25, -3.9, 1250.5, 4.125],
        "sex": ["male", "female", "male", "female"],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace(",", " ")


@pytest.fixture
def read(tmp_path):
    def read(content, file="table.csv", **options):
        path = tmp_path / file
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return bp.read_table(path, **options)

    return read


HABITS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("1250", "1\u00a0250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "single spaces": SPACED,
    "aligned": "  " + CLEAN.replace(",", " \t  ").replace("\n", " \n  "),
    "aligned with a title": "Potassium in the clinic, spring 2024\n" + SPACED,
    "numpy comment header": "# " + SPACED,
    "space after commas": CLEAN.replace(",", ", ").replace(" male", ' "male"'),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Potassium study\n\n" + CLEAN,
    "padded title": "Potassium study,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-05-01\nRows,4\n\n" + CLEAN,
    "comment": "# by site, ward, and sex, sorted\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "group headings": "Patient,Patient,Blood,Other\n" + CLEAN,
    "units": f"{HEADER}\n,years,mmol/L,\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-,\n{BODY}",
    "blank rows": CLEAN.replace("\n009", "\n\n  \n,,,\n009") + ",,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "markdown": "".join(f"| {x} |\n" for x in [HEADER, "--,--,--,--", *BODY.split()]).replace(
        ",", " | "
    ),
    "pandas index": EXPECTED.to_csv(),
    "R row names": "".join(f"{n or ''} {row}\n" for n, row in enumerate(SPACED.splitlines())),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("â", "a\u0302"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("habit", HABITS)
def test_habit_gives_the_clean_table(read, habit):
    assert_frame_equal(read(HABITS[habit]), EXPECTED)


def test_compressed_file_and_named_encoding(read):
    assert_frame_equal(read(gzip.compress(CLEAN.encode()), "table.csv.gz"), EXPECTED)
    assert list(read("калий,x\n4.2,1\n".encode("cp1251"), encoding="cp1251")) == ["калий", "x"]


def test_valid_utf8_is_never_taken_for_another_encoding(read):
    rows = "".join(f"{n},\u2212{n}.5\n" for n in range(40))
    assert read("n,x\n" + rows)["x"].iloc[3] == -3.5


@pytest.mark.parametrize(
    "foot", ["Total,232,1255,", "\nSource: the laboratory", "Mean,58,3,\nSD,9,1,"]
)
def test_totals_and_notes_are_left_out_with_a_warning(read, foot):
    with pytest.warns(UserWarning, match="Left out the totals or notes"):
        assert_frame_equal(read(CLEAN + foot), EXPECTED)


def test_numbers_above_the_table_are_not_left_out_silently(read):
    with pytest.warns(UserWarning, match="Left out row 1"):
        read("1.5,,\n2.5,1,4\n3.5,7,2\n")


def test_a_level_called_total_stays(read):
    assert len(read("surgery,days\nTotal,4\nPartial,3\nTotal,5\n")) == 3
    assert len(read("name,days\nAnn,4\nBo,3\nMax,5\n")) == 3


@pytest.mark.parametrize("stray", ["<0.5", "n.d.", "#DIV/0!", "pending", "4.1 mmol/L", "-"])
@pytest.mark.parametrize("row", [0, 2, 3])
def test_stray_text_is_reported_when_used_and_never_makes_a_factor(read, stray, row):
    values = ["4.2", "3.9", "5.0", "4.4"]
    values[row] = stray
    table = read("sex,k\n" + "".join(f"M,{value}\n" for value in values))
    assert is_numeric(table["k"])
    with pytest.raises(bp.InputError, match=f"'k' has '{stray}' in data row {row + 1} "):
        numeric(table["k"])
    assert numeric(table["k"].drop(row)).tolist() == [float(v) for v in values if v != stray]


def test_a_marker_that_is_mostly_undetected_is_still_numeric(read):
    assert is_numeric(
        read("id,x\n" + "".join(f"{n},<0.5\n" for n in range(500)) + "501,0.7\n")["x"]
    )


def test_missing_values_keep_their_rows(read):
    table = read("x,y,g\n1.5,2,a\nNA,NA,NA\n,.,None\n")
    assert table.isna().sum().tolist() == [2, 2, 1]
    table = read("x,g\n-99,NA\n2,RM\n3,RM\n", missing=[-99])
    assert table.isna().sum().tolist() == [1, 0]


def test_identifiers_survive(read):
    table = read("a,b,c\n01,12345678901234567891,1\n10,12345678901234567892,0\n")
    assert table["a"].tolist() == ["01", "10"]
    assert table["b"].nunique() == 2
    assert table["c"].tolist() == [1, 0]


def test_floats_are_read_exactly(read):
    table = pd.DataFrame(np.random.default_rng(0).lognormal(0, 9, (300, 2)), columns=["a", "b"])
    assert_frame_equal(read(table.to_csv(index=False)), table, check_exact=True)
    european = table.to_csv(index=False, sep=";", decimal=",")
    assert_frame_equal(read(european), table, check_exact=True)


@pytest.mark.parametrize("text", ["g;x\na;1,234\nb;2,500\n", "g;x\na;1.234\nb;2.500\n"])
def test_an_ambiguous_decimal_mark_needs_the_option(read, text):
    with pytest.raises(bp.InputError, match=r"'x' has '1.234' in data row 1.*decimal="):
        read(text)
    assert {read(text, decimal=mark)["x"][0] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x;y\n1.234;0,5\n2.500;1,5\n", 1234),
        ("x;y\n1,234;0,5\n2,500;1,5\n", 1.234),
        ("x;y\n1.234;0.5\n2.500;1.5\n", 1.234),
        ('x,y\n"1,234",0.5\n12,1.5\n', 1234),
        ("x,y\n1.234,1\n2.500,2\n", 1.234),
        ("x\n1,5\n2,25\n3,5\n", 1.5),
    ],
)
def test_other_numbers_settle_the_decimal_mark(read, text, value):
    assert read(text)["x"][0] == value


@pytest.mark.parametrize(
    "dates",
    [
        "2024-01-31|2024-02-01",
        "2024/1/31|2024/2/1",
        "31/01/2024|01/02/2024",
        "1/31/24|2/1/24",
        "31.01.2024|01.02.2024",
        "31 Jan 2024|1 February 2024",
        "31JAN2024|01-Feb-24",
        "Jan 31, 2024|Feb 1, 2024",
        "2024-01-31T01:00+01:00|2024-01-31 19:00:00-0500",
        "1/31/2024 12:00 AM|2/1/2024 0:00",
    ],
)
def test_dates(read, dates):
    table = read("n;day\n" + "".join(f"1;{day}\n" for day in dates.split("|")))
    assert table["day"].tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        ("01/02/2024|03/04/2024", "day or the month first"),
        ("13/02/2024|02/13/2024", "mixes dates"),
        ("31/01/55|30/01/85", "1955 or 2055"),
    ],
)
def test_ambiguous_dates_cannot_be_used_but_stop_nothing_else(read, dates, message):
    with pytest.warns(UserWarning, match=message):
        table = read("n,day\n" + "".join(f"1,{day}\n" for day in dates.split("|")))
    assert is_numeric(table["day"])
    with pytest.raises(bp.InputError, match=message):
        numeric(table["day"])


def test_day_first_impossible_dates_serial_dates_and_clock_times(read):
    assert read("n,day\n1,01/02/2024\n", day_first=True)["day"][0].month == 2
    assert read("n,day\n1,01/02/2024\n", day_first=False)["day"][0].month == 1
    with pytest.raises(bp.InputError, match="rules out day_first=True"):
        read("n,day\n1,01/02/2024\n2,01/13/2024\n", day_first=True)
    with pytest.raises(bp.InputError, match=r"'2023-02-30' in data row 2.*not a date"):
        numeric(read("n,day\n1,2023-02-27\n2,2023-02-30\n")["day"])
    with pytest.warns(UserWarning, match="serial numbers"):
        read("n,visit date\n1,45322\n2,45323\n")
    table = read("seen,titre\n08:30,1:20\n1:45 pm,1:160\n")
    assert table["seen"].tolist() == [8.5, 13.75]
    assert table["titre"].tolist() == ["1:20", "1:160"]


def test_tables_without_names_and_with_numbers_for_names(read):
    assert read("1.1,0.9,1.3\n0.8,1.2,1.0\n").shape == (2, 3)
    assert list(read("male,4.2\nfemale,3.9\nmale,4.4\n")) == ["x1", "x2"]
    assert list(read("cell,0,1,2\n1,-80,20,10\n2,-81,22,11\n")) == ["cell", "0", "1", "2"]
    assert list(read("site,2019,2020\na,4,5\nb,6,3\n")) == ["site", "2019", "2020"]


@pytest.mark.parametrize(
    "traces",
    [
        "0,1,2\n-80,20,10\n-81,22,11\n",
        "0,1\n0.9,1.2\n1.1,0.8\n",
        "0,1,2,5,10,20,50\n-80,20,10,5,0,-9,-80\n-81,22,11,5,0,-8,-81\n",
    ],
)
def test_a_first_row_that_may_be_times_needs_the_option(read, traces):
    with pytest.raises(bp.InputError, match="could be column names or data"):
        read(traces)
    assert (len(read(traces, header=0)), len(read(traces, header=None))) == (2, 3)


def test_row_names_become_the_index(read):
    table = read('"","x","y"\n"p7",1,2\n"p9",3,4\n')
    assert table.index.tolist() == ["p7", "p9"]
    assert list(table) == ["x", "y"]


def test_remarks_may_be_left_off_or_span_lines(read):
    table = read('x,y,remark\n1,2\n3,4,"late\nagain"\n5,6\n')
    assert table["remark"].fillna("").tolist() == ["", "late\nagain", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b,a\n1,2,3\n", "Several columns are named 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 cells"),
        ("id,k\n1,4,2\n2,3,9\n3,5,1\n", "Line 2 has 3 cells"),
        ("k,na\n4,2,140,5\n3,9,138,0\n", "Line 1 has 2 names"),
        ("serum k sex\n4.2 m\n3.9 m\n", "Line 1 has 3 names"),
        ("PK\x03\x04", "not a text table"),
        ('a,b\n1,x\n2,"y\n3,z\n4,z\n', "quotation mark in line 3"),
    ],
)
def test_damage_is_named(read, text, message):
    with pytest.raises(bp.InputError, match=f"table.csv: .*{message}"):
        read(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(bp.InputError, match=r"absent\.csv' does not exist"):
        bp.read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("seed", range(150))
def test_random_tables_survive_random_habits(read, seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(5, 200))
    makers = [
        lambda: rng.normal(size=rows).round(2),
        lambda: rng.integers(0, 2, rows),
        lambda: rng.choice(["male", "female", "not stated"], rows),
        lambda: np.where(rng.random(rows) < 0.2, np.nan, rng.lognormal(size=rows)),
        lambda: np.char.zfill(np.arange(rows).astype(str), 4),
        lambda: rng.random(rows) < 0.5,
    ]
    kinds = rng.permutation([0, *rng.integers(len(makers), size=rng.integers(1, 7))])
    table = pd.DataFrame({f"col {n}": makers[kind]() for n, kind in enumerate(kinds)})
    separator = str(rng.choice(list(",;\t| ")))
    lines = table.to_csv(
        index=False, sep=separator, decimal=str(rng.choice([".", ","])), na_rep="NA"
    ).splitlines()
    lines.insert(rng.integers(1, rows), "")
    title = ["", "A study of potassium\n\n", "# exported\n"][rng.integers(3)]
    assert_frame_equal(read(title + "\n".join(lines)), table, check_dtype=False)


@pytest.mark.parametrize("missing", [-99, [-99], ["-99"], [-99.0]])
@pytest.mark.parametrize("text", ["a,b\n1,-99.0\n2,3.25\n", "a;b\n1;-99,00\n2;3,25\n"])
def test_a_missing_number_is_found_however_it_is_spelled(read, text, missing):
    assert_frame_equal(read(text, missing=missing), pd.DataFrame({"a": [1, 2], "b": [None, 3.25]}))


def test_missing_values_are_found_in_typed_files(read):
    content = pd.DataFrame({"a": [-99, 1], "b": ["?", "x"], "c": [1, 2]}).to_parquet()
    table = read(content, "table.parquet", missing=[-99, "?"])
    assert table.isna().sum().tolist() == [1, 1, 0]


@pytest.mark.parametrize("stray", ["(haemolysed)", "neg/neg"])
def test_a_first_row_of_data_is_not_taken_for_units(read, stray):
    rows = "".join(f"P{number},{number / 2}\n" for number in range(2, 30))
    assert read(f"id,crp\nP1,{stray}\n{rows}")["crp"][0] == stray
    assert read(f"id,crp\ncode,(mg/L)\n{rows}")["crp"][0] == 1


def test_low_titres_are_not_times_of_day(read):
    table = read("titre,time\n1:10,1:10\n1:20,11:20\n1:40,1:40\n")
    assert table["titre"].tolist() == ["1:10", "1:20", "1:40"]
    assert table["time"].round(2).tolist() == [1.17, 11.33, 1.67]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("odd", ["NA", "", "<0.5", "7", "1.250", "1 234.5"])
def test_a_wide_table_reads_as_its_narrow_parts_do(read, mark, odd):
    cells = np.random.default_rng(1).lognormal(size=(30, 80)).round(4).astype(str)
    cells[[0, 9, 29], [3, 44, 45]] = odd

    def part(columns):
        rows = [[f"m{c}" for c in columns], *cells[:, columns]]
        return read("\n".join(";".join(row) for row in rows).replace(".", mark))

    assert_frame_equal(part(range(80)), part(range(40)).join(part(range(40, 80))))
