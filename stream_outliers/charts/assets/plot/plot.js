// Every chart is one of these. Plotly draws it, and gestures.js listens to it.

import { unpack } from "../common/data.js";
import { el } from "../common/dom.js";
import { roundUp } from "../common/numbers.js";
import { addGestures } from "./gestures.js";

// Plotly would otherwise take text between dollar signs for a formula.
const CONFIG = { staticPlot: true, typesetMath: false };
const FONT_SIZE = 11;
export const LETTER_WIDTH = 6.5;

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** Plotly reads some HTML in a label, so any text that is a user's goes through this. */
function plain(text, room) {
  const letters = [...text];
  const half = Math.max(Math.floor((room / LETTER_WIDTH - 1) / 2), 2);
  if (letters.length > 2 * half + 1) letters.splice(half, letters.length - 2 * half, "…");
  return letters.join("").replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** This takes most of a second, which the rest of the page does not wait for. */
async function loadPlotly() {
  const source = await unpack(document.getElementById("plotly")).blob();
  await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
}

const plotlyIsLoaded = loadPlotly();
const stale = new Set();

/** One plot a task, so that a page of many shows the first at once, and answers meanwhile. */
async function paintNext() {
  await plotlyIsLoaded;
  const [plot] = stale;
  stale.delete(plot);
  if (stale.size) setTimeout(paintNext);
  if (plot.isNearView) plot.paint();
}

/**
 * Options:
 *   label            what a screen reader says
 *   x, y             a Span each, in logarithms for a log axis; without `y` only `x` zooms
 *   margin           Plotly's l, r, t and b, where they differ from the usual
 *   figure(plot)     gives Plotly's `traces`, `xaxis` and `yaxis`, in which a `title` is plain text,
 *                    and `notes()`, each {text, x, y, ink, side}: plain text at a pixel
 *   hover(plot, at)  gives the tooltip's content for a pixel; `at` is null on leaving
 *   click(plot, at), tap(plot, at)
 *   painted(plot)    to place whatever lies over the drawing
 */
export class Plot {
  constructor(options) {
    Object.assign(this, options);
    this.margin = { l: 56, r: 8, t: 4, b: 34, ...options.margin };
    this.spans = [this.x, this.y].filter(Boolean);
    this.drawing = el("div.drawing");
    const properties = { tabIndex: 0, role: "img", ariaLabel: this.label, ariaBusy: true };
    this.node = el("div.plot", properties, this.drawing);
    this.removal = new AbortController();
    const [redraw, { signal }] = [() => this.redraw(), this.removal];
    for (const span of this.spans) span.addEventListener("change", redraw, { signal });
    addEventListener("themechange", redraw, { signal });
    addEventListener("beforeprint", () => plotlyIsLoaded.then(() => this.paint()), { signal });
    const onView = (entries) => {
      this.isNearView = entries.at(-1).isIntersecting;
      if (this.node.ariaBusy === "true") redraw();
    };
    const near = { rootMargin: "300px", scrollMargin: "300px" };
    this.observers = [new ResizeObserver(redraw), new IntersectionObserver(onView, near)];
    for (const observer of this.observers) observer.observe(this.node);
    this.repeatHover = addGestures(this);
  }

  remove() {
    for (const observer of this.observers) observer.disconnect();
    this.removal.abort();
    this.isNearView = false;
    if (this.axes) Plotly.purge(this.drawing);
    this.node.remove();
  }

  redraw() {
    this.node.ariaBusy = true;
    if (!stale.size) requestAnimationFrame(paintNext);
    stale.add(this);
  }

  paint() {
    const { clientWidth: width, clientHeight: height } = this.node;
    if (!width) return;
    this.#setArea(this.margin, width, height);
    const figure = this.figure(this);
    const notes = () => (figure.notes?.() ?? []).map((note) => this.#annotation(note));
    this.axes = [
      axis(figure.xaxis, this.x.shown, this.right - this.left),
      axis(figure.yaxis, this.y?.shown, this.bottom - this.top),
    ];
    Plotly.react(
      this.drawing,
      figure.traces,
      {
        width,
        height,
        margin: { ...this.margin },
        xaxis: structuredClone(this.axes[0]),
        yaxis: structuredClone(this.axes[1]),
        annotations: notes(),
        font: {
          family: getComputedStyle(this.node).fontFamily,
          size: FONT_SIZE,
          color: colour("muted"),
        },
        paper_bgcolor: colour("card"),
        plot_bgcolor: colour("card"),
        showlegend: false,
        barmode: "overlay",
      },
      CONFIG,
    ).then((drawing) => {
      // Wide labels widen a margin, and Plotly tells by how much only here.
      if (drawing._fullLayout) this.#setArea(drawing._fullLayout._size, width, height);
      this.node.dataset.shown = this.axes[0].range;
      this.node.ariaBusy = stale.has(this);
      this.painted?.(this);
      this.repeatHover();
    });
  }

  /** The pixel of a value, which is in the data's own units. */
  px(value) {
    return this.left + this.#share(0, value) * (this.right - this.left);
  }

  py(value) {
    return this.bottom - this.#share(1, value) * (this.bottom - this.top);
  }

  /** Where a pixel lies in each span. */
  placeOf({ x, y }) {
    const shares = [
      (x - this.left) / (this.right - this.left),
      (this.bottom - y) / (this.bottom - this.top),
    ];
    return this.spans.map((span, axis) => span.shown[0] + shares[axis] * span.width);
  }

  /** Put an element of this class over the drawing at a pixel, or hide it if that is out of view. */
  pin(name, at) {
    const node =
      this.node.querySelector(`:scope > .${name}`) ?? this.node.appendChild(el(`div.${name}`));
    const within = (value, low, high) => value > low - 1 && value < high + 1;
    node.hidden = !(
      at &&
      within(at.x, this.left, this.right) &&
      within(at.y ?? this.top, this.top, this.bottom)
    );
    if (node.hidden) return;
    const sides =
      at.y === undefined ? { top: this.top, height: this.bottom - this.top } : { top: at.y };
    for (const [side, pixels] of Object.entries({ left: at.x, ...sides }))
      node.style[side] = `${pixels}px`;
  }

  #share(axis, value) {
    const { range, type } = this.axes[axis];
    return ((type === "log" ? Math.log10(value) : value) - range[0]) / (range[1] - range[0]);
  }

  #setArea({ l, r, t, b }, width, height) {
    Object.assign(this, { left: l, right: width - r, top: t, bottom: height - b });
  }

  #annotation({ text, x, y, ink, side = "left", room = 160 }) {
    return {
      text: plain(text, room),
      xref: "paper",
      yref: "paper",
      x: (x - this.left) / (this.right - this.left),
      y: (this.bottom - y) / (this.bottom - this.top),
      xanchor: side,
      yanchor: "middle",
      showarrow: false,
      font: { color: colour(ink) },
      bgcolor: colour("veil"),
      borderpad: 0,
    };
  }
}

function axis({ title, ...own } = {}, range, length) {
  return {
    type: "linear",
    range,
    title: title && { text: plain(title, length), font: { size: FONT_SIZE }, standoff: 6 },
    automargin: own.showticklabels !== false,
    gridcolor: colour("grid"),
    linecolor: colour("edge"),
    mirror: true,
    zeroline: false,
    separatethousands: true,
    exponentformat: "e",
    minexponent: 6,
    ticklabelstandoff: 3,
    tickangle: 0,
    ...(own.type === "log" && logTicks(own.range ?? range, own.nticks)),
    ...own,
  };
}

/** Left to itself, Plotly labels every digit of a decade, and 9 runs into 10. */
function logTicks([low, high], most) {
  const tickformat = ",~g";
  if (high - low < 0.7)
    return { tickformat, dtick: `L${roundUp((10 ** high - 10 ** low) / most)}` };
  return {
    tickformat,
    dtick: 3 * (high - low) <= most + 1 ? "D2" : Math.ceil((high - low) / most),
  };
}
