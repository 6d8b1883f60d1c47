"""Units, zones in headers, workbooks, and codes for a missing value."""

import pytest

from stream_outliers.errors import InputError
from tests.events import noise
from tests.formats.reading import NOON, from_file, from_messages
from tests.formats.test_commands import SCAN, run, written
from tests.formats.test_files import workbook


def column(folder, *cells, header="x", **settings):
    text = f"n;{header}\n" + "".join(f"1;{cell}\n" for cell in cells)
    return [values.get(header) for values in from_file(folder, text, **settings).values]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["250 ms", "300ms", "2.5 s", "900 µs", "0"], [250, 300, 2500, 0.9, 0]),
        (["1,5 kW", "2,5 kW", "900 W"], [1.5, 2.5, 0.9]),
        (["512 KiB", "256 KiB", "1 MiB"], [512, 256, 1024]),
        (["5 KB", "6 KB", "1 MB"], [5, 6, 1000]),
        (["20 °C", "21 °C", "212 °F"], [20, 21, 100]),
        (["7 pcs", "8 pcs", "9"], [7, 8, 9]),
        (["5 kg", "6 kg", "7 s"], [5, 6, None]),
        (["4G", "5G", "2nd"], [None] * 3),
        (["14A", "15A", "2A", "14B"], [None] * 4),
        (["hd", "sd", "4k"], [None] * 3),
        (["14A", "15A", "14.5A"], [14, 15, 14.5]),
        (["1.5k", "900", "1.2k"], [1500, 900, 1200]),
        (["800", "900", "1.2k"], [800, 900, 1200]),
        (["1.5K", "900", "2M"], [1500, 900, 2e6]),
        (["2m", "3m", "30s"], [2, 3, 0.5]),
        (["2m", "20s", "30s"], [120, 20, 30]),
        (["2m", "3m", "50cm"], [2, 3, 0.5]),
        (["400", "410", "420", "4 s"], [400, 410, 420, None]),
    ],
)
def test_a_column_is_read_in_its_commonest_unit(tmp_path, cells, values):
    assert column(tmp_path, *cells) == values


def test_bare_numbers_among_several_units_need_their_own(tmp_path):
    cells = ["400 ms", "410 ms", "4 s", "420"]
    with pytest.raises(InputError, match="--units x=ms"):
        column(tmp_path, *cells)
    assert column(tmp_path, *cells, units={"x": "ms"}) == [400, 410, 4000, 420]
    assert column(tmp_path, "400", "410", "4 s", header="x (ms)") == [400, 410, 4000]


@pytest.mark.parametrize(
    ("header", "unit"), [("T (C)", "°C"), ("T (F)", "°F"), ("T (°C)", "C"), ("T (min)", "°C")]
)
def test_a_header_that_only_looks_like_another_unit_loses_no_cell(tmp_path, header, unit):
    assert column(tmp_path, f"21.5 {unit}", f"22 {unit}", header=header) == [21.5, 22]


def test_a_letter_that_may_be_a_multiple_needs_a_unit_beside_bare_numbers(tmp_path):
    with pytest.raises(InputError, match=r"kelvins or thousands.*--units x=count"):
        column(tmp_path, "1.5K", "900", "1.2K")
    assert column(tmp_path, "1.5K", "900", units={"x": "count"}) == [1500, 900]


def test_a_message_s_single_letter_is_read_rightly_or_refused():
    cells = {"1.5k": 1500, "14A": 14, "14.5A": 14.5, "21C": 21, "70F": 70, "2 m": 2}
    read = from_messages(*({"x": cell} for cell in cells))
    assert read.values == [{"x": value} for value in cells.values()]
    read = from_messages({"x": "2m"}, {"x": "30s"}, {"x": "1.5M", "y": 1})
    assert read.values == [{"x": 30}, {"y": 1}]
    assert read.reasons == [(0, "ambiguous_number"), (2, "ambiguous_number")]
    assert from_messages({"x": "2m"}, units={"x": "s"}).values == [{"x": 120}]


@pytest.mark.parametrize(
    "unit", ["rpm", "bar", "psi", "V", "kg", "kWh", "km/h", "mph", "L/min", "µg/m³", "ppm", "mmHg"]
)
def test_a_message_keeps_its_own_number(unit):
    assert from_messages({"x": f"14.5 {unit}"}).values == [{"x": 14.5}]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["900 mV", "1.1 V"], [0.9, 1.1]),
        (["1.1 bar", "900 mbar"], [1.1, 0.9]),
        (["900 g", "1.1 kg"], [0.9, 1.1]),
        (["900 mL/min", "1.1 L/min"], [0.9, 1.1]),
        (["900 kB/s", "1.1 MB/s"], [9e5, 1.1e6]),
    ],
)
def test_a_message_s_prefixes_are_comparable_whatever_came_before(cells, values):
    assert [from_messages({"x": cell}).values[0]["x"] for cell in cells] == values


def test_a_message_s_durations_are_in_seconds_unless_a_unit_is_named():
    messages = [{"x": "250 ms", "net": "4G"}, {"x": "2 min"}, {"x": "-60 dBm"}]
    assert from_messages(*messages).values == [{"x": 0.25}, {"x": 120}, {"x": -60}]
    read = from_messages(*messages, units={"X": "ms"})
    assert (read.values, read.reasons) == ([{"x": 250}, {"x": 120_000}], [(2, "bad_value")])


@pytest.mark.parametrize(
    ("header", "hours"),
    [
        ("Date Time, GMT-05:00", 5),
        ("Time (UTC+5:30)", -5.5),
        ("Timestamp [Asia/Tokyo]", -9),
        ("time UTC+1", -1),
        ("Date/Time (UTC-3)", 3),
        ("timestamp_utc", 0),
        ("Time (local)", -1),
    ],
)
def test_a_zone_in_the_header_comes_before_the_configured_one(tmp_path, header, hours):
    read = from_file(tmp_path, f'"{header}",x\n2027-01-15 12:00,1\n', timezone="Europe/Berlin")
    assert read.times == [NOON + 3600 * hours]


def test_an_abbreviated_zone_in_the_header_is_asked_about(tmp_path):
    text = "Time (CST),x\n2027-01-15 12:00,1\n"
    with pytest.raises(InputError, match=r"CST.*--timezone"):
        from_file(tmp_path, text)
    assert from_file(tmp_path, text, timezone="America/Chicago").times == [NOON + 6 * 3600]


@pytest.mark.parametrize("minutes", [20, 60])
@pytest.mark.parametrize("date", ["2027-10-31 ", "31 Oct 2027 "])
def test_the_hour_that_repeats_follows_its_first_pass_in_each_key(tmp_path, minutes, date):
    clocks = [f"{h:02}:{m:02}" for h in (0, 1, 2, 2, 3) for m in range(0, 60, minutes)]
    rows = [f"{date}{at},{key},{n},1\n" for at in clocks for key in "ab" for n in "xy"]
    path, scores = written(tmp_path / "a.csv", ["ts,device,name,value\n", *rows]), tmp_path / "s"
    run(*SCAN, path, "--timezone", "Europe/Berlin", "--scores", scores)
    times = [line.split(",")[3][12:17] for line in scores.read_text().splitlines()[1:]]
    in_utc = [f"{h:02}:{m:02}" for h in (22, 23, 0, 1, 2) for m in range(0, 60, minutes)]
    assert times == [at for at in in_utc for _ in range(4)]


def test_a_name_with_a_comma_is_not_said_to_lack_values(tmp_path):
    path = written(tmp_path / "a.csv", ['device,"Flow, l/s",y\n', "a,2,3\n"])
    said = run(*SCAN, path, "--fields", "Flow, l/s").stderr
    assert "watching Flow, l/s" in said and "no row has" not in said


def test_a_workbook_says_which_sheet_is_read(tmp_path, caplog):
    caplog.set_level("INFO")
    book = workbook(May=[["x"], [1.234], ["2,5"], ["3,5"]], June=[["x"], [7], [8], [9]])
    assert from_file(tmp_path, book).values == [{"x": 1.234}, {"x": 2.5}, {"x": 3.5}]
    assert "May of May, June; --sheet" in caplog.text
    assert from_file(tmp_path, book, sheet="June").values[0] == {"x": 7}
    with pytest.raises(InputError, match="the sheets are May, June"):
        from_file(tmp_path, book, sheet="July")


@pytest.mark.parametrize(("code", "said"), [(-9999, True), (6553, True), (0, False), (52, False)])
def test_a_code_that_recurs_far_from_the_values_is_pointed_out(tmp_path, caplog, code, said):
    caplog.set_level("INFO")
    values = noise(300).round(1)
    values[::50] = code
    column(tmp_path, *values)
    assert (f"--missing {code}\n" in caplog.text) is said


@pytest.mark.parametrize(("header", "name"), [(["x", "y"], "y"), (["x"], "column2")])
def test_a_workbook_s_column_may_start_late(tmp_path, header, name):
    book = workbook(May=[header, *[[1]] * 300, [2, 3]])
    assert from_file(tmp_path, book).values == [{"x": 1}] * 300 + [{"x": 2, name: 3}]


def test_a_code_is_not_a_measurement(tmp_path):
    text = "StockCode,status_code,SKU,encode,Quantity\n71053,200,5,1,6\n"
    assert from_file(tmp_path, text).values == [{"encode": 1, "Quantity": 6}]
