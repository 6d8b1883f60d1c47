"""From kcat through the daemon to a real Prometheus, its rules and dashboard, and Alertmanager."""

import json
import re
import subprocess
from contextlib import ExitStack, closing
from itertools import count
from math import isnan
from urllib.parse import urlencode

import pytest
import yaml

from stream_outliers.observe.http import serve
from tests.brokers import PATIENCE, wait_for
from tests.kafka.daemons import START, Site, readings
from tests.programs import program
from tests.scraping import ROOT, get

KEYS = ("pump-7", "pump-8", "under-repair")


def shipped(name):
    return yaml.safe_load((ROOT / "deploy" / "prometheus" / name).read_text())


class Installation:
    """The shipped configuration, with loopback addresses and shorter waits."""

    def __init__(self, broker, folder, parts, history, group_wait="0s", **stream):
        self._folder, self._parts, self.pages = folder, parts, []
        self._kcat = [program("kcat"), "-q", "-b", broker.address]
        webhook = parts.enter_context(serve(self._receive_page, "pages", "0", 0))
        alertmanager = self._start_alertmanager(webhook, group_wait)

        self.site = parts.enter_context(closing(Site(broker, folder, partitions=1)))
        self.site.configure(name="pumps", **stream)
        self.produce(history)
        self.daemon = self.site.start().ready()
        metrics = re.search(r'"metrics": "http://(.*?)/', self.daemon.log)[1]
        self._prometheus = self._start_prometheus(metrics, alertmanager)

    def produce(self, events):
        lines = "".join(f"{event['device']}|{json.dumps(event)}\n" for event in events)
        command = [*self._kcat, "-P", "-K|", "-t", self.site.topic]
        subprocess.run(command, input=lines.encode(), check=True, timeout=PATIENCE)

    def consume(self):
        command = [*self._kcat, "-C", "-e", "-f", r"%k|%s\n", "-t", self.site.alerts_topic]
        lines = subprocess.check_output(command, text=True, timeout=PATIENCE).splitlines()
        return [(key, json.loads(alert)) for key, alert in (line.split("|", 1) for line in lines)]

    def query(self, expression):
        """The samples that are numbers."""
        address = f"http://{self._prometheus}/api/v1/query?{urlencode({'query': expression})}"
        status, answer = get(address)
        assert status == 200, answer
        results = json.loads(answer)["data"]["result"]
        return [result for result in results if not isnan(float(result["value"][1]))]

    def _receive_page(self, environ, start_response):
        self.pages.append(json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))))
        start_response("200 OK", [])
        return []

    def _start_alertmanager(self, webhook, group_wait):
        config = shipped("alertmanager.yml")
        config["route"] |= {"group_wait": group_wait, "group_interval": "5s"}
        config["receivers"][0]["webhook_configs"] = [{"url": webhook}]
        binary = program("prometheus-alertmanager", "alertmanager")
        flags = [f"--storage.path={self._folder / 'silences'}", "--cluster.listen-address="]
        return self._start("alertmanager", binary, config, flags)

    def _start_prometheus(self, metrics, alertmanager):
        config = shipped("prometheus.yml")
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(ROOT / "deploy" / "prometheus" / "rules.yml")]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [metrics]}]
        config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager]}]
        flags = [f"--storage.tsdb.path={self._folder / 'series'}", "--rules.alert.resend-delay=1s"]
        return self._start("prometheus", program("prometheus"), config, flags)

    def _start(self, name, binary, config, flags):
        path, log = self._folder / f"{name}.yml", self._folder / f"{name}.log"
        path.write_text(yaml.safe_dump(config))
        with log.open("w") as file:
            command = [binary, f"--config.file={path}", "--web.listen-address=127.0.0.1:0", *flags]
            process = self._parts.enter_context(subprocess.Popen(command, stderr=file))
        self._parts.callback(process.kill)

        def listening():
            assert process.poll() is None, log.read_text()
            return re.search(r'"Listening on".*address=(127.0.0.1:[1-9]\d+)\s', log.read_text())

        address = wait_for(listening, name)[1]
        wait_for(lambda: get(f"http://{address}/-/ready")[0] == 200, name)
        return address


@pytest.fixture
def installation(broker, tmp_path):
    with ExitStack() as parts:
        stream = {"export_keys": ["pump-7"], "mute": [{"keys": "under-*"}]}
        yield Installation(broker, tmp_path, parts, readings(500, KEYS), **stream)


def dashboard_queries():
    dashboard = json.loads((ROOT / "deploy" / "grafana" / "dashboard.json").read_text())
    queries = [
        target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", ())
    ]
    for variable in dashboard["templating"]["list"]:
        if choices := re.fullmatch(r"label_values\((.*), \w+\)", variable["query"]):
            queries.append(choices[1])
    # As after following the link in a page.
    chosen = {"$stream": "pumps", "$key": "pump-7", "$__rate_interval": "2m"}
    return [re.sub(r"\$\w+", lambda name: chosen[name[0]], query) for query in queries]


def test_a_fault_pages_with_its_key_and_fills_the_dashboard(installation):
    wait_for(lambda: installation.query('stream_outliers_keys{state="ready"} == 3'), "a scrape")
    assert installation.query('ALERTS{severity="page"}') == []

    faults = [("pump-7", [510]), ("under-repair", [510])]
    installation.produce(readings(range(500, 600), KEYS, faults))
    installation.produce([{"device": "pump-8"}, {"device": "pump-8", "x": 50.5, "y": "1e999"}])
    [page] = wait_for(lambda: installation.pages, "a page")
    [alert] = page["alerts"]
    assert (page["receiver"], page["groupLabels"]) == ("on-call", {"stream": "pumps"})
    assert alert["labels"]["alertname"] == "StreamOutliersSevereIncident"
    assert (alert["labels"]["key"], alert["labels"]["field"]) == ("pump-7", "x")
    assert alert["annotations"]["dashboard"].endswith("?var-stream=pumps&var-key=pump-7")

    installation.daemon.until(lambda: len(installation.consume()) == 2, "both alerts")
    story = [(key, each["key"], each["status"]) for key, each in installation.consume()]
    assert story == [("pump-7", "pump-7", "open"), ("pump-7", "pump-7", "resolved")]

    empty, steps = dashboard_queries(), count(600)
    assert len(empty) > 25

    def all_have_data():
        installation.produce(readings(range(step := next(steps), step + 1), KEYS))
        empty[:] = [query for query in empty if not installation.query(query)]
        return not empty

    wait_for(all_have_data, empty)


def each_minute(minutes, keys, faults=()):
    return [
        event
        | {"ts": START + 60 * (event["ts"] - START)}
        | {"site": "north" if event["device"].startswith("n") else "south"}
        for event in readings(minutes, keys, faults)
    ]


@pytest.mark.parametrize("healthy", [20, 60], ids=["as a fleet incident", "as ten incidents"])
def test_ten_devices_behind_a_dead_gateway_are_one_page_that_names_the_site(
    broker, tmp_path, healthy
):
    north, south = [f"n{n}" for n in range(10)], [f"s{n}" for n in range(healthy)]

    with ExitStack() as parts:
        history, stream = each_minute(200, north + south), {"context": "site", "min_silence": 30}
        plant = Installation(broker, tmp_path, parts, history, "5s", **stream)
        plant.produce(each_minute(range(200, 215), south))
        warnings = (
            'stream_outliers_incident_score{severity="warning", context_site="north", key!=""}'
        )
        wait_for(lambda: len(plant.query(warnings)) == 10, "ten warnings")
        assert plant.query('ALERTS{severity="page"}') == []

        plant.produce(each_minute(range(215, 260), south, [("s1", [255])]))
        wait_for(lambda: len(plant.pages) == 2, "a page for each site")
        pages = {page["groupLabels"]["context"]: page["alerts"] for page in plant.pages}
        assert len(pages["site=north"]) == (1 if healthy == 20 else 10)
        assert all("site=north" in each["annotations"]["summary"] for each in pages["site=north"])
        assert [each["labels"]["key"] for each in pages["site=south"]] == ["s1"]


def test_a_lasting_fleet_incident_hides_no_fault_that_comes_later(broker, tmp_path):
    dead, alive = [f"d{n}" for n in range(10)], [f"a{n}" for n in range(10)]

    def paged():
        return {each["labels"].get("key") for page in plant.pages for each in page["alerts"]}

    with ExitStack() as parts:
        history = each_minute(200, dead + alive)
        plant = Installation(broker, tmp_path, parts, history, "5s", min_silence=30)
        plant.produce(each_minute(range(200, 300), alive))
        wait_for(paged, "the fleet's page")
        plant.produce(each_minute(range(300, 320), alive, [("a1", [315])]))
        wait_for(lambda: "a1" in paged(), "the later fault's page")
        assert paged() == {None, "a1"}
