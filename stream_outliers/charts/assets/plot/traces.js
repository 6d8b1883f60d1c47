// Plotly's traces, in the pages' colours. A null in `x` and `y` breaks a line.

import { colour } from "./plot.js";

export const line = (x, y, ink, look = {}) => ({
  x,
  y,
  mode: "lines",
  line: { color: colour(ink), width: 1, ...look },
});

export const dashes = (x, y, ink, width = 1) => line(x, y, ink, { dash: "5px,4px", width });

export const dots = (x, y, ink, size, look = {}) => ({
  x,
  y,
  mode: "markers",
  marker: { color: colour(ink), size, opacity: 1, line: { width: 0 }, ...look },
});

export const rings = (x, y, ink, size) =>
  dots(x, y, ink, size, { symbol: "circle-open", line: { width: 1.5 } });

/** The areas that closed outlines enclose. */
export const areas = (x, y, ink, opacity = 1) => ({
  ...line(x, y, ink, { width: 0, simplify: false }),
  fill: "toself",
  fillcolor: colour(ink),
  opacity,
});

/** Each box is [left, right, bottom, top]. As one trace, thousands cost little. */
export const boxes = (sides, ink, opacity) =>
  areas(
    sides.flatMap(([left, right]) => [left, left, right, right, null]),
    sides.flatMap(([, , bottom, top]) => [bottom, top, top, bottom, null]),
    ink,
    opacity,
  );

/** Axis settings for ticks of our own, each [value, label]. */
export const ticksAt = (ticks) => ({
  tickvals: ticks.map(([value]) => value),
  ticktext: ticks.map(([, label]) => label),
});

/** Axis settings for things that are counted, which have no halves. */
export const wholeTicks = (width, pixels) => ({
  tickformat: ",d",
  ...(width < 8 ? { dtick: 1 } : { nticks: Math.max(Math.min(pixels / 80, width), 3) | 0 }),
});
