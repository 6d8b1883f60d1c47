// The figures of `explore` that draw the rows themselves.

import { pageData } from "../common/data.js";
import { el } from "../common/dom.js";
import { clamp, extent } from "../common/numbers.js";
import { colour } from "../plot/plot.js";
import { dots, line } from "../plot/traces.js";
import { fields, isOutlier, values } from "./rows.js";
import { clusterDots, isCrowded, scatter, spanOf } from "./scatter.js";

export const MOST_PAIRED = innerWidth < 600 ? 3 : 5;
const MOST_ARROWS = 8;

const titled = (across, up) => ({ xaxis: { title: across }, yaxis: { title: up } });

/** The plane that shows most: the rows in order for one field, two fields, or else the PCA's. */
function bestPlane() {
  if (fields.length === 1) return [pageData.rows, values[0], titled("row", fields[0])];
  if (fields.length === 2) return [...values, titled(...fields)];
  return [...pageData.pca.positions, componentTitles()];
}

function componentTitles() {
  const title = (share, axis) =>
    `component ${axis + 1} (${Math.round(100 * share)}% of the variance)`;
  return titled(...pageData.pca.shares.map(title));
}

export function bubbles() {
  const [xs, ys, titles] = bestPlane();
  const excess = pageData.lof.map((factor) => Math.log(Math.max(factor, 1)));
  const largest = clamp(extent(excess)[1], Math.log(2), Math.log(10));
  const size = (row) => 4 + (isCrowded ? 22 : 40) * Math.min(excess[row] / largest, 1);
  const marks = (rows, at) => {
    const [outliers, others] = [rows.filter(isOutlier), rows.filter((row) => !isOutlier(row))];
    const bubble = (own, ink) =>
      dots(...at(own), "veil", own.map(size), {
        color: `${colour(ink)}14`,
        line: { color: colour(ink), width: 1 },
      });
    return [
      { ...bubble(others, "value"), opacity: 0.6 },
      bubble(outliers, "outlier"),
      dots(...at(outliers), "outlier", 3),
    ];
  };
  return scatter(xs, ys, { label: "LOF bubbles", marks, named: true, ...titles }).node;
}

export function biplot() {
  const { positions, loadings } = pageData.pca;
  const length = (field) => Math.hypot(...loadings[field]);
  const longest = [...fields.keys()].sort((a, b) => length(b) - length(a)).slice(0, MOST_ARROWS);
  const tips = ({ spans }) => {
    const room = (part, axis) => Math.abs(spans[axis].home[part > 0 ? 1 : 0] / part);
    const stretch = 0.75 * Math.min(...longest.flatMap((field) => loadings[field].map(room)));
    return longest.map((field) => loadings[field].map((part) => part * stretch));
  };
  const extras = (plot) =>
    tips(plot).map(([x, y]) => ({
      ...line([0, x], [0, y], "ink"),
      mode: "lines+markers",
      marker: {
        symbol: "arrow",
        angleref: "previous",
        size: [0, 9],
        opacity: 1,
        line: { width: 0 },
      },
    }));
  const labels = (plot) =>
    tips(plot).map(([x, y], index) => {
      const side = x >= 0 ? 1 : -1;
      return {
        text: fields[longest[index]],
        x: plot.px(x) + 4 * side,
        y: plot.py(y),
        ink: "ink",
        side,
      };
    });
  return scatter(...positions, {
    label: "PCA biplot",
    extras,
    labels,
    named: true,
    ...componentTitles(),
  }).node;
}

/** Each pair of fields once. Of many fields, those in which the worst rows lie farthest out. */
export function pairs() {
  if (fields.length < 3) {
    const [xs, ys, titles] = bestPlane();
    return scatter(xs, ys, { label: "Clusters", ...titles }).node;
  }
  const blame = (field) =>
    pageData.worst.filter(([, why]) => why.startsWith(`${fields[field]} is `)).length;
  const chosen = [...fields.keys()]
    .sort((a, b) => blame(b) - blame(a))
    .slice(0, MOST_PAIRED)
    .sort((a, b) => a - b);
  const spans = chosen.map((field) => spanOf(values[field], 0.08));
  const size = chosen.length - 1;
  const [left, bottom] = [58, 38]; // the room for labels in the first column and the last row
  const others = "1fr ".repeat(size - 1);
  const withRoom = (pixels) => `calc((100% - ${pixels}px) / ${size} + ${pixels}px)`;
  const grid = el("div.pairs");
  grid.style.gridTemplate = `${others} ${withRoom(bottom)} / ${withRoom(left)} ${others}`;
  for (let down = 1; down <= size; down++) {
    for (let across = 0; across < down; across++) {
      const [xName, yName] = [fields[chosen[across]], fields[chosen[down]]];
      const { node } = scatter(values[chosen[across]], values[chosen[down]], {
        label: `${yName} against ${xName}`,
        marks: clusterDots(4.6),
        x: spans[across],
        y: spans[down],
        margin: { l: across === 0 ? left + 4 : 4, r: 4, b: down === size ? bottom + 4 : 4 },
        xaxis: down === size ? { title: xName } : { showticklabels: false },
        yaxis: across === 0 ? { title: yName } : { showticklabels: false },
      });
      node.style.gridArea = `${down} / ${across + 1}`;
      grid.append(node);
    }
  }
  return grid;
}
