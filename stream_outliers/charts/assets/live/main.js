// The live page. While it is in view, it asks the daemon for the overview and the chosen key.

import { el, fill, patch } from "../common/dom.js";
import { pageHeader } from "../common/header.js";
import { exactly, land, linked, linkTo } from "../keys/address.js";
import { KeyBrowser } from "../keys/browser.js";
import { KeyChart } from "../keys/chart.js";
import { Health } from "./health.js";
import { lists, noteForRates, statistics, streamTable, sum, withLastKnown } from "./overview.js";

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 5000;

const browser = new KeyBrowser({ isLive: true, onsearch: () => refresh(), find });
const health = new Health();
const figures = el("div.statistics");
const streams = el("section.card.streams", { hidden: true });
const pause = el("button", { onclick: togglePause }, "Pause");
let isPaused = false;
let showing = null; // the overview, which stays while paused or unanswered
let latestRefresh = 0;

function togglePause() {
  isPaused = !isPaused;
  fill(pause, isPaused ? "Resume" : "Pause");
  refresh(isPaused);
}

/** The JSON at a path: null if there is none, and undefined if the daemon does not answer. */
async function ask(path) {
  try {
    const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    if (response.ok) return await response.json();
    return response.status === 404 ? null : undefined;
  } catch {
    return undefined;
  }
}

const askOverview = (search) => ask(`api/overview?${new URLSearchParams({ search })}`);

/** What Enter opens. It asks anew, since the list may still be that of an earlier search. */
async function find(name) {
  const overview = await askOverview(name);
  if (!overview?.streams.length) return null;
  const { keys, open, unwatched, ended } = overview;
  // A key that the page holds no events of is in no list, and another must not open in its place.
  const isEveryKeyListed =
    sum(overview, (s) => s.keys_ready + s.keys_warming - s.keys_charted) <= 0;
  const asTyped = { stream: linked()?.stream ?? overview.streams[0].name, key: name };
  return (
    exactly(name, [...keys, ...open, ...unwatched, ...ended]) ??
    (isEveryKeyListed ? keys[0] : asTyped)
  );
}

function showChart(target, sent) {
  const chart = sent && new KeyChart(sent);
  const chosen = chart?.incidents.find(({ id }) => id === target.incident);
  const isFleet = chart?.incidents.some(({ reason }) => reason === "fleet");
  const isDrawn = chart?.fields.length > 0;
  const isCutOff = isDrawn && chosen && chart.startOf(chosen) < chart.whole[0];
  browser.show(
    target,
    chart,
    target.key !== null && target.stream,
    isFleet && "many keys together",
    !isDrawn && !isFleet && "none of its events are held yet",
    target.incident && !chosen && "that incident is not known here",
    isCutOff && "the events at its opening are not held",
  );
}

/** With `onlyHealth`, the lists and the chart stay as they are. */
async function refresh(onlyHealth = false) {
  const own = onlyHealth ? latestRefresh : ++latestRefresh;
  const overview = await askOverview(browser.sought);
  const first = overview?.open.find(({ key }) => key !== null) ?? overview?.keys[0];
  if (first && !linked()) land(first);
  const target = linked();
  const link = target && linkTo(target, target.incident);
  const chart = overview && link && !onlyHealth ? await ask(`api/key?${link.slice(1)}`) : undefined;
  if (own !== latestRefresh) return;
  health.show(overview, isPaused);
  if (overview && !onlyHealth) {
    showing = withLastKnown(overview, showing);
    noteForRates(overview);
  }
  if (!showing) return;
  const { isBlind } = health;
  patch(figures, statistics(showing, isBlind));
  patch(streams, streamTable(showing, isBlind)).hidden = false;
  browser.showList(lists(showing, { isBlind, isSearch: browser.sought }));
  if (onlyHealth) return;
  if (chart !== undefined) showChart(target, chart);
  else if (target && link !== browser.link) browser.show(target, null, "no answer");
}

async function poll() {
  try {
    if (!document.hidden) await refresh(isPaused);
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
}

fill(browser.above, streams);
document.body.append(
  health.banner,
  el(
    "div.page",
    pageHeader(health.lastData, health.title, el("div.statistics", figures, pause)),
    browser.node,
  ),
);
addEventListener("hashchange", () => refresh());
document.addEventListener("visibilitychange", () => !document.hidden && refresh(isPaused));
poll();
