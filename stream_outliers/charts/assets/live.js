// The live page. While it is in view, it asks the daemon for the overview and the chosen key.

const POLL_MILLISECONDS = 1000;
const RATE_MILLISECONDS = 5000;

const browser = new KeyBrowser(refresh, (incident) => (location.hash = linkTo(targetOf(incident))));
const statistics = el("div.statistics");
const trouble = el("p.card.trouble", { hidden: true, role: "status" });
const streamTable = el("section.card");
const pause = el("button", { onclick: togglePause }, "Pause");
const targetOf = ({ stream, key, id }) => ({ stream, key, incident: id });
const samples = []; // [when, events of each stream], to work out rates
let paused = false;
let latestRefresh = 0;
let firstChoice = null;
let charted = null;
let listed = null;

function togglePause() {
  paused = !paused;
  fill(pause, paused ? "Resume" : "Pause");
}

async function ask(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(10000) });
  if (!response.ok && response.status !== 404) throw new Error(response.statusText);
  return response.ok ? response.json() : null;
}

function showStreams(streams) {
  const now = performance.now();
  samples.push([now, new Map(streams.map(({ name, events }) => [name, events]))]);
  while (samples.length > 2 && now - samples[0][0] > RATE_MILLISECONDS) samples.shift();
  const [then, before] = samples[0];
  const rate = ({ name, events }) =>
    (Math.max(events - (before.get(name) ?? events), 0) * 1000) / (now - then);
  const sum = (measure) => streams.reduce((total, stream) => total + measure(stream), 0);
  const rateText = (value) => (now - then < POLL_MILLISECONDS / 2 ? "–" : figure(value, 2));
  fill(
    statistics,
    statistic(rateText(sum(rate)), "events a second"),
    statistic(count(sum((stream) => stream.keys_ready + stream.keys_warming)), "keys"),
    statistic(count(sum((stream) => stream.open_incidents)), "open incidents"),
  );
  const row = (stream) => {
    const numbers = ["events", "keys_ready", "keys_warming", "open_incidents", "partitions", "lag"];
    const cells = [rateText(rate(stream)), ...numbers.map((name) => count(stream[name]))];
    return el(
      "tr",
      el("td", stream.name),
      cells.map((cell) => el("td.number", cell)),
    );
  };
  const columns = ["A second", "Events", "Keys ready", "Warming up", "Open", "Partitions", "Lag"];
  fill(streamTable, table(["Stream", ...columns.map(numeric)], streams.map(row)));
}

function showLists({ streams, open, ended, keys }) {
  const streamNote = ({ stream }) => streams.length > 1 && el("div.note", stream);
  const incidentEntry = (incident) =>
    listEntry(
      targetOf(incident),
      incident.kind,
      figure(incident.score),
      streamNote(incident),
      el("div.note", severityChip(incident), incident.story),
      el(
        "div.note",
        reasonText(incident),
        incident.opened.time && ` · ${timeText(Math.floor(incident.opened.time))}`,
      ),
    );
  const keyEntry = (row) => listEntry(row, null, row.score?.toFixed(1) ?? "warming up", streamNote(row));
  const section = (title, entries, none) => [el("h3", title), entries.length ? entries : el("p.note", none)];
  const state = JSON.stringify([open, ended, keys]);
  // Replacing an entry between the press and the release would swallow the click.
  if (state === listed || browser.list.matches(":active")) return;
  listed = state;
  browser.showList(
    section("Open incidents", open.map(incidentEntry), "None."),
    ended.length > 0 &&
      section("Ended lately", ended.slice(0, browser.search.value ? 100 : 10).map(incidentEntry)),
    section("Keys", keys.map(keyEntry), browser.search.value ? "No key matches." : "No events yet."),
    keys.length >= 100 && el("p.note", "Search to find other keys."),
  );
}

function showChart(target, chart) {
  const link = linkTo(target);
  const incident = chart?.incidents.find(({ id }) => id === target.incident);
  browser.markChosen(target);
  browser.showHeading(target, target.key !== null && target.stream, !chart && "no recent events are held");
  if (incident) {
    const latest = el("a", { href: linkTo({ ...target, incident: null }) }, "Go to the latest values");
    browser.heading.append(
      el("span", kindChip(incident.kind, reasonText(incident)), severityChip(incident), incident.story),
      latest,
    );
  }
  browser.timeline.node.hidden = !chart;
  if (!chart) return;
  browser.timeline.show(chart, link === charted);
  if (link !== charted) browser.timeline.select(incident, false);
  charted = link;
}

async function refresh() {
  const own = ++latestRefresh;
  let problem = null;
  try {
    const overview = await ask(
      `api/overview?${new URLSearchParams({ search: browser.search.value.trim() })}`,
    );
    const first = overview.open[0] ?? overview.keys[0];
    firstChoice ??= first && { stream: first.stream, key: first.key };
    const target = linked() ?? firstChoice;
    const chart = target && (await ask(`api/key?${linkTo(target).slice(1)}`));
    if (own !== latestRefresh) return;
    showStreams(overview.streams);
    showLists(overview);
    if (target) showChart(target, chart);
    if (overview.silent_workers)
      problem = `No answer from ${plural(overview.silent_workers, "worker")}, so some keys are missing.`;
  } catch (error) {
    problem = `The daemon does not answer (${error.message}). This is the last that was seen.`;
  }
  fill(trouble, problem).hidden = !problem;
}

async function poll() {
  if (!paused && !document.hidden) await refresh();
  setTimeout(poll, POLL_MILLISECONDS);
}

fill(browser.above, trouble, streamTable);
document.body.append(
  pageHeader("Live", "stream-outliers", el("div.statistics", statistics, pause)),
  browser.node,
);
addEventListener("hashchange", refresh);
poll();
