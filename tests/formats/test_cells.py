"""Units, zones in headers, workbooks, and codes for a missing value."""

import pytest

from stream_outliers import Monitor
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
    cells = {"14A": 14, "14.5A": 14.5, "21C": 21, "70F": 70, "2 m": 2}
    read = from_messages({"x": "1.5k"}, *({"x": cell} for cell in cells))
    assert read.values == [{"x": 1500}, *({f"x ({it[-1]})": cells[it]} for it in cells)]
    read = from_messages({"x": "2m"}, {"x": "30ms"}, {"x": "1.5M", "y": 1})
    assert read.values == [{"x (ms)": 30}, {"y": 1}]
    assert read.reasons == [(0, "ambiguous_number"), (2, "ambiguous_number")]
    assert from_messages({"x": "2m"}, units={"x": "s"}).values == [{"x": 120}]


@pytest.mark.parametrize(
    "unit",
    "kW ms rpm bar V kg kWh km/h mph l/min µg/m³ ppm mmHg dBm".split(),  # noqa: SIM905
)
def test_a_message_keeps_the_number_that_a_table_does_and_names_its_unit(unit, tmp_path):
    assert from_messages({"x": f"14.5 {unit}"}).values == [{f"x ({unit})": 14.5}]
    assert from_messages({"x": f"14.5 {unit}"}, fields=["x"]).values == [{"x": 14.5}]
    assert column(tmp_path, f"14.5 {unit}") == [14.5]


@pytest.mark.parametrize(
    ("cells", "unit", "values"),
    [
        (["900 W", "5 kW"], "kW", [0.9, 5]),
        (["14.5 psi", "1.1 bar", "900 mbar", "95 kPa"], "bar", [0.99973980750941, 1.1, 0.9, 0.95]),
        (["250 ms", "4 s", "2 min"], "ms", [250, 4000, 120_000]),
        (["900 mV", "1.1 V"], "V", [0.9, 1.1]),
        (["900 g", "1.1 kg"], "kg", [0.9, 1.1]),
        (["900 mL/min", "1.1 L/min"], "l/min", [0.9, 1.1]),
        (["900 kB/s", "1.1 MB/s"], "B/s", [9e5, 1.1e6]),
        (["5 pct"], "%", [5]),
    ],
)
def test_a_message_s_units_are_comparable_whatever_came_before(cells, unit, values):
    alone = [from_messages({"x": cell}).values[0] for cell in cells]
    assert alone == [{f"x ({unit})": value} for value in values]
    assert from_messages(*({"x": cell} for cell in cells * 20)).values == alone * 20


def test_units_that_are_not_converted_never_share_a_field():
    cells = ["60 mph", "97 km/h", "7", "n/a"]
    expected = [{"x (mph)": 60}, {"x (km/h)": 97}, {"x": 7}]
    assert from_messages(*({"x": cell} for cell in cells)).values == expected
    rare = [{"name": f"n{at}", "value": 1} for at in range(40)]
    pairs = [{"name": "x", "value": cell} for cell in cells[:2]]
    assert from_messages(*pairs, *rare).values[:2] == expected[:2]


@pytest.mark.parametrize(
    "settings",
    [{"fields": ["x", "y"]}, {"field": {"x": {"max": 30}}}, {"sum": ["x"], "every": "1m"}],
)
def test_a_field_that_settings_name_is_converted_only_to_a_unit_that_they_name(settings):
    messages = [{"ts": NOON, "x": cell, "y": 1} for cell in ("2 bar", "29 psi")]
    read = from_messages(*messages, **settings)
    assert [values.get("x") for values in read.values] == [2, None]
    assert read.reasons == [(1, "ambiguous_number")]
    assert "'29 psi' is not in bar" in read.rejections[0].detail
    read = from_messages(*messages, **settings, units={"x": "psi"})
    assert [values["x"] for values in read.values] == [29.007547546042, 29]


def test_one_field_s_unit_leaves_the_others_watched():
    messages = [{"x": "2 min", "y": "5 kW", "net": "4G"}, {"x": "-60 dBm"}]
    read = from_messages(*messages, units={"X": "s"})
    assert (read.values, read.reasons) == ([{"x": 120, "y (kW)": 5}], [(1, "bad_value")])


def test_a_doubt_about_a_unit_in_a_table_of_pairs_costs_only_its_row(tmp_path):
    read = from_file(tmp_path, "name,value\na,1.5\na,2m\n")
    assert (read.values, read.reasons) == ([{"a": 1.5}], [(1, "ambiguous_number")])


def test_an_alert_says_the_unit_of_a_field_that_mixes_psi_and_bar():
    bars = (5 + noise(400) / 100).tolist()
    bars[300] = 9
    cells = [f"{it:.3f} bar" if n % 3 else f"{it * 14.5038:.2f} psi" for n, it in enumerate(bars)]
    alerts = Monitor(detector="mad").process([{"p": cell} for cell in cells])
    assert [alert.fields["p (bar)"].value for alert in alerts[:1]] == [pytest.approx(9, abs=0.01)]
    assert "p (bar)" in alerts[0].summary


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
