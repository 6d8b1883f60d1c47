// Scatter plots of the explored rows.

import { pageData } from "../common/data.js";
import { clamp, extent, padded } from "../common/numbers.js";
import { LETTER_WIDTH } from "../plot/plot.js";
import { Span } from "../plot/span.js";
import { dots, rings } from "../plot/traces.js";
import { clusterInk, clusters, describeRow, everyRow, isOutlier, pick, rowPlot } from "./rows.js";

const FAR_OUT = 8;
const EDGE = 7;
const MOST_NAMED = 10;

export const isCrowded = pageData.outlier_count > 40;
export const closeUps = new Map();

/** The range of some positions. If a few lie so far out as to flatten the rest, it starts closer. */
export function spanOf(positions, margin) {
  const full = padded(extent(positions), margin);
  const ordinary = positions
    .filter((at, row) => at !== null && !isOutlier(row))
    .sort((a, b) => a - b);
  const few = Math.floor(ordinary.length / 100);
  const [low, high] = [ordinary[few], ordinary.at(-1 - few)];
  const reach = high - low;
  if (!(reach > 0 && full[1] - full[0] > FAR_OUT * reach)) return new Span(full);
  const closeUp = padded(
    extent(positions.filter((at) => at > low - reach && at < high + reach)),
    0.12,
  );
  const span = new Span(full, closeUp, reach * 1e-9);
  closeUps.set(span, closeUp);
  return span;
}

export function showFarRows(wanted) {
  for (const [span, closeUp] of closeUps) {
    span.home = wanted ? span.full : closeUp;
    span.reset();
  }
}

/**
 * A plot of the rows at `xs` and `ys`. `marks(rows, at)` gives their traces, where `at(rows)` is
 * their x and y. `extras(plot)` gives more traces, and `labels(plot)` text to fit in, if it can.
 */
export function scatter(
  xs,
  ys,
  { marks = clusterDots(6), extras, labels, named, xaxis, yaxis, ...options },
) {
  const known = everyRow.filter((row) => xs[row] !== null && ys[row] !== null);
  const at = (rows) => [rows.map((row) => xs[row]), rows.map((row) => ys[row])];
  const isInView = ({ x, y }, row) =>
    xs[row] === clamp(xs[row], ...x.shown) && ys[row] === clamp(ys[row], ...y.shown);

  /** An outlier that is out of view stays at the edge. */
  const locate = (plot, row) => {
    if (xs[row] === null || ys[row] === null) return null;
    const [x, y] = [plot.px(xs[row]), plot.py(ys[row])];
    if (!isOutlier(row) || isInView(plot, row)) return { x, y };
    return {
      x: clamp(x, plot.left + EDGE, plot.right - EDGE),
      y: clamp(y, plot.top + EDGE, plot.bottom - EDGE),
    };
  };
  const rowNear = (plot, pointer) => {
    let [best, least] = [null, 14];
    for (const row of known) {
      const { x, y } = locate(plot, row);
      const gap = Math.hypot(x - pointer.x, y - pointer.y) - (isOutlier(row) ? 2 : 0);
      if (gap <= least) [best, least] = [row, gap];
    }
    return best;
  };
  const outlierNames = (plot) =>
    pageData.worst
      .slice(0, MOST_NAMED)
      .filter(([row]) => isOutlier(row) && locate(plot, row))
      .map(([row]) => {
        const { x, y } = locate(plot, row);
        const side = x > plot.right - 60 ? -1 : 1;
        return {
          text: String(pageData.rows[row]),
          x: x + 12 * side,
          y: y - 7,
          ink: "outlier",
          side,
        };
      });

  return rowPlot({
    x: options.x ?? spanOf(xs, 0.07),
    y: options.y ?? spanOf(ys, 0.1),
    locate,
    figure(plot) {
      const inView = known.filter((row) => isInView(plot, row));
      const beyond = known.filter((row) => isOutlier(row) && !isInView(plot, row));
      const nticks = (pixels, each) => Math.max(pixels / each, 3) | 0;
      return {
        xaxis: { nticks: nticks(plot.right - plot.left, 70), ...xaxis },
        yaxis: { nticks: nticks(plot.bottom - plot.top, 36), ...yaxis },
        traces: [...marks(inView, at), arrowheads(plot, ...at(beyond)), ...(extras?.(plot) ?? [])],
        notes: () =>
          withoutCollisions(plot, [
            ...(labels?.(plot) ?? []),
            ...(named ? outlierNames(plot) : []),
          ]),
      };
    },
    hover(plot, pointer) {
      const row = pointer && rowNear(plot, pointer);
      return row !== null && describeRow(row);
    },
    click: (plot, pointer) => pick(rowNear(plot, pointer)),
    ...options,
  });
}

/** At the edge, pointing the way to each of these positions. */
function arrowheads(plot, xs, ys) {
  const pixels = [plot.right - plot.left, plot.bottom - plot.top];
  const [x, y] = [xs, ys].map((positions, axis) => {
    const { shown, width } = plot.spans[axis];
    const perPixel = width / pixels[axis];
    const edges = positions.map((at) =>
      clamp(at, shown[0] + EDGE * perPixel, shown[1] - EDGE * perPixel),
    );
    return { edges, beyond: positions.map((at, index) => (at - edges[index]) / perPixel) };
  });
  const angle = x.beyond.map(
    (across, index) => (Math.atan2(across, y.beyond[index]) * 180) / Math.PI,
  );
  return dots(x.edges, y.edges, "outlier", 9, { symbol: "triangle-up", angle });
}

export function clusterDots(usualSize) {
  const size = everyRow.length > 500 ? usualSize * 0.7 : usualSize;
  return (rows, at) => [
    ...[...Map.groupBy(rows, (row) => clusterInk(clusters[row]))].map(([ink, own]) => ({
      ...dots(...at(own), ink, size),
      opacity: 0.75,
    })),
    rings(...at(rows.filter(isOutlier)), "outlier", size + (isCrowded ? 1 : 5)),
  ];
}

/** Labels in order of importance, each only where no earlier one lies. `side` is 1 for the right. */
function withoutCollisions(plot, labels) {
  const [taken, room] = [[], Math.min((plot.right - plot.left) / 2.5, 160)];
  return labels.flatMap(({ text, x, y, ink, side }) => {
    const width = Math.min(text.length * LETTER_WIDTH + 4, room);
    const left = clamp(side > 0 ? x : x - width, plot.left + 2, plot.right - width - 2);
    const isClear = (top) =>
      taken.every(
        (each) => left > each.right || left + width < each.left || Math.abs(top - each.top) >= 15,
      );
    const top = [0, 15, -15]
      .map((shift) => clamp(y + shift, plot.top + 9, plot.bottom - 9))
      .find(isClear);
    if (top === undefined || x < plot.left - 20 || x > plot.right + 20) return [];
    taken.push({ left, right: left + width, top });
    return [
      {
        text,
        x: side > 0 ? left : left + width,
        y: top,
        ink,
        room,
        side: side > 0 ? "left" : "right",
      },
    ];
  });
}
