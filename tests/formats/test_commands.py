import csv
import json
import os
import pty
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from stream_outliers.cli.scan import scan
from stream_outliers.formats.sources import source
from tests.events import noise
from tests.formats.reading import NOON

COMMAND = [sys.executable, "-m", "stream_outliers"]
SCAN = [*COMMAND, "scan", "--detector", "mad", "--key", "device"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def lines(key="a", count=300):
    values = noise(count).round(2)
    values[200::100] = 99
    return ["ts,device,x\n"] + [f"{NOON + n:.0f},{key},{x}\n" for n, x in enumerate(values)]


def written(path, rows):
    path.write_text("".join(rows))
    return str(path)


def run(*arguments, **options):
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=600, **options)
    assert "Traceback" not in done.stderr
    return done


def test_scan_waits_for_a_backlog_that_comes_key_by_key(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 2000)
    spells = [(range(100), "abc"), *((range(100, 400), key) for key in "abc")]
    spells += [(range(400, 500), "abc"), (range(500, 800), "a")]
    rows = [f"{NOON + n:.0f},{key},1\n" for steps, keys in spells for n in steps for key in keys]
    path = written(tmp_path / "a.csv", ["ts,device,x\n", *rows])
    outputs = "--scores", str(tmp_path / "scores.csv"), "--report", str(tmp_path / "report.html")
    done = CliRunner().invoke(scan, [*SCAN[len(COMMAND) + 1 :], path, *outputs])
    told = [(it["key"], it["status"]) for it in map(json.loads, done.stdout.splitlines())]
    assert (done.exception, told) == (None, [("b", "open"), ("c", "open")])


def test_scan_gives_alerts_scores_and_a_summary(tmp_path):
    rows = lines("=1+cmd")
    rows[6] = "cut off\n"
    path, scores = written(tmp_path / "a.csv", rows), tmp_path / "scores.csv"
    done = run(*SCAN, path, "--scores", scores)
    opened, resolved = map(json.loads, done.stdout.splitlines())
    assert (opened["source"], opened["key"]) == ({"file": path, "row": 200}, "=1+cmd")
    assert (done.returncode, resolved["incident"]) == (0, opened["incident"])
    for said in ("the time is ts", "watching x", "1 row rejected", "32 rows warming up", "row 5"):
        assert said in done.stderr
    table = list(csv.DictReader(scores.read_text().splitlines()))
    assert [int(row["row"]) for row in table] == list(range(300))
    states = [table[row]["state"] for row in (0, 5, 199, 200)]
    assert states == ["warming", "malformed", "normal", "flagged"]
    assert float(table[200]["score"]) == pytest.approx(opened["score"], rel=1e-3)
    assert (table[200]["key"], table[200]["time"]) == ("'=1+cmd", opened["time"])


def test_each_file_is_its_own_stream_and_a_bad_one_stops_no_other(tmp_path):
    first, second = (written(tmp_path / name, lines()) for name in "ab")
    bad = written(tmp_path / "bad", ["device,x\n", "a,high\n"])
    done = run(*SCAN, first, bad, second)
    opened = [a for a in map(json.loads, done.stdout.splitlines()) if a["status"] == "open"]
    assert [tuple(alert["source"].values()) for alert in opened] == [(first, 200), (second, 200)]
    assert opened[0]["incident"] != opened[1]["incident"]
    assert done.returncode == 2
    assert f"{bad}: no row could be read" in done.stderr


def test_mistakes_with_paths_exit_2_and_harm_nothing(tmp_path):
    path = written(tmp_path / "a.csv", lines())
    for arguments in ([tmp_path / "absent"], [tmp_path], [path, "--scores", path]):
        assert run(*SCAN, *arguments).returncode == 2
    assert (tmp_path / "a.csv").read_text() == "".join(lines())


def test_standard_input_alerts_before_it_ends_and_a_closed_pipe_is_no_error():
    rows = lines(count=600)
    with subprocess.Popen([*SCAN, "-"], text=True, **PIPES) as process:
        process.stdin.write("".join(rows[:202]))
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["source"] == {"file": "-", "row": 200}
        process.stdout.close()
        process.stdin.write("".join(rows[202:]))
        process.stdin.close()
        assert "Error" not in process.stderr.read()
    assert process.returncode == 0


def test_a_pipe_waits_for_the_row_that_settles_its_dates():
    days = [f"{1 + n // 3000:02}/02/2027" for n in range(40_000)]
    rows = [f"{day},a,{99 if n == 200 else n % 3}\n" for n, day in enumerate(days)]
    done = run(*SCAN, "-", input="ts,device,x\n" + "".join(rows))
    assert json.loads(done.stdout.splitlines()[0])["time"] == "2027-02-01T00:00:00Z"
    assert "40,000 events" in done.stderr


@pytest.mark.parametrize("width", [80, 160])
def test_a_terminal_gets_a_table_in_which_keys_stay_text(tmp_path, width):
    path = written(tmp_path / "a.csv", lines("\x1b]0;x\a[red]"))
    screen, terminal = pty.openpty()
    environment = os.environ | {"COLUMNS": str(width), "TERM": "xterm"}
    with subprocess.Popen([*SCAN, path], stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError), os.fdopen(screen, "rb", buffering=0) as output:
            while piece := output.read(4096):
                shown += piece
            raise OSError("some systems end a terminal as they do a file")
    assert rb"\x1b]0;x\x07[red]" in shown and b"\x1b]0" not in shown
    assert b"incident" in shown and b"100%" in shown
    assert re.search(rb"x is 99, but is usually \S+ to \S+", shown)  # on one line
    assert re.search(rb"critical: x is 99, .*in\s.*back", shown, re.S)


def test_a_small_scan_imports_nothing_heavy(tmp_path):
    path = written(tmp_path / "a.csv", lines())
    done = run(sys.executable, "-X", "importtime", *SCAN[1:], path, "--scores", tmp_path / "s.csv")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"pandas", "river", "sklearn", "rich", "confluent_kafka"}


def configuration(folder, brokers, topic, extra=""):
    text = (
        f'[kafka]\nbrokers = "{brokers}"\ngroup = "g"\n\n[[stream]]\ntopic = "{topic}"\n{extra}\n'
    )
    return written(folder / "config.toml", [text])


def test_check_shows_how_messages_are_read_and_commits_nothing(broker, tmp_path):
    topic = broker.topic()
    broker.send(topic, [{"device": "a\x1b", "ts": NOON, "x": 1.5}, b'{"cut', None])
    settings = 'key = "device"\nfields = ["x", "presure"]'
    done = run(*COMMAND, "check", configuration(tmp_path, broker.address, topic, settings))
    assert done.returncode == 0
    for said in (r"key a\x1b, 2027-01-15T12:00:00Z: x = 1.5", "(malformed)", "value for presure"):
        assert said in done.stdout
    assert all(partition.offset < 0 for partition in broker.committed("g", topic))

    done = run(*COMMAND, "check", configuration(tmp_path, broker.address, topic, 'key = "id"'))
    assert done.returncode == 2
    assert "no value for the key, id" in done.stdout


def test_check_takes_the_flags_of_run_in_place_of_a_file(broker):
    topic = broker.topic()
    broker.send(topic, [{"device": "a", "ts": NOON, "x": 1.5, "y": 2}])
    flags = "--brokers", broker.address, "--topic", topic, "--key", "device", "--fields", "x"
    done = run(*COMMAND, "check", *flags)
    assert done.returncode == 0
    assert "key a, 2027-01-15T12:00:00Z: x = 1.5\n" in done.stdout


def test_check_names_a_time_that_kafka_s_timestamp_stands_in_for(broker):
    topic = broker.topic()
    broker.send(topic, [{"created_at": "2027-01-15T12:00:00Z", "x": 1.5}])
    done = run(*COMMAND, "check", "--brokers", broker.address, "--topic", topic)
    assert "the time is the Kafka timestamp" in done.stderr
    assert "--time created_at" in done.stderr


def test_check_names_a_likely_key_and_missing_code(broker, tmp_path):
    topic = broker.topic()
    broker.send(topic, [{"device": "ab"[n % 2], "x": n % 10 or -200} for n in range(50)])
    done = run(*COMMAND, "check", configuration(tmp_path, broker.address, topic))
    assert "pass --key device" in done.stderr and "pass --missing -200" in done.stderr


def test_check_names_the_line_at_fault_and_an_unreachable_broker(broker, tmp_path):
    done = run(*COMMAND, "check", configuration(tmp_path, broker.address, "t", 'feilds = ["x"]'))
    assert done.returncode == 2
    assert "7" in done.stderr.replace(str(tmp_path), "") and "fields" in done.stderr

    path = configuration(tmp_path, broker.address, "t")
    broker.faults.go_down()
    assert run(*COMMAND, "check", path, "--offline").returncode == 0
    done = run(*COMMAND, "check", path)
    assert done.returncode == 1
    assert broker.address in done.stderr


def test_scores_cannot_share_standard_output_with_the_alerts(tmp_path):
    done = run(*SCAN, written(tmp_path / "a.csv", lines()), "--scores", "-")
    assert (done.returncode, done.stdout) == (2, "")
    assert "name a file" in done.stderr


def test_a_commands_own_flags_come_first_in_its_help():
    shown = run(*COMMAND, "run", "--help").stdout
    assert shown.index("--brokers") < shown.index("--key")
