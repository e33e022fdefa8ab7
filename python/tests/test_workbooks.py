"""Merged cells, errors, times and the choice of sheet, in each kind of workbook."""

import datetime as dt
import io
import struct
import subprocess
import sys
import warnings
import zipfile

import openpyxl
import pandas as pd
import pytest

import widest

CHEAP = {"model": "logistic", "set": {"C": 1}, "evaluate": "none", "quiet": True}
DAY = dt.date(2024, 2, 29)


class Hours(float):
    """A time that a cell shows as h:mm."""


def write_xlsx(path, sheets, merged):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for r, c, value in filled(rows):
            cell = sheet.cell(r + 1, c + 1, value / 24 if isinstance(value, Hours) else value)
            if isinstance(value, Hours):
                cell.number_format = "h:mm"
    for top, bottom, left, right in merged:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)


def write_xls(path, sheets, merged):
    xlwt = pytest.importorskip("xlwt")
    book = xlwt.Workbook()
    time, date = (xlwt.easyxf(num_format_str=shown) for shown in ("h:mm", "yyyy-mm-dd"))
    for title, rows in sheets.items():
        sheet = book.add_sheet(title)
        for r, c, value in filled(rows):
            if isinstance(value, Hours):
                sheet.write(r, c, value / 24, time)
            elif isinstance(value, dt.date):
                sheet.write(r, c, value, date)
            elif value == "#DIV/0!":
                sheet.row(r).set_cell_error(c, value)
            else:
                sheet.write(r, c, value)
    for cells in merged:
        sheet.merge(*cells)
    book.save(path)


def write_ods(path, sheets, merged):
    spans = {(top, left): (end - top + 1, right - left + 1) for top, end, left, right in merged}

    def cell(value, span):
        kind, stored = "string", f'office:string-value="{value}"'
        if value is None:
            return "<table:covered-table-cell/>"
        if isinstance(value, Hours):
            kind, stored = "time", f'office:time-value="PT{value // 1:02.0f}H{value % 1 * 60:.0f}M"'
        elif isinstance(value, dt.date):
            kind, stored = "date", f'office:date-value="{value}"'
        elif not isinstance(value, str):
            kind, stored = "float", f'office:value="{value}"'
        elif value == "#DIV/0!":
            stored += ' calcext:value-type="error"'
        stored += ' table:number-rows-spanned="{}" table:number-columns-spanned="{}"'.format(*span)
        return f'<table:table-cell office:value-type="{kind}" {stored}/>'

    content = ""
    for title, rows in sheets.items():
        content += f'<table:table table:name="{title}">'
        for r, row in enumerate(rows):
            cells = "".join(cell(value, spans.get((r, c), (1, 1))) for c, value in enumerate(row))
            content += f"<table:table-row>{cells}</table:table-row>"
        content += "</table:table>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{content}</office:spreadsheet>")


def write_xlsb(path, sheets, merged):
    """The records of MS-XLSB that a reader needs, each under 128 bytes."""

    def record(kind, body=b""):
        number = [kind] if kind < 128 else [kind % 128 + 128, kind // 128]
        return bytes([*number, len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def cell(column, value):
        style = 1 if isinstance(value, Hours) else 2 if isinstance(value, dt.date) else 0
        start = struct.pack("<II", column, style)
        if isinstance(value, str):
            return (
                record(3, start + b"\7") if value == "#DIV/0!" else record(6, start + wide(value))
            )
        days = (value - dt.date(1899, 12, 30)).days if style == 2 else value / 24**style
        return record(5, start + struct.pack("<d", days))

    book, links, parts = b"", "", {}
    for number, (title, rows) in enumerate(sheets.items(), 1):
        book += record(156, struct.pack("<II", 0, number) + wide(f"r{number}") + wide(title))
        links += f'<Relationship Id="r{number}" Target="worksheets/{number}.bin"/>'
        part = record(148, bytes(16)) + record(145)
        for r, c, value in filled(rows):
            part += record(0, struct.pack("<I", r) + bytes(13)) + cell(c, value)
        ranges = b"".join(record(176, struct.pack("<4I", *cells)) for cells in merged)
        part += record(146) + record(177, struct.pack("<I", len(merged))) + ranges + record(178)
        parts[f"xl/worksheets/{number}.bin"] = part + record(130)
    formats = b"".join(
        record(47, struct.pack("<HH", 0, shown) + bytes(12)) for shown in (0, 20, 14)
    )
    parts["xl/styles.bin"] = record(617, struct.pack("<I", 3)) + formats + record(618)
    parts["xl/workbook.bin"] = book + record(144) + record(132)
    parts["xl/_rels/workbook.bin.rels"] = f"<Relationships>{links}</Relationships>"
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)


def filled(rows):
    cells = ((r, c, value) for r, row in enumerate(rows) for c, value in enumerate(row))
    return [cell for cell in cells if cell[2] is not None]


@pytest.fixture(params=[write_xlsx, write_xls, write_ods, write_xlsb])
def workbook(request, tmp_path):
    """Writes sheets. A merged range is its first and last row, and its first and last column."""

    def write(merged=(), **sheets):
        request.param(tmp_path / "book", sheets, merged)
        return tmp_path / "book"

    return write


def command(*arguments):
    line = [sys.executable, "-m", "widest", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


@pytest.fixture(scope="module")
def model_of_x(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "x.widest"
    widest.train({"x": [0.5, 1.5, 2.5, 3.5], "y": list("aabb")}, "y", out=path, **CHEAP)
    return path


def cells(model, path, *names):
    """The named columns as `predict --keep` writes them, and the warnings."""
    done = command("predict", model, path, *(f"--keep={name}" for name in names))
    assert done.returncode == 0, done.stderr
    kept = pd.read_csv(io.StringIO(done.stdout), dtype=str, keep_default_na=False)
    return [kept[name].tolist() for name in names], done.stderr


def test_dates_times_and_errors(workbook, model_of_x):
    rows = [
        ["x", "day", "end"],
        [1.5, DAY, Hours(9.5)],
        ["#DIV/0!", "#DIV/0!", Hours(24)],
        [2.25, DAY, Hours(0)],
    ]
    (x, day, end), warned = cells(model_of_x, workbook(data=rows), *rows[0])
    assert x == ["1.5", "", "2.25"]
    assert day == ["2024-02-29", "", "2024-02-29"]
    assert end == ["09:30:00", "00:00:00", "00:00:00"]
    assert "in 1 row, and it is read as a blank (the first: cell A3, '#DIV/0!')" in warned


def test_merged_cells_have_the_merged_value_but_headings_stay_headings(workbook, model_of_x):
    rows = [
        ["A survey"],
        ["site", "Measured", None, "kind"],
        [None, "x", "z", None],
        ["north", 1, 2, "a"],
        [None, 3, None, None],
        ["south", 5, 6, "b"],
        [None, 7, 8, "a"],
        ["Total", None, 19, 1],
        [],
        ["From the field"],
    ]
    headings = [(0, 0, 0, 3), (1, 2, 0, 0), (1, 1, 1, 2), (1, 2, 3, 3), (7, 7, 0, 1), (9, 9, 0, 3)]
    data = [(3, 4, 0, 0), (5, 6, 0, 0), (4, 4, 1, 2), (3, 4, 3, 3)]
    path = workbook(headings + data, data=rows)
    (site, z, kind), _ = cells(model_of_x, path, "site", "z", "kind")
    assert (site, z, kind) == (["north"] * 2 + ["south"] * 2, list("2368"), list("aaba"))


def test_a_frame_with_an_index_of_two_levels(tmp_path, model_of_x):
    frame = pd.DataFrame({"site": sorted("pqr" * 10), "plot": range(30), "x": range(30)})
    frame.set_index(["site", "plot"]).to_excel(tmp_path / "t.xlsx")
    assert cells(model_of_x, tmp_path / "t.xlsx", "site")[0] == [frame["site"].tolist()]


def test_the_sheet_with_the_wanted_columns_is_read(workbook, tmp_path):
    notes = [["column", "meaning"], ["hours", "of study"], ["passed", "the result"]]
    rows = [["hours", "guess", "passed"], *([n + 0.5, "a", "ab"[n // 4]] for n in range(8))]
    path, saved = workbook(Notes=notes, Measurements=rows), tmp_path / "m.widest"
    model = widest.train(path, "passed", test=path, out=saved, **CHEAP | {"evaluate": "auto"})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert model.predict(path).tolist() == list("aaaabbbb")
        assert model.evaluate(path).to_dict()["rows"] == 8
        assert widest.score(path, "passed", predicted="guess").to_dict()["rows"] == 8
    assert not [warning for warning in caught if "read sheet" in str(warning.message)]
    for line in [
        ("inspect", path, "--target=passed"),
        ("train", path, "--target=passed", "--model=logistic", "--test", path, "--out", saved),
        ("predict", saved, path),
        ("evaluate", saved, path),
        ("score", path, "--truth=passed", "--predicted=guess"),
    ]:
        done = command(*line, "--json")
        assert '"rows":8' in done.stdout and "--sheet" not in done.stderr, done.stderr


@pytest.mark.parametrize("write", [write_xlsx, write_ods, write_xlsb])
def test_a_flipped_bit_is_refused(write, tmp_path):
    write(tmp_path / "book", {"data": [["x", "y"], [110.5, "a"], [2.5, "b"]]}, ())
    stored = io.BytesIO()
    with zipfile.ZipFile(tmp_path / "book") as packed, zipfile.ZipFile(stored, "w") as plain:
        for name in packed.namelist():
            plain.writestr(name, packed.read(name))
    content = bytearray(stored.getvalue())
    content[content.index(struct.pack("<d", 110.5) if write is write_xlsb else b"110.5")] ^= 8
    (tmp_path / "book").write_bytes(content)
    with pytest.raises(ValueError, match=r"(?i)checksum.*damaged"):
        widest.train(tmp_path / "book", "y", **CHEAP)


def test_another_zip_archive_is_refused_as_one(tmp_path):
    pd.DataFrame({"x": [1, 2]}).to_csv(tmp_path / "t.csv.zip")
    with pytest.raises(ValueError, match="a zip archive that must be unpacked"):
        widest.train(tmp_path / "t.csv.zip", **CHEAP)
