// A key's incidents in words.

const kindChip = (kind, words = kind) => el(`span.chip.${kind}`, words);
const severityChip = ({ severity }) => severity === "critical" && el("span.chip.critical", severity);
const reasonText = (incident) => incident.reason.replaceAll("_", " ");

function incidentTable(timeline) {
  const row = (incident) => {
    const [start, end] = timeline.extentOf(incident);
    const length = timeline.chart.timed ? duration(end - start) : plural(end - start, "event");
    const opening = timeline.chart.rows
      ? `row ${count(incident.opened.position)}`
      : timeline.xText(timeline.at(incident.opened));
    const ending = incident.outcome && `${incident.outcome.replace("_", " ")} after ${length}`;
    const node = el(
      "tr",
      { onclick: () => timeline.select(incident), ariaCurrent: incident.id === timeline.selected },
      el("td.tight", el("button.link", opening)),
      el("td.tight", kindChip(incident.kind, reasonText(incident))),
      el("td.number", figure(incident.score)),
      el("td", severityChip(incident), incident.story),
      el("td.tight.note", incident.ended ? ending : el("b", "open")),
    );
    node.dataset.id = incident.id;
    return node;
  };
  const rows = timeline.inOrder().map(row);
  const columns = ["Opened", "Reason", numeric("Peak"), "What was seen", "Outcome"];
  return rows.length ? table(columns, rows) : el("p.note", "No incidents.");
}

/** Scrolls only the list, where scrollIntoView would move the charts out of sight. */
function scrollToRow(row) {
  const list = row.closest(".scroll");
  const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = clamp(list.scrollTop, lowest, row.offsetTop - 30);
}

function blames({ fields }, name) {
  const most = Math.max(...Object.values(fields).map(({ share }) => share));
  return most < 0 || (Object.hasOwn(fields, name) && fields[name].share >= 0.7 * most);
}
