// What the timeline's plots draw: a field with its band, and the score.

import { bisect, clamp, extent, padded, rounded, roundUp } from "../common/numbers.js";
import { timeTicks } from "../common/time.js";
import { colour } from "../plot/plot.js";
import { boxes, dashes, dots, ticksAt, wholeTicks } from "../plot/traces.js";
import { isToBlame } from "./chart.js";
import { bandTrace, holdsAmounts, peersTrace, pixelColumns, valueTraces } from "./series.js";

export const KINDS = ["point", "contextual", "collective"];
const LABEL_INKS = { found: "found", missed: "missed", "not counted": "noise" };

const same = (value) => value;

/** Linear up to the alert line, and logarithmic above it. */
export const squeezed = (score) => (score <= 1 ? score : 1 + Math.log(score));

export function fieldFigure(plot, chart, series, chosen) {
  const columns = pixelColumns(plot, series);
  const isLog = holdsAmounts(series);
  const [toAxis, fromAxis] = isLog
    ? [(y) => Math.log10(Math.max(y, series.least / 10)), (y) => 10 ** y]
    : [same, same];
  const range = heightRange(plot, series, columns, toAxis);
  const atShare = (share) => fromAxis(range[0] + share * (range[1] - range[0]));
  const [floor, ceiling] = [atShare(-1), atShare(2)];
  const isWide = chart.window * (plot.right - plot.left) > 3 * plot.x.width;
  const window = isWide ? chart.window : 0;
  return {
    xaxis: xAxis(plot, chart),
    yaxis: {
      type: isLog ? "log" : "linear",
      range,
      nticks: Math.max((plot.bottom - plot.top) / 34, 5) | 0,
    },
    traces: [
      bandTrace(columns, (y) => clamp(y, floor, ceiling), window),
      ...periods(plot, chart, chosen, atShare, (incident) => isToBlame(incident, series.name)),
      ...(series.peers ? [peersTrace(series, columns)] : []),
      ...valueTraces(plot, series, columns, "value", same, window),
      ...openings(chart, series, chosen),
    ],
  };
}

export function scoreFigure(plot, chart, chosen) {
  const columns = pixelColumns(plot, chart.score);
  const highest = extent([1.35, ...columns.map(({ most }) => chart.score.value[most])])[1];
  const top = 1.12 * squeezed(highest);
  const round = roundUp(highest / 2.5);
  const scores = top > 3.5 ? [1, round] : round > 2 ? [0, 1, round] : [0, 1];
  return {
    xaxis: xAxis(plot, chart),
    yaxis: {
      range: [0, top],
      ...ticksAt(scores.map((n) => [squeezed(n), n < 1e6 ? rounded(n) : n.toExponential(0)])),
    },
    traces: [
      ...periods(
        plot,
        chart,
        chosen,
        (share) => share * top,
        () => true,
      ),
      ...valueTraces(plot, chart.score, columns, "muted", squeezed),
      dashes(plot.x.shown, [1, 1], "point"),
    ],
  };
}

/** The point of a series at which an incident opened, if the series is to blame. */
export function openingIn(chart, series, incident) {
  const x = chart.startOf(incident);
  const index = bisect(series.x, x - 1e-6);
  const isThere = Math.abs(series.x[index] - x) < 1e-5 && isToBlame(incident, series.name);
  return isThere ? { x, y: series.value[index] } : null;
}

function xAxis({ x, left, right }, { timed, zone }) {
  if (!timed) return wholeTicks(x.width, right - left);
  return ticksAt(timeTicks(x.shown, clamp((right - left) / (x.width < 6 ? 100 : 66), 2, 12), zone));
}

function heightRange({ x }, { value, peers }, columns, toAxis) {
  const inView = columns.filter((column) => column.x >= x.shown[0] && column.x <= x.shown[1]);
  const seen = inView.length > 1 ? inView : columns;
  const [least, most] = extent(
    seen.flatMap((column) => [value[column.least], value[column.most]]),
  ).map(toAxis);
  const band = seen.filter(({ low }) => low !== null).flatMap(({ low, high }) => [low, high]);
  const group = seen.map(({ most }) => peers?.[most] ?? null).filter((y) => y !== null);
  const [low, high] = extent([least, most, ...[...band, ...group].map(toAxis)]);
  // A very wide band must not flatten the values.
  const reach = 1.5 * (most - least) || Infinity;
  return padded(
    seen.length ? [Math.max(low, least - reach), Math.min(high, most + reach)] : [],
    0.08,
  );
}

/** Incidents as shaded stretches, and labelled events as a bar along the bottom. */
function periods(plot, chart, chosen, atShare, isBlamed) {
  const [from, to] = plot.x.shown;
  const [across, up] = [plot.x.width / (plot.right - plot.left), 1 / (plot.bottom - plot.top)];
  const layers = new Map();
  const shade = ([start, end], bottom, top, ink, opacity) => {
    if (start === null || !(end >= from && start <= to)) return;
    const extra = Math.max(3 * across - (end - start), 0) / 2;
    const name = `${ink} ${opacity}`;
    if (!layers.has(name)) layers.set(name, [[], ink, opacity]);
    const [sides] = layers.get(name);
    const [left, right] = [Math.max(start - extra, from), Math.min(end + extra, to)];
    const before = sides.at(-1);
    // Stretches that touch become one, so that there are never more than pixels.
    if (before && left >= before[0] && left <= before[1]) before[1] = Math.max(before[1], right);
    else sides.push([left, right, atShare(bottom), atShare(top)]);
  };
  for (const incident of chart.items) {
    const [period, ink] = [chart.extentOf(incident), incident.kind ?? "missed"];
    const opacity = (isBlamed(incident) ? 0.13 : 0.05) * (incident === chosen ? 1.6 : 1);
    if (incident.kind || incident === chosen) shade(period, 0, 1, ink, opacity);
    if (incident.kind && isBlamed(incident)) shade(period, 1 - 3 * up, 1, ink, 1);
  }
  for (const { first, last, verdict } of chart.labelled) {
    shade(extent([chart.at(first), chart.at(last)]), 0, 5 * up, LABEL_INKS[verdict], 1);
  }
  return [...layers.values()].map((layer) => boxes(...layer));
}

function openings(chart, series, chosen) {
  const marks = chart.incidents
    .map((incident) => ({ ...openingIn(chart, series, incident), incident }))
    .filter(({ x }) => x !== undefined);
  return [...Map.groupBy(marks, ({ incident }) => incident.kind)].map(([kind, own]) =>
    dots(
      own.map(({ x }) => x),
      own.map(({ y }) => y),
      kind,
      own.map(({ incident }) => (incident === chosen ? 13 : 9)),
      { line: { color: colour("card"), width: 1.5 } },
    ),
  );
}
