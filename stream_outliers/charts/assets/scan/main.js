// The report of `scan`. Each key's chart is a compressed block, unpacked when it is chosen.

import { pageData, unpack } from "../common/data.js";
import { chip, el, legendItem } from "../common/dom.js";
import { pageHeader, setTitle, statistic } from "../common/header.js";
import { count, plural, rounded } from "../common/numbers.js";
import { exactly, keyName, land, linked, linkTo, streamName } from "../keys/address.js";
import { KeyBrowser, listEntry } from "../keys/browser.js";
import { KeyChart } from "../keys/chart.js";
import { KINDS } from "../keys/figures.js";
import { peakText } from "../keys/incidents.js";

const KEYS_AT_A_TIME = 100;

const { keys, streams, verdicts, notes, failures, rejected } = pageData;
const blocks = document.querySelectorAll("script.block");
const total = (kinds) => Object.values(kinds).reduce((sum, number) => sum + number, 0);
const matching = (name) =>
  keys.filter((entry) => keyName(entry).toLowerCase().includes(name.toLowerCase()));
const browser = new KeyBrowser({
  onsearch: () => listKeys(KEYS_AT_A_TIME),
  find: (name) => exactly(name, keys) ?? matching(name)[0],
});
let unpacked = null; // the latest block's index, and a promise of its chart

const chartIn = async (block) => new KeyChart(await unpack(block).json());

function keyEntry(entry) {
  const { worst, kinds } = entry;
  const counted = (counts, names) =>
    names
      .filter((name) => counts[name])
      .map((name) => chip(name, `${count(counts[name])} ${name}`));
  const peak = entry.score > 1 || !worst ? rounded(entry.score) : peakText(worst);
  return listEntry(
    entry,
    { kind: worst?.kind, score: entry.score === null ? "warming up" : peak },
    streams.length > 1 && entry.key !== null && el("div.note", streamName(entry.stream)),
    worst && el("div.note.story", worst.story),
    el(
      "div",
      worst?.severity === "critical" && chip("critical"),
      counted(kinds, KINDS),
      counted(entry.verdicts, ["missed", "false"]),
    ),
  );
}

function listKeys(most) {
  const found = matching(browser.sought);
  const leftOut = pageData.keys_left_out;
  browser.showList(
    found.slice(0, most).map(keyEntry),
    !found.length && el("p.note", "No key matches."),
    found.length > most &&
      el("button.more", { onclick: listMore }, `Show more of ${plural(found.length, "key")}`),
    leftOut > 0 &&
      el("p.note", `${plural(leftOut, "key")} with lower scores did not fit in this report.`),
  );
}

function listMore() {
  listKeys(browser.list.querySelectorAll(".entry").length + 5 * KEYS_AT_A_TIME);
}

async function showChosen() {
  if (!linked()) land(keys[0]);
  const [target, { hash }] = [linked(), location];
  const index = keys.findIndex((entry) => linkTo(entry) === linkTo(target));
  if (index < 0) return browser.show(target, null, "not in this report");
  if (unpacked?.index !== index) unpacked = { index, chart: chartIn(blocks[index]) };
  const chart = await unpacked.chart;
  if (location.hash !== hash) return;
  const entry = keys[index];
  const incidents = total(entry.kinds);
  browser.show(
    target,
    chart,
    streams.length > 1 && entry.key !== null && streamName(entry.stream),
    entry.events || entry.key !== null ? plural(entry.events, pageData.noun) : "many keys together",
    plural(incidents, "incident"),
    incidents > chart.incidents.length && `the worst ${count(chart.incidents.length)} are shown`,
    chart.missedLeftOut > 0 && `the last ${count(chart.missedLeftOut)} missed are not listed`,
  );
}

/** What the terminal says below its headline. */
function remarks() {
  const line = ([stream, note]) => el("li", streams.length > 1 && `${streamName(stream)}: `, note);
  const summary = [
    rejected > 0 && `${plural(rejected, "row")} rejected`,
    `${plural(notes.length, "note")} on this scan`,
  ];
  return [
    failures.map((why) => el("p.card.trouble", `Not scanned to its end: ${why}`)),
    notes.length > 0 &&
      el(
        "details.card.remarks",
        { open: rejected > 0 && notes.length <= 4 },
        el(rejected ? "summary.trouble" : "summary", summary.filter(Boolean).join("; ")),
        el("ul", notes.map(line)),
      ),
  ];
}

const { found = 0, missed = 0, false: wrong = 0 } = verdicts ?? {};
const statistics = el(
  "div.statistics",
  statistic(count(pageData.events), `${pageData.noun}s`),
  rejected > 0 && statistic(count(rejected), "rejected"),
  pageData.key_count > 1 && [
    statistic(count(pageData.key_count), "keys"),
    statistic(count(pageData.keys_with_incidents), "with incidents"),
  ],
  KINDS.map((kind) => statistic(count(pageData.kinds[kind] ?? 0), legendItem(kind))),
  verdicts && [
    statistic(`${count(found)} of ${count(found + missed)}`, legendItem("bar.found", "found")),
    statistic(count(missed), legendItem("bar.missed", "missed")),
    statistic(count(wrong), "false"),
  ],
);
const title =
  streams.length > 3
    ? plural(streams.length, "file")
    : streams.map(streamName).join(", ") || "No events";
setTitle(title);
browser.above.append(el("div", remarks()));
browser.side.hidden = keys.length + pageData.keys_left_out < 2;
document.body.append(
  el("div.page", pageHeader("stream-outliers scan", title, statistics), browser.node),
);
if (keys.length) {
  listKeys(KEYS_AT_A_TIME);
  addEventListener("hashchange", showChosen);
  showChosen();
}
