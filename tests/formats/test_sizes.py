"""Small files that expand."""

import gzip
import io
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest

from stream_outliers.errors import InputError
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.files import read_file
from stream_outliers.formats.tables import arrow
from stream_outliers.offline.explore import table
from tests.formats.reading import from_file, settings_of


def test_a_long_array_of_objects_is_read_before_its_end_is(tmp_path):
    item = b'{"x":1,"note":"' + b"a" * 1000 + b'"},'
    (tmp_path / "a").write_bytes(gzip.compress(b"[" + item * 20_000, 1)[:-8])
    rows = 0
    with pytest.raises(InputError, match="ended before"):
        for batch in read_file(str(tmp_path / "a"), settings_of()):
            rows += len(batch)
    assert rows == 20_000


def test_a_long_array_of_bare_numbers_is_refused(tmp_path):
    assert from_file(tmp_path, "[1, 2.5]").values == [{"value": 1}, {"value": 2.5}]
    with pytest.raises(InputError, match="over 8 MiB"):
        from_file(tmp_path, gzip.compress(b"[" + b"1," * (6 << 20) + b"1]", 1))


def test_a_senml_file_is_one_pack(tmp_path):
    pack = '[{"bn": "a", "bv": 10, "n": "x", "v": 1},\n{"n": "y", "v": 2}]'
    assert from_file(tmp_path, pack).values == [{"x": 11, "y": 12}]


@pytest.mark.parametrize("with_schema", [True, False])
def test_a_long_text_that_parquet_stores_once_is_not_copied_for_each_row(tmp_path, with_schema):
    notes = pa.DictionaryArray.from_arrays([0] * 30_000, ["n" * 200_000])
    rows = pa.table({"x": [1.5] * 30_000, "note": notes})
    pyarrow.parquet.write_table(rows, tmp_path / "a", store_schema=with_schema)
    assert sum(map(len, read_file(str(tmp_path / "a"), settings_of()))) == 30_000


@pytest.mark.parametrize("first", [None, "short"])
def test_a_long_text_is_found_in_any_place_and_group_of_rows(tmp_path, first):
    notes = pa.array([first] * 1001 + ["n" * 2000] * 999)
    rows = pa.table({"x": [1.5] * 2000, "about": pa.StructArray.from_arrays([notes], ["note"])})
    pyarrow.parquet.write_table(rows, tmp_path / "a", row_group_size=1000)
    with (tmp_path / "a").open("rb") as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrow, "_MOST_TEXT_BYTES", 1 << 20)
        *_, last = arrow.parquet_chunks(file, Choices())
    assert len(last.content["about.note"][-1].as_py()) == 1025


def test_a_workbook_that_expands_too_far_is_refused(tmp_path):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b"<si/>" * (2 << 20))
    with pytest.raises(InputError, match="100 times its size"):
        from_file(tmp_path, file.getvalue())


@pytest.mark.parametrize("limit", ["MAX_TABLE_ROWS", "MAX_TABLE_CELLS", "MAX_TABLE_BYTES"])
def test_a_table_in_memory_has_limits(tmp_path, monkeypatch, limit):
    (tmp_path / "a").write_text("x,y\n" + "1,2\n" * 100)
    monkeypatch.setattr(table, limit, 99)
    with pytest.raises(InputError, match="take a sample"):
        table.read_table(str(tmp_path / "a"), settings_of())
