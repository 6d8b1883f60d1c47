// Incidents in words.

import { chip, el, named, numeric, table } from "../common/dom.js";
import { count, rounded } from "../common/numbers.js";
import { timeText } from "../common/time.js";
import { linkTo } from "./address.js";
import { blamed } from "./chart.js";

const MOST_MEMBERS = 100; // MOST_KEYS_NAMED in alert.py
const collator = new Intl.Collator("en", { numeric: true });

export const chipsOf = ({ kind, reason, severity, verdict }) => [
  severity === "critical" && chip("critical"),
  kind && chip(kind, reason.replaceAll("_", " ")),
  verdict && chip(verdict),
];

/** A fleet and a silence are not scored. */
export const peakText = ({ reason, score }) =>
  ["fleet", "silent"].includes(reason) ? "–" : rounded(score);

export const membersOf = ({ members }) => members.toSorted(collator.compare);

/** How it ended, or that it has not. `length` is how long it lasted, in words. */
export function outcomeText({ kind, ended, outcome, watched }, length) {
  if (!kind) return "";
  if (!ended) return watched === false ? "open when last seen" : "open";
  return outcome
    ? [outcome.replace("_", " "), length].filter(Boolean).join(" after ")
    : "single event";
}

/** The end of such an incident bears the time of its last alert, and not its own. */
export const isClosedFromOutside = ({ outcome }) => ["expired", "reset"].includes(outcome);

function outcomeOf(chart, incident) {
  const hasLength = incident.outcome && !isClosedFromOutside(incident);
  return el(
    incident.ended ? "span.note" : "b",
    outcomeText(incident, hasLength && chart.lengthText(incident)),
  );
}

function openingText(chart, incident, zone = "") {
  const start = chart.startOf(incident);
  if (chart.timed && start !== null) return `${timeText(start, chart.zone)} ${zone}`.trim();
  const isLive = "watched" in incident;
  return `${isLive ? "offset" : "row"} ${count(incident.opened.position)}`;
}

export function incidentTable(target, chart, chosen) {
  const row = (incident) =>
    el(
      "tr",
      { ariaCurrent: incident === chosen },
      el("td.tight", el("a", { href: linkTo(target, incident.id) }, openingText(chart, incident))),
      el("td.tight", chipsOf(incident)),
      el("td.number.peak", peakText(incident)),
      el("td.story", incident.story),
      el("td.tight", outcomeOf(chart, incident)),
    );
  const columns = [chart.timed ? `Opened (${chart.zone})` : "Opened", "Reason", numeric("Peak")];
  const rows = chart.items.map((incident) => named(incident.id, row(incident)));
  return rows.length
    ? table([...columns, "What was seen", "Outcome"], rows)
    : el("p.note", "No incidents.");
}

/** A field's part in an incident, if it has one. */
export function shareText({ fields, later_fields: later }, name) {
  if (later.includes(name)) return "blamed later";
  return Object.hasOwn(fields, name) && `${Math.round(100 * fields[name].share)}% of the blame`;
}

/** All about the chosen incident. */
export function incidentCard({ stream }, chart, incident) {
  const { members, kind } = incident;
  const opened = openingText(chart, incident, chart.zone);
  const peak = peakText(incident) !== "–" && ` · peak ${peakText(incident)}`;
  const context = Object.entries(incident.context ?? {}).map(
    ([name, text]) => ` · ${name}: ${text}`,
  );
  const fields = chart.fields.length > 1 ? blamed(incident) : [];
  const share = (name) =>
    el("span", el("b", name), ` ${shareText(incident, name).replace(" of the blame", "")}`);
  const member = (key) => named(key, el("a", { href: linkTo({ stream, key }) }, key));
  return el(
    `div.chosen.${kind ?? "missed"}`,
    el(
      "p",
      chipsOf(incident),
      el("span.note", opened, peak, context, kind && " · "),
      outcomeOf(chart, incident),
    ),
    el("p.story", incident.story),
    fields.length > 0 && el("p.list.shares", el("span.note", "To blame"), fields.map(share)),
    members.length > 0 &&
      el(
        "p.list.members",
        el(
          "span.note",
          members.length < MOST_MEMBERS ? "Members" : `The first ${MOST_MEMBERS} members`,
        ),
        membersOf(incident).map(member),
      ),
  );
}
