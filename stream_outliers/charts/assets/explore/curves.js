// The figures of `explore` that draw distances and scores.

import { pageData } from "../common/data.js";
import { bisect, clamp, count, extent, padded, plural, range, rounded } from "../common/numbers.js";
import { Span } from "../plot/span.js";
import { boxes, dashes, line, rings, wholeTicks } from "../plot/traces.js";
import { clusterInk, pick, rowPlot, scores } from "./rows.js";

const { eps } = pageData;

/** A plot of one distance for each of a run of rows, on a log scale if they vary much. */
function distancePlot(distances, { titles, traces, showsEps = true, place, hover, click, label }) {
  const positive = distances.filter((distance) => distance > 0).sort((a, b) => a - b);
  const most = Math.max(positive.at(-1) ?? 1, eps);
  const isLog = most > 20 * positive[positive.length >> 1];
  const floor = isLog ? Math.min(positive[Math.floor(positive.length / 100)], eps) / 1.5 : 0;
  const top = isLog ? most * (most / floor) ** 0.06 : most * 1.06;
  const stub = isLog ? floor * (top / floor) ** 0.015 : top * 0.015; // the least that shows
  // The first row of an ordering, which has no distance, is as far as can be.
  const height = (distance) => clamp(distance ?? most, floor, most);
  const indexAt = (plot, at) => clamp(Math.round(plot.placeOf(at)[0]), 0, distances.length - 1);
  const full = padded([-0.5, distances.length - 0.5], 0.005);
  return rowPlot({
    label,
    x: new Span(full, full, 5),
    figure: (plot) => ({
      xaxis: { title: titles[0], ...wholeTicks(plot.x.width, plot.right - plot.left) },
      yaxis: {
        title: titles[1],
        nticks: 7,
        ...(isLog ? { type: "log", range: [floor, top].map(Math.log10) } : { range: [0, top] }),
      },
      traces: [
        ...traces(plot, distances.map(height), [floor, stub]),
        ...(showsEps ? [dashes(full, [eps, eps], "ink")] : []),
      ],
      notes: () =>
        showsEps
          ? [
              {
                text: `eps = ${rounded(eps)}`,
                x: plot.left + 30,
                y: Math.max(plot.py(eps) - 10, plot.top + 10),
                ink: "ink",
              },
            ]
          : [],
    }),
    locate(plot, row) {
      const [index, distance] = place(row);
      return index >= 0 && { x: plot.px(index), y: plot.py(height(distance)) };
    },
    hover: (plot, at) => at && hover(indexAt(plot, at)),
    click: click && ((plot, at) => click(indexAt(plot, at))),
  }).node;
}

export function kDistances() {
  const { k_distances: distances, own_k_distances: own, k } = pageData;
  return distancePlot(distances, {
    label: "k-distance curve",
    titles: ["rows, the most alone last", `distance to neighbour ${k}`],
    traces: (_, heights) => [line([...heights.keys()], heights, "value", { width: 2 })],
    place: (row) => [Math.min(bisect(distances, own[row]), distances.length - 1), own[row]],
    hover: (index) =>
      `${plural(distances.length - bisect(distances, distances[index]), "row")} at about ${rounded(distances[index])} or more`,
  });
}

export function reachability() {
  const {
    rows,
    reachability: distances,
    clusters,
    outliers,
    cut_at_eps: showsEps,
  } = pageData.optics;
  const indices = [...rows.keys()];
  const traces = (plot, heights, [floor, stub]) => {
    const half = plot.x.width < (plot.right - plot.left) / 4 ? 0.42 : 0.5;
    const bar = (index) => [index - half, index + half, floor, Math.max(heights[index], stub)];
    const ringed = indices.filter((index) => outliers[index]);
    const [reached, first] = [true, false].map((is) =>
      indices.filter((index) => (distances[index] !== null) === is),
    );
    const bars = (own, opacity) =>
      [...Map.groupBy(own, (index) => clusterInk(clusters[index]))].map(([ink, alike]) =>
        boxes(alike.map(bar), ink, opacity),
      );
    return [
      ...bars(reached, 1),
      ...bars(first, 0.3),
      rings(
        ringed,
        ringed.map((index) => heights[index]),
        "outlier",
        8,
      ),
    ];
  };
  return distancePlot(distances, {
    label: "OPTICS reachability plot",
    titles: ["rows, in the order of OPTICS", "reachability"],
    traces,
    showsEps,
    place(row) {
      const index = rows.indexOf(pageData.rows[row]);
      return [index, distances[index]];
    },
    hover: (index) =>
      `row ${count(rows[index])}: ${distances[index] === null ? "the first visited" : `about ${rounded(distances[index])}`}`,
    click(index) {
      const row = pageData.rows.indexOf(rows[index]);
      pick(row < 0 ? null : row);
    },
  });
}

/** The line in use comes last. */
export const isInUse = (index) => index === pageData.histogram.lines.length - 1;
export const lineInk = (index) => (isInUse(index) ? "outlier" : ["cluster-2", "cluster-3"][index]);

export function histogram() {
  const { logarithmic, edges, counts, outliers, lines } = pageData.histogram;
  const place = logarithmic ? Math.log10 : (score) => score;
  const tallest = extent(counts)[1];
  const isSteep = tallest > 60; // then a lone outlier's bar would vanish on a linear scale
  const [floor, top] = isSteep ? [0.5, tallest ** 1.1] : [0, tallest * 1.1];
  const inRange = (score) => Math.max(score, edges[0]);
  const bars = (heights, ink) =>
    boxes(
      [...heights.keys()]
        .filter((bin) => heights[bin])
        .map((bin) => [
          edges[bin],
          edges[bin + 1] - 0.12 * (edges[bin + 1] - edges[bin]),
          floor,
          heights[bin],
        ]),
      ink,
    );
  const upright = ([, score], index) => {
    const ends = [
      [inRange(score), inRange(score)],
      [floor, top],
    ];
    return isInUse(index)
      ? line(...ends, lineInk(index), { width: 2 })
      : dashes(...ends, lineInk(index), 1.5);
  };
  return rowPlot({
    label: "Histogram of the scores",
    x: new Span(padded(extent(edges.map(place)), 0.03)),
    figure: (plot) => ({
      xaxis: {
        title: "score",
        type: logarithmic ? "log" : "linear",
        nticks: Math.max((plot.right - plot.left) / 70, 3) | 0,
      },
      yaxis: {
        title: "rows",
        ...(isSteep
          ? {
              type: "log",
              range: [floor, top].map(Math.log10),
              nticks: 1 + Math.ceil(Math.log10(top)),
            }
          : { range: [0, top], ...wholeTicks(top, 500) }),
      },
      traces: [bars(counts, "value"), bars(outliers, "outlier"), ...lines.map(upright)],
      notes() {
        const x = plot.px(inRange(pageData.line));
        const side = x > plot.right - 90 ? "right" : "left";
        const note = {
          text: "line in use",
          x: x + (side === "left" ? 4 : -4),
          y: plot.top + 11,
          ink: "outlier",
          side,
        };
        return x >= plot.left && x <= plot.right ? [note] : [];
      },
    }),
    locate(plot, row) {
      const bin = clamp(bisect(edges, scores[row]) - 1, 0, counts.length - 1);
      return { x: plot.px(0.56 * edges[bin] + 0.44 * edges[bin + 1]), y: plot.py(counts[bin]) };
    },
    hover(plot, at) {
      const bin = at ? bisect(edges.map(place), plot.placeOf(at)[0]) - 1 : -1;
      return (
        bin in counts && `${plural(counts[bin], "row")} from ${range(edges[bin], edges[bin + 1])}`
      );
    },
  }).node;
}
