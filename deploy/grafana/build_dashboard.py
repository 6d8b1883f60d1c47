"""Prints dashboard.json. Run it after a change, and save its output over that file."""

from itertools import count

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DataSourceRef,
    DataTransformerConfig,
    VariableOption,
    VariableRefresh,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
STREAM = '{stream=~"$stream"}'
KEY = '{stream=~"$stream", key=~"$key"}'
LAST = "[$__rate_interval]"


def query(expression: str, legend: str = "", name: str = "A") -> prometheus.Dataquery:
    """`@` stands for the prefix of our metrics."""
    expression = expression.replace("@", "stream_outliers_")
    return prometheus.Dataquery().expr(expression).legend_format(legend).ref_id(name)


def number(title: str, expression: str, unit: str = "short") -> stat.Panel:
    panel = stat.Panel().title(title).datasource(SOURCE).unit(unit).span(4).height(4)
    latest = common.ReduceDataOptions().calcs(["lastNotNull"])
    return panel.color_mode("none").reduce_options(latest).with_target(query(expression))


def chart(title: str, unit: str, lines: dict[str, str], span: int = 8) -> timeseries.Panel:
    """`lines` maps each legend to its query."""
    panel = timeseries.Panel().title(title).datasource(SOURCE).unit(unit).span(span).height(8)
    panel.legend(common.VizLegendOptions().show_legend(True))
    for name, (legend, expression) in zip("ABCDEF", lines.items(), strict=False):
        panel.with_target(query(expression, legend, name))
    return panel


def rate(counter: str, by: str) -> str:
    return f"sum by ({by}) (rate(@{counter}{STREAM}{LAST}))"


def rise(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (increase(@{counter}{LAST}))"


def choice(name: str, options: str) -> dashboard.QueryVariable:
    everything = VariableOption(text="All", value="$__all")
    variable = dashboard.QueryVariable(name).id(name).datasource(SOURCE).query(options)
    variable = variable.multi(True).include_all(True).all_value(".*").current(everything)
    return variable.refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)


def worst_incidents() -> table.Panel:
    columns = ["severity", "stream", "key", "context", "field", "reason", "status"]
    worst = query(f"sort_desc(max by ({', '.join(columns)}) (@incident_peak{KEY}))")
    tidy = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate([*columns, "Value"])},
        "renameByName": {"Value": "peak"},
    }
    return (
        table.Panel()
        .title("Worst incidents: which key, and why")
        .description("Only critical ones page. Each is held for five minutes or more.")
        .datasource(SOURCE)
        .with_target(worst.instant().format(PromQueryFormat.TABLE))
        .with_transformation(DataTransformerConfig(id_val="organize", options=tidy))
        .show_header(True)
        .no_value("-")
        .span(12)
        .height(8)
    )


def delay(quantile: float) -> str:
    buckets = rate("processing_delay_seconds_bucket", "stream, le")
    return f"histogram_quantile({quantile}, {buckets})"


def band(name: str) -> str:
    return f"max by (key, field) (@key_{name}{KEY})"


ROWS = {
    "Incidents": [
        number("Open incidents", f"sum(@open_incidents{STREAM})"),
        number("Events a second", rate("events_total", "")),
        number("Keys ready", 'sum(@keys{stream=~"$stream", state="ready"})'),
        number("Keys warming up", 'sum(@keys{stream=~"$stream", state="warming"})'),
        number("Lag", f"sum(@lag_messages{STREAM})"),
        number("Copies not ready", "sum(1 - @ready)"),
        worst_incidents(),
        chart("Their present scores (1 is the alert line)", "short", {
            "{{key}} {{field}} {{reason}}": f"max by (key, field, reason) (@incident_score{KEY})",
        }, span=12),
        chart("Listed keys (export_keys) and their expected band", "short", {
            "{{key}} {{field}}": band("value"),
            "{{key}} {{field}} low": band("expected_low"),
            "{{key}} {{field}} high": band("expected_high"),
        }, span=24),
        chart("Incidents opened", "short", {"{{kind}}": rise(f"incidents_total{STREAM}", "kind")}),
        chart("Open incidents", "short", {"{{kind}}": f"sum by (kind) (@open_incidents{STREAM})"}),
        chart("Held back as muted or expected", "short", {
            "{{by}} {{reason}}": rise(f"held_back_total{STREAM}", "by, reason"),
        }),
    ],
    "Input": [
        chart("Events", "cps", {"{{stream}}": rate("events_total", "stream")}),
        chart("Rejected", "cps", {
            "message: {{reason}}": rate("rejections_total", "reason"),
            "value: {{reason}}": rate("unusable_values_total", "reason"),
        }),
        chart("Keys", "short", {
            "{{state}}": f"sum by (state) (@keys{STREAM})",
            "evicted": rise(f"keys_evicted_total{STREAM}"),
            "never warmed up": rise(f"keys_never_warmed_total{STREAM}"),
        }),
    ],
    "Daemon": [
        chart("Lag", "short", {"{{stream}}": f"sum by (stream) (@lag_messages{STREAM})"}),
        chart("Processing delay", "s", {
            "{{stream}} p50": delay(0.5),
            "{{stream}} p99": delay(0.99),
        }),
        chart("State size", "bytes", {"{{stream}}": f"sum by (stream) (@state_bytes{STREAM})"}),
        chart("Deliveries", "short", {
            "alerts delivered": rise("alerts_delivered_total"),
            "delivery failures": rise("delivery_failures_total"),
            "commit failures": rise("commit_failures_total"),
        }),
        chart("Snapshot age", "s", {
            "{{stream}}": f"max by (stream) (@snapshot_age_seconds{STREAM})",
        }),
        chart("Snapshots, recoveries and reloads", "short", {
            "snapshot {{result}}": rise("snapshots_total", "result"),
            "recovery: {{source}}": rise("recoveries_total", "source"),
            "reload {{result}}": rise("reloads_total", "result"),
        }),
    ],
}  # fmt: skip


def build() -> str:
    keys = '{__name__=~"stream_outliers_(incident_score|key_value)", stream=~"$stream"}'
    board = (
        dashboard.Dashboard("Stream outliers")
        .uid("stream-outliers")
        .refresh("10s")
        .time("now-30m", "now")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(choice("stream", "label_values(stream_outliers_events_total, stream)"))
        .with_variable(choice("key", f"label_values({keys}, key)"))
    )
    ids = count(1)
    for title, panels in ROWS.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)))
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build())


if __name__ == "__main__":
    print(build())
