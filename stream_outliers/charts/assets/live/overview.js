// The streams as figures, and the lists of incidents and keys.

import { el, named, numeric, table } from "../common/dom.js";
import { statistic } from "../common/header.js";
import { count, rounded } from "../common/numbers.js";
import { zonedTime } from "../common/time.js";
import { listEntry } from "../keys/browser.js";
import {
  chipsOf,
  isClosedFromOutside,
  membersOf,
  outcomeText,
  peakText,
} from "../keys/incidents.js";

const MOST_LISTED = 100; // as in answers.py
const RATE_SECONDS = 5;

const samples = []; // the latest overviews, to work out rates

export const sum = ({ streams }, measure) =>
  streams.reduce((total, stream) => total + measure(stream), 0);

/**
 * A daemon that is starting, or a worker that does not answer, says nothing of what was open.
 * Those incidents are kept from the overview `before`, as last known.
 */
export function withLastKnown(overview, before) {
  const { streams, open, unwatched, ended, problems, silent_workers: silent } = overview;
  const isWhole = streams.length && streams.every((s) => s.partitions >= (s.topic_partitions || 1));
  if (!before || !(silent || (problems.length && !isWhole))) return overview;
  const told = new Set([...open, ...unwatched, ...ended].map(({ id }) => id));
  const untold = before.open.filter(({ id }) => !told.has(id));
  return { ...overview, open: [...open, ...untold.map((each) => ({ ...each, watched: false }))] };
}

const openCount = (overview) =>
  Math.max(
    sum(overview, (stream) => stream.open_incidents),
    overview.open.length,
  );

export function noteForRates(overview) {
  samples.push(overview);
  while (samples.length > 2 && overview.now - samples[0].now > RATE_SECONDS) samples.shift();
}

function rateText(overview, streams) {
  const before = ({ name, events }) =>
    samples[0].streams.find((each) => each.name === name)?.events ?? events;
  const seconds = overview.now - samples[0].now;
  const events = sum({ streams }, (stream) => Math.max(stream.events - before(stream), 0));
  return seconds < 0.5 ? "–" : rounded(events / seconds, 2);
}

export function statistics(overview, isBlind) {
  const keys = sum(overview, (stream) => stream.keys_ready + stream.keys_warming);
  const open = openCount(overview);
  return [
    statistic(isBlind ? "–" : rateText(overview, overview.streams), "events a second"),
    statistic(isBlind && !keys ? "–" : count(keys), "keys"),
    statistic(
      isBlind && !open ? "–" : count(open),
      isBlind ? "open, last known" : "open incidents",
    ),
  ];
}

export function streamTable(overview, isBlind) {
  const row = (stream) => {
    const cells = [
      stream.last_data ? zonedTime(Math.floor(stream.last_data), stream.zone) : "–",
      isBlind ? "–" : rateText(overview, [stream]),
      ...["events", "rejected", "keys_ready", "keys_warming", "open_incidents"].map((name) =>
        count(stream[name]),
      ),
      `${count(stream.partitions)} of ${count(stream.topic_partitions)}`,
      count(stream.lag),
    ];
    return named(
      stream.name,
      el(
        "tr",
        el("td.stream", stream.name),
        cells.map((cell) => el("td.number", cell)),
      ),
    );
  };
  const columns = [
    "Last data",
    "A second",
    "Events",
    "Rejected",
    "Keys ready",
    "Warming up",
    "Open",
    "Partitions",
    "Lag",
  ];
  return table(["Stream", ...columns.map(numeric)], overview.streams.map(row));
}

export function lists(overview, { isBlind, isSearch }) {
  const { streams, open, unwatched, ended, keys } = overview;
  const streamNote = ({ stream, key }) =>
    streams.length > 1 && key !== null && el("div.note", stream);
  const incidentEntry = (incident) => {
    const time = isClosedFromOutside(incident)
      ? incident.heard
      : (incident.ended?.time ?? incident.started);
    return listEntry(
      incident,
      { incident: incident.id, kind: incident.kind, score: peakText(incident) },
      streamNote(incident),
      el("div", chipsOf(incident), incident.ended && el("span.outcome", outcomeText(incident))),
      el("div.note.story", incident.story),
      incident.members.length > 0 && el("div.note.story", membersOf(incident).join(", ")),
      time !== null &&
        el(
          "div.note",
          incident.ended ? "ended " : "since ",
          zonedTime(Math.floor(time), incident.zone),
        ),
    );
  };
  const keyEntry = (row) =>
    listEntry(row, { score: row.score?.toFixed(1) ?? "warming up" }, streamNote(row));
  const section = (title, entries, all, none) => {
    const number =
      all > entries.length ? `${count(entries.length)} of ${count(all)}` : count(entries.length);
    const summary = el("summary", el("h3", title), el("span.count", number));
    return named(
      title,
      el("details", { open: true }, summary, entries.length ? entries : el("p.note", none)),
    );
  };
  const allOpen = openCount(overview);
  const allKeys = sum(overview, (s) => s.keys_ready + s.keys_warming);
  const noKeys = allKeys ? "No events since the start." : "No events yet.";
  return [
    section(
      "Open incidents",
      open.map(incidentEntry),
      allOpen,
      isSearch && allOpen ? "None matches the search." : isBlind ? "None is known." : "None.",
    ),
    unwatched.length > 0 &&
      section("Moved to another worker while open", unwatched.map(incidentEntry)),
    ended.length > 0 && section("Ended lately", ended.map(incidentEntry)),
    section("Keys", keys.map(keyEntry), allKeys, isSearch ? "No key matches." : noKeys),
    keys.length >= MOST_LISTED && el("p.note", "Search to find other keys."),
  ];
}
