// A series of any length as a few points for each pixel, with every extreme among them.

import { bisect, extent } from "../common/numbers.js";
import { areas, dots, line } from "../plot/traces.js";

const GAP_IN_STEPS = 12;

/** A step in `x` that few of the series' steps exceed. */
function usualStep(x) {
  const stride = Math.ceil(x.length / 2000);
  const steps = [];
  for (let index = 1; index < x.length; index += stride) steps.push(x[index] - x[index - 1]);
  return steps.sort((a, b) => a - b)[Math.floor(steps.length * 0.97)] ?? 0;
}

/** Amounts have a band that reaches many times higher than most values, but not below 0. */
export function holdsAmounts(series) {
  const { value, low, high } = series;
  series.least ??= extent(value)[0];
  series.amounts ??=
    series.least > 0 &&
    high?.filter((top, index) => low[index] >= 0 && top > 5 * value[index]).length >
      value.length / 2;
  return series.amounts;
}

/**
 * The points in view, and one to each side, merged wherever they share a pixel. Of each column,
 * `least`, `most` and `outside` are indices, and `low` and `high` are the band.
 */
export function pixelColumns(plot, series) {
  const { x, value, low, high } = series;
  series.step ??= usualStep(x);
  const [from, to] = plot.x.shown;
  const pixel = (to - from) / (plot.right - plot.left);
  const gap = Math.max(GAP_IN_STEPS * series.step, 8 * pixel);
  const end = Math.min(bisect(x, to) + 1, x.length);
  const columns = [];
  let column = null;
  for (let index = Math.max(bisect(x, from) - 1, 0); index < end; index++) {
    const [number, y] = [Math.floor((x[index] - from) / pixel), value[index]];
    if (number !== column?.number) {
      const afterGap = !column || x[index] - x[index - 1] > gap;
      column = {
        number,
        x: x[index],
        afterGap,
        least: index,
        most: index,
        low: null,
        high: null,
        outside: null,
      };
      columns.push(column);
    }
    if (y < value[column.least]) column.least = index;
    if (y > value[column.most]) column.most = index;
    if (!low || (low[index] === null && high[index] === null)) continue;
    const [floor, ceiling] = [low[index] ?? y, high[index] ?? y];
    if (column.low === null || floor < column.low) column.low = floor;
    if (column.high === null || ceiling > column.high) column.high = ceiling;
    if (y < floor || y > ceiling) column.outside = index;
  }
  return columns;
}

/** `within` keeps a value near enough to the axis for it to be drawn. A `window` makes steps. */
export function bandTrace(columns, within, window = 0) {
  const runs = [];
  columns.forEach((column, index) => {
    if (column.low === null) return;
    if (column.afterGap || columns[index - 1].low === null) runs.push([]);
    if (window) runs.at(-1).push({ ...column, x: column.x - window });
    runs.at(-1).push(column);
  });
  const outline = (there, back) =>
    runs.flatMap((run) => [...run.map(there), ...run.map(back).reverse(), null]);
  const across = ({ x }) => x;
  const heights = outline(
    ({ high }) => within(high),
    ({ low }) => within(low),
  );
  return areas(outline(across, across), heights, "band");
}

/** The line, with dots on the points that are few, alone, or outside the band. */
export function valueTraces(plot, series, columns, ink, height = (value) => value, window = 0) {
  const sparse = columns.length < (plot.right - plot.left) / 7;
  const path = columns.flatMap(({ afterGap, least, most }) => [
    ...(afterGap ? [null] : []),
    ...new Set(extent([least, most])),
  ]);
  const alone = columns.filter(
    ({ afterGap }, index) => afterGap && (columns[index + 1]?.afterGap ?? true),
  );
  const at = (indices) => [
    indices.map((index) => (index === null ? null : series.x[index])),
    indices.map((index) => (index === null ? null : height(series.value[index]))),
  ];
  return [
    line(...at(path), ink, { width: sparse ? 1.4 : 1, shape: window ? "vh" : "linear" }),
    dots(...at((sparse && !window ? columns : alone).map(({ most }) => most)), ink, 3.5),
    dots(...at(columns.map(({ outside }) => outside).filter((index) => index !== null)), ink, 4.5),
  ];
}

/** What the key's group did. */
export function peersTrace({ x, peers }, columns) {
  const path = columns.flatMap(({ afterGap, most }) => [...(afterGap ? [null] : []), most]);
  const across = path.map((index) => (index === null ? null : x[index]));
  const up = path.map((index) => (index === null ? null : peers[index]));
  return line(across, up, "muted", { dash: "3px,2px", width: 1.2 });
}

/** The index of the point nearest the pointer, so that a spike one pixel wide can be read. */
export function pointNear(plot, { x, value }, at, height) {
  const reach = matchMedia("(pointer: coarse)").matches ? 10 : 4;
  const [[from], [to]] = [-reach, reach].map((pixels) => plot.placeOf({ ...at, x: at.x + pixels }));
  const end = Math.min(bisect(x, to) + 1, x.length);
  let [best, least] = [0, Infinity];
  for (let index = Math.max(bisect(x, from) - 1, 0); index < end; index++) {
    const across = Math.abs(plot.px(x[index]) - at.x);
    const down = Math.abs(plot.py(height(value[index])) - at.y);
    const gap = Math.max(across - reach, 0) * 1e4 + down + across * 1e-3;
    if (gap < least) [best, least] = [index, gap];
  }
  return best;
}
