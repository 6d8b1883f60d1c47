"""Units, zones in headers, workbooks, and codes for a missing value."""

import pickle

import pytest

from stream_outliers import Monitor
from stream_outliers.errors import InputError
from stream_outliers.formats.batches import shown_units
from stream_outliers.formats.messages import MessageReader
from stream_outliers.formats.sources import source
from tests.events import noise
from tests.formats.reading import (
    NOON,
    batches_of,
    encoded,
    from_file,
    from_messages,
    settings_of,
    unpacked,
)
from tests.formats.test_commands import SCAN, run, written
from tests.formats.test_files import workbook
from tests.formats.test_shapes import Counted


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
    "W kW ms psi hPa °C °F rpm mV kWh km/h mph l/min µg/m³ mg/kg ppm mmHg dBm".split(),  # noqa: SIM905
)
def test_a_message_keeps_the_number_that_a_table_does_and_names_its_unit(unit, tmp_path):
    assert from_messages({"x": f"14.5 {unit}"}).values == [{f"x ({unit})": 14.5}]
    assert from_messages({"x": f"14.5 {unit}"}, fields=["x"]).values == [{"x": 14.5}]
    assert column(tmp_path, f"14.5 {unit}") == [14.5]


def cells_read(*cells, **settings):
    return from_messages(*({"x": cell} for cell in cells), **settings)


@pytest.mark.parametrize(
    ("cells", "unit", "values"),
    [
        (["900 W", "5 kW"], "W", [900, 5000]),
        (["5 KW", "900 W", 0, "0", "1 kW"], "kW", [5, 0.9, 0, 0, 1]),
        (["1.1 bar", "900 mbar"], "bar", [1.1, 0.9]),
        (["900 mL/min", "1.1 L/min"], "ml/min", [900, 1100]),
        (["21 °C", "-3°c", "4 ℃", "5 degC", 0], "°C", [21, -3, 4, 5, 0]),
        (["5 pct"], "%", [5]),
    ],
)
def test_a_key_s_first_prefix_holds_for_later_cells_and_for_zero(cells, unit, values):
    assert cells_read(*cells * 20).values == [{f"x ({unit})": value} for value in values] * 20


@pytest.mark.parametrize(
    ("cells", "unit", "values"),
    [
        (["250 ms", "4 s", "2 min"], "ms", [250, 4000, 120_000]),
        (["900 kB/s", "1.1 MB/s"], "B/s", [9e5, 1.1e6]),
        (["900 B", "2 KiB"], "B", [900, 2048]),
    ],
)
def test_durations_and_sizes_are_comparable_across_a_restart(cells, unit, values):
    alone = [cells_read(cell).values[0] for cell in cells]
    assert alone == cells_read(*cells).values == [{f"x ({unit})": value} for value in values]


def test_units_that_are_not_converted_never_share_a_field():
    cells = ["60 mph", "97 km/h", "72 psi", "5 bar", "70 °F", "21 °C"]
    expected = [{f"x ({unit})": int(number)} for number, unit in map(str.split, cells)]
    cells, expected = [*cells, 0, "7", 0], [*expected, {"x (°C)": 0}, {"x": 7}, {"x": 0}]
    assert cells_read(*cells, "n/a").values == expected
    rare = [{"name": f"n{at}", "value": 1} for at in range(200)]
    pairs = [{"name": "x", "value": cell} for cell in cells]
    assert from_messages(*pairs, *rare).values[:9] == expected


@pytest.mark.parametrize(
    "settings",
    [{"fields": ["x", "y"]}, {"field": {"x": {"max": 30}}}, {"sum": ["x"], "every": "1m"}],
)
@pytest.mark.parametrize(("first", "other"), [("psi", "bar"), ("°F", "°C"), ("W", "kW")])
def test_a_field_that_settings_name_is_read_as_sent_in_each_key_s_unit(settings, first, other):
    cells = [f"29 {first}", f"2 {other}", f"3 {other}", 0, f"28{first}"]
    messages = [{"ts": NOON, "x": cell, "y": 1} for cell in cells]
    read = from_messages(*messages, keys=[b"a", b"b", b"a", b"a", b"a"], **settings)
    assert [values.get("x") for values in read.values] == [29, 2, None, 0, 28]
    assert read.reasons == [(2, "ambiguous_number")]
    assert f"in {other}, but was in {first}" in read.rejections[0].detail
    assert f"--units NAME={first}" in read.rejections[0].detail
    assert not from_messages(*messages, **settings, units={"x": first}).reasons


def test_a_ratio_refuses_a_change_of_unit_too():
    read = from_messages({"a": "6 W", "b": 2}, {"a": "6 kW", "b": 2}, fields=["a/b"])
    assert (read.values, read.reasons) == ([{"a/b": 3}], [(1, "ambiguous_number")])


@pytest.mark.parametrize("settings", [{}, {"fields": ["x"]}])
@pytest.mark.parametrize("size", [2, 7, 100])
def test_which_unit_came_first_does_not_depend_on_the_polls(settings, size):
    def read(size):
        reader = MessageReader(settings_of(key="k", **settings))
        polls = ((stream[at : at + size], at) for at in range(0, len(stream), size))
        return unpacked(it for poll, at in polls for it in batches_of(reader, poll, first=at))

    stream = []
    for key in range(20):
        wrapped = {"specversion": "1.0", "source": "a", "data": {"k": key, "x": "900 W"}}
        stream += [{"k": key, "x": 0}, wrapped, {"k": key, "x": 0}, {"k": key, "x": "1 kW"}]
    assert read(size) == read(1)


def test_a_new_key_s_unit_does_not_send_its_poll_the_slow_way():
    reader = Counted(key="k")
    for first in (0, 100):
        reader.slow = 0
        batches_of(reader, [*({"k": first + at, "x": "5 W"} for at in range(100)), [{"y": 1}]])
    assert reader.slow == 1


def test_the_keys_longest_unseen_are_the_ones_whose_units_are_forgotten(monkeypatch):
    monkeypatch.setattr(shown_units, "_MOST_REMEMBERED", 8)
    sent = [("old", "1 W"), *((key, "1 W") for at in range(30) for key in ("busy", at))]
    sent += [("old", "1 kW"), ("busy", "1 kW")]
    read = from_messages(*({"k": key, "x": cell} for key, cell in sent), key="k")
    assert read.values[-2:] == [{"x (kW)": 1}, {"x (W)": 1000}]


@pytest.mark.parametrize("key", ["a", None])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], ["3 kW"]),
        ([], [0] * 20),
        (["5 hp"] * 40, [0] * 20),
        ([7] * 40, [0] * 20),
    ],
    ids=["prefix", "zero", "last unit", "bare"],
)
def test_a_restored_key_goes_on_in_its_unit(key, before, after):
    cells = [f"{watts:.0f} W" for watts in 10 * noise(200)] + before
    monitor = Monitor(detector="mad", key=key and "k")
    monitor.process({"k": key, "x": cell, "y (2**3)": 1} for cell in cells)
    restored, later = pickle.loads(pickle.dumps(monitor)), [{"k": key, "x": it} for it in after]
    assert restored.process(later) == monitor.process(later) != []


@pytest.mark.parametrize("settings", [{"fields": ["x"]}, {"sum": ["x"], "every": "1m"}])
def test_a_loaded_monitor_refuses_another_unit_in_a_field_that_settings_name(settings, tmp_path):
    monitor = Monitor(detector="mad", **settings)
    monitor.process({"ts": NOON + at, "x": f"{900 + x:.0f} ms"} for at, x in enumerate(noise(200)))
    monitor.save(tmp_path / "saved")
    loaded = Monitor.load(tmp_path / "saved")
    assert loaded.process({"ts": NOON + 200, "x": "1.2 s"}) == []
    assert [one.reason for one in loaded.rejections] == ["ambiguous_number"]


def test_units_follow_their_partition():
    def read(reader, cells, partitions):
        payloads = [encoded({"k": "a", "x": cell}) for cell in cells]
        return unpacked(reader.read(payloads, partitions, range(len(cells)))).values

    giver, taker = MessageReader(settings_of(key="k")), MessageReader(settings_of(key="k"))
    read(giver, ["1 W", "1 kW"], [0, 1])
    read(taker, ["1 mW"] * 3, [0, 1, 2])
    for partition in (1, 2):
        taker.shown_units.load(partition, giver.shown_units.save(partition))
    assert read(taker, ["1 W"] * 3, [0, 1, 2]) == [{"x (mW)": 1e3}, {"x (kW)": 1e-3}, {"x (W)": 1}]


def test_loading_a_partition_s_units_forgets_no_more_of_them_than_of_the_others(monkeypatch):
    monkeypatch.setattr(shown_units, "_MOST_REMEMBERED", 8)
    giver, taker = shown_units.ShownUnits(), shown_units.ShownUnits()
    for key in "abcdef":
        giver.placed("x", (1, key), 1.0, "W")
        taker.placed("x", (0, key), 1.0, "W")
    taker.load(1, giver.save(1))
    for partition in (0, 1):
        fields = [taker.placed("x", (partition, key), 0.0, "")[0] for key in "abcdef"]
        assert fields == ["x"] * 3 + ["x (W)"] * 3


def test_a_field_that_is_given_a_limit_is_not_held_to_the_unit_it_was_converted_to():
    before, after = (MessageReader(settings_of(**it)) for it in ({}, {"field": {"x": {"max": 9}}}))
    batches_of(before, [{"x": "2 s"}])
    after.shown_units.go_on_from(before.shown_units)
    assert unpacked(batches_of(after, [{"x": "2 s"}])).values == [{"x": 2}]


def test_a_monitor_s_units_outlast_the_settling_of_its_dates():
    monitor = Monitor(fields=["x"], detector="mad")
    monitor.process({"x": "1 W"})
    monitor.process({"ts": ["01/02/2027", "13/02/2027"], "x": [1, 1]})
    monitor.process({"x": "1 kW"})
    assert [one.reason for one in monitor.rejections] == ["ambiguous_number"]


def test_a_table_between_messages_leaves_their_units_alone():
    monitor = Monitor(detector="mad")
    monitor.process({"x": f"{watts:.0f} W"} for watts in 10 * noise(200))
    monitor.process({"y": ["1 ms", "2 ms"]})
    assert [list(alert.fields) for alert in monitor.process({"x": "3 kW"})] == [["x (W)"]]


def test_a_file_s_units_outlast_the_settling_of_its_dates(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 200)
    cells = enumerate(["1 W"] + ["1 kW"] * 40)
    lines = [f'{{"ts": "13/01/2027 10:{at:02}", "x": "{cell}"}}' for at, cell in cells]
    assert from_file(tmp_path, "\n".join(lines)).values[-1] == {"x (W)": 1000}


def test_a_unit_with_a_huge_power_is_text():
    assert from_messages({"x": "1 min333", "y": 1}).values == [{"y": 1}]


def test_one_field_s_unit_leaves_the_others_watched():
    messages = [{"x": "2 min", "y": "5 kW", "net": "4G"}, {"x": "-60 dBm"}]
    read = from_messages(*messages, units={"X": "s"})
    assert (read.values, read.reasons) == ([{"x": 120, "y (kW)": 5}], [(1, "bad_value")])


def test_a_doubt_about_a_unit_in_a_table_of_pairs_costs_only_its_row(tmp_path):
    read = from_file(tmp_path, "name,value\na,1.5\na,2m\n")
    assert (read.values, read.reasons) == ([{"a": 1.5}], [(1, "ambiguous_number")])


def test_an_alert_says_the_unit_of_a_field_whose_prefix_varies():
    bars = (5 + noise(400) / 100).tolist()
    bars[300] = 9
    cells = [f"{it:.3f} bar" if n % 7 < 6 else f"{it * 1e3:.0f} mbar" for n, it in enumerate(bars)]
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
