// The explored rows, and the one that is picked. A row is its index among those drawn.

import { pageData } from "../common/data.js";
import { el } from "../common/dom.js";
import { count, exact, rounded } from "../common/numbers.js";
import { Plot } from "../plot/plot.js";

export const CLUSTER_COLOURS = 8;
const MOST_FIELDS_IN_A_TOOLTIP = 10;

export const { fields, values, scores, clusters } = pageData;
export const everyRow = [...scores.keys()];
export const isOutlier = (row) => scores[row] > pageData.line;
export const clusterInk = (cluster) =>
  cluster < 0 ? "noise" : `cluster-${cluster % CLUSTER_COLOURS}`;

const reasons = new Map(pageData.worst);
const plots = [];
let picked = null;

export function pick(row) {
  picked = row;
  for (const line of document.querySelectorAll("tr[data-row]")) {
    line.ariaCurrent = Number(line.dataset.row) === row;
  }
  for (const plot of plots) if (plot.axes) plot.painted(plot);
}

/** A plot that rings the picked row, at the pixel that `locate(plot, row)` gives. */
export function rowPlot({ locate, ...options }) {
  const plot = new Plot({
    margin: { l: 62, b: 42 },
    painted: () => plot.pin("ring", picked !== null && locate(plot, picked)),
    tap: options.click,
    ...options,
  });
  plots.push(plot);
  return plot;
}

export function describeRow(row) {
  const cell = (name, text) => el("tr", el("td.note", name), el("td", text));
  return [
    el("b", `row ${count(pageData.rows[row])}`, isOutlier(row) && el("span.trouble", " · outlier")),
    el(
      "table",
      cell("score", `≈ ${rounded(scores[row])}`),
      cell("cluster", clusters[row] < 0 ? "none" : clusters[row] + 1),
      pageData.context.map(([name, cells]) => cell(name, cells[row])),
      fields
        .slice(0, MOST_FIELDS_IN_A_TOOLTIP)
        .map((name, field) => cell(name, exact(values[field][row]))),
    ),
    reasons.has(row) && el("p", reasons.get(row)),
  ];
}
