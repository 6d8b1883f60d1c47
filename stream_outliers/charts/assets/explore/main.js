// The report of `explore`: the outliers as a table, then the figures.

import { pageData } from "../common/data.js";
import { el, legendItem, numeric, table } from "../common/dom.js";
import { pageHeader, setTitle, statistic } from "../common/header.js";
import { count, exact, extent, plural, rounded } from "../common/numbers.js";
import { gestureHelp } from "../plot/gestures.js";
import { histogram, isInUse, kDistances, lineInk, reachability } from "./curves.js";
import { biplot, bubbles, MOST_PAIRED, pairs } from "./figures.js";
import {
  CLUSTER_COLOURS,
  clusterInk,
  clusters,
  everyRow,
  fields,
  isOutlier,
  pick,
  scores,
  values,
} from "./rows.js";
import { closeUps, showFarRows } from "./scatter.js";

const MOST_COLUMNS = 8;
const TERMS = {
  LOF: "the local outlier factor: how many times denser a row's neighbours lie than it does",
  KNN: "the distance to the k-th nearest neighbour",
  MOD: "mean-shift outlier detection: how far a row moves toward its neighbours",
  SD: "the standard deviation",
  MAD: "the median absolute deviation, a spread that outliers hardly move",
  IQR: "the interquartile range",
  "2T": "two-stage thresholding: drop the scores past the line and draw it again, so that outliers cannot hold it up",
  "the quiet line": "the default: a line that a clean table of this shape stays under",
};

/** Spells out the terms that occur in some words. */
function glossary(words) {
  const used = Object.keys(TERMS).filter((term) => new RegExp(`\\b${term}\\b`).test(words));
  return used.map((term) => [
    " ",
    el("b", `${term[0].toUpperCase()}${term.slice(1)}`),
    ` is ${TERMS[term]}.`,
  ]);
}

function inked(ink, words, shape = "dot") {
  const item = legendItem(shape, words);
  item.style.setProperty("--kind", `var(--${ink})`);
  return item;
}

function clusterLegend(labels) {
  const found = extent(labels)[1] + 1;
  const named = Array.from({ length: Math.min(found, CLUSTER_COLOURS) }, (_, cluster) => cluster);
  return [
    named.map((cluster) => inked(clusterInk(cluster), `cluster ${cluster + 1}`)),
    found > CLUSTER_COLOURS && el("span", `and ${count(found - CLUSTER_COLOURS)} smaller`),
    labels.includes(-1) && inked("noise", "in no cluster"),
    legendItem("outlier"),
  ];
}

function card(title, explanation, content, legend, look = "section.card") {
  return el(
    look,
    el("h2", title),
    el("p.note", explanation),
    content,
    legend && el("div.legend", legend),
  );
}

function worstRows() {
  const { worst, outlier_count: outliers, context, method, rule } = pageData;
  const columns = fields.length > MOST_COLUMNS ? [] : fields;
  const line = ([row, why]) => {
    const node = el(
      "tr",
      { onclick: () => pick(row) },
      el("td.number", el("button.link", count(pageData.rows[row]))),
      el(`td.number.peak.${isOutlier(row) ? "trouble" : "note"}`, rounded(scores[row])),
      el(isOutlier(row) ? "td.story" : "td.story.note", !isOutlier(row) && "Below the line: ", why),
      context.map(([, cells]) => el("td.context", cells[row])),
      columns.map((_, field) => el("td.number.value", exact(values[field][row]))),
    );
    node.dataset.row = row;
    return node;
  };
  const headings = [
    numeric("Row"),
    numeric("Score"),
    "What stands out most",
    ...context.map(([name]) => name),
    ...columns.map(numeric),
  ];
  return card(
    outliers ? plural(outliers, "outlier") : "No outliers",
    [
      `Scored by ${method}, and cut at ${rounded(pageData.line)} by ${rule}.`,
      glossary(`${method} ${rule}`),
      outliers > worst.length && ` These are the worst ${count(worst.length)}.`,
      " Rows count from 0. Choose one to ring it in every figure.",
    ],
    table(headings, worst.map(line)),
    null,
    "section.card.worst",
  );
}

function farRowsSwitch() {
  const box = el("input", { type: "checkbox", onchange: () => showFarRows(box.checked) });
  const note = el(
    "span.note",
    " Otherwise, outliers that lie very far out are arrowheads at the edge.",
  );
  return el("p.card", el("label", box, " Show the full range."), note);
}

function linesCard() {
  const { lines } = pageData.histogram;
  const item = ([name, line, above], index) => {
    const words = `${name}: ${rounded(line)}, ${count(above)} above`;
    return inked(
      lineInk(index),
      isInUse(index) ? el("b", `In use: ${words}`) : words,
      isInUse(index) ? "value" : "dashed",
    );
  };
  return card(
    "Scores and lines",
    [
      "Rows past the solid line are outliers.",
      lines.length > 1 && " Dashed lines are only for comparison.",
    ],
    histogram(),
    [lines.map(item).reverse(), el("p", glossary(lines.map(([name]) => name).join(" ")))],
  );
}

const byClustering = `Colours are the clusters of ${pageData.clustering}, with MinPts = ${pageData.k + 1}.`;
const figures = [
  card(
    "LOF bubbles",
    "The larger the bubble, the more alone a row is beside its own neighbours.",
    bubbles(),
    [inked("value", "row"), legendItem("outlier", "outlier, with its row number")],
  ),
  linesCard(),
  pageData.pca &&
    card(
      "PCA biplot",
      "The plane in which the ordinary rows vary most. Arrows show how each field pulls.",
      biplot(),
      clusterLegend(clusters),
    ),
  card(
    "k-distance curve",
    "Left of the knee, rows lie in clusters. DBSCAN's radius, eps, is dashed.",
    kDistances(),
  ),
  card(
    `${fields.length > 2 ? "Pairs of fields" : "Rows"} by cluster`,
    [
      byClustering,
      fields.length > MOST_PAIRED &&
        ` These are the ${MOST_PAIRED} fields in which outliers stand out most often.`,
    ],
    pairs(),
    clusterLegend(clusters),
    fields.length === 1 ? "section.card" : "section.card.wide",
  ),
  card(
    "OPTICS reachability",
    `A valley is a dense group, and peaks are gaps or rows that lie alone. ${byClustering}`,
    reachability(),
    clusterLegend(pageData.optics.clusters),
    "section.card.wide",
  ),
];
const statistics = el(
  "div.statistics",
  statistic(count(pageData.row_count), "rows"),
  pageData.rejected > 0 && statistic(count(pageData.rejected), "rejected"),
  statistic(count(fields.length), fields.length === 1 ? "field" : "fields"),
  statistic(
    count(pageData.outlier_count),
    legendItem("outlier", pageData.outlier_count === 1 ? "outlier" : "outliers"),
  ),
);
const sampled =
  everyRow.length < pageData.row_count &&
  `The figures draw ${count(everyRow.length)} rows: a random sample, and the worst outliers. The histogram counts all.`;
setTitle(pageData.title);
document.body.append(
  pageHeader("stream-outliers explore", pageData.title, statistics),
  el(
    "main",
    worstRows(),
    closeUps.size > 0 && farRowsSwitch(),
    el("div.figures", figures),
    el("p.note.help", gestureHelp(), sampled),
  ),
);
