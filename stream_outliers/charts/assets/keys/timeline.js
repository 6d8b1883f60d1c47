// One key over time: a plot for each field and one for the score, which zoom together.

import { button, el, fill, legendItem, patch } from "../common/dom.js";
import { bisect, clamp, count, exact, padded, plural, range } from "../common/numbers.js";
import { duration, timeText } from "../common/time.js";
import { gestureHelp } from "../plot/gestures.js";
import { Plot } from "../plot/plot.js";
import { Span } from "../plot/span.js";
import { fieldFigure, KINDS, openingIn, scoreFigure, squeezed } from "./figures.js";
import { chipsOf, shareText } from "./incidents.js";
import { pointNear } from "./series.js";

const FIELDS_AT_FIRST = 4;
const MOST_FIELDS_IN_A_TOOLTIP = 8;
const MARGIN = 0.005;
const THINNED_NOTE = "Long stretches are thinned to their extremes.";

export class Timeline {
  /** `onchoose` is told of an incident whose dot is clicked. */
  constructor(isLive, onchoose) {
    Object.assign(this, { isLive, onchoose });
    this.x = new Span([0, 1]);
    this.x.addEventListener("change", () => this.#showPeriod());
    this.panels = new Map(); // by field
    this.score = this.#panel(null);
    this.legend = el("div.legend");
    this.period = el("span.note.period");
    this.resetButton = button("Reset", "Reset the zoom", () => this.x.reset());
    this.list = el("div");
    this.more = el("button.more", {
      onclick: () => {
        this.room = Infinity;
        this.#arrange();
      },
    });
    this.help = el("p.note.help");
    const zoom = (factor) => () => this.x.scale(factor, this.#pivot());
    const buttons = [
      button("−", "Zoom out", zoom(2)),
      button("+", "Zoom in", zoom(0.5)),
      this.resetButton,
    ];
    const toolbar = el("div.toolbar", this.legend, this.period, el("div.buttons", buttons));
    this.node = el(
      "section.card.charts",
      toolbar,
      this.list,
      this.score.node,
      this.more,
      this.help,
    );
  }

  /** Begin on another key or incident. */
  show(chart, chosen) {
    this.room = FIELDS_AT_FIRST;
    this.order = [];
    this.#take(chart, chosen);
    this.x.reset();
  }

  /** Take a newer state of the same. A zoom stays, and one that reached the latest event moves on. */
  update(chart, chosen) {
    const { isHome, shown } = this.x;
    const ahead = this.#reachesLatest() ? chart.whole[1] - this.chart.whole[1] : 0;
    this.#take(chart, chosen);
    if (isHome) this.x.reset();
    else this.x.show(shown[0] + ahead, shown[1] + ahead);
  }

  #reachesLatest() {
    // A drag that ends a few pixels short was aimed at it.
    return this.chart.whole[1] - this.x.shown[1] < 0.02 * this.x.width;
  }

  /** On the live page the buttons keep the latest event in view. */
  #pivot() {
    return this.isLive && this.#reachesLatest() ? this.chart.whole[1] : undefined;
  }

  #take(chart, chosen) {
    Object.assign(this, { chart, chosen });
    const withMargin = ([low, high]) =>
      low === high ? [low - 1, high + 1] : padded([low, high], MARGIN);
    const [full, home] = [chart.whole, chart.withoutStrays()].map(withMargin);
    Object.assign(this.x, { full, home, narrowest: chart.timed ? 0.01 : 5 });
    this.node.hidden = !chart.fields.length;
    const verdicts = new Set(chart.labelled.map(({ verdict }) => verdict));
    const hasPeers = chart.fields.some(({ peers }) => peers);
    patch(
      this.legend,
      legendItem("value", chart.window ? `windows of ${duration(chart.window)}` : "value"),
      legendItem("band", hasPeers ? "what its peers suggest" : "expected"),
      hasPeers && legendItem("dashed.peers", "its group"),
      KINDS.filter((kind) => chart.incidents.some((each) => each.kind === kind)).map((kind) =>
        legendItem(kind),
      ),
      [...verdicts]
        .sort()
        .map((verdict) => legendItem(`bar.${verdict.replace(" ", "-")}`, `label ${verdict}`)),
    );
    patch(this.help, gestureHelp(), chart.thinned && THINNED_NOTE);
    this.#arrange();
  }

  /** Have a panel for each field that there is room for. None changes places while it is watched. */
  #arrange() {
    const { chart, chosen, panels } = this;
    const present = chart.fieldsInOrder(chosen, FIELDS_AT_FIRST);
    this.order = chosen
      ? present
      : [...new Set([...this.order.filter((name) => present.includes(name)), ...present])];
    const names = this.order.slice(0, this.room);
    for (const [name, { plot }] of panels) {
      if (names.includes(name)) continue;
      plot.remove();
      panels.delete(name);
    }
    for (const name of names) {
      if (!panels.has(name)) panels.set(name, this.#panel(name));
      const share = chosen && present.length > 1 && shareText(chosen, name);
      patch(panels.get(name).share, share);
    }
    const nodes = names.map((name) => panels.get(name).node);
    const { children } = this.list;
    if (nodes.length !== children.length || nodes.some((node, index) => node !== children[index])) {
      fill(this.list, nodes);
    }
    this.list.className = `rows-${Math.min(names.length, 3)}`;
    this.more.hidden = present.length === names.length;
    patch(this.more, `Show ${plural(present.length - names.length, "more field")}`);
  }

  /** For a field, or for null the score. */
  #panel(field) {
    const isScore = field === null;
    const series = () =>
      isScore ? this.chart.score : this.chart.fields.find(({ name }) => name === field);
    const plot = new Plot({
      label: `Chart of ${field ?? "score"}`,
      x: this.x,
      figure: () =>
        isScore
          ? scoreFigure(plot, this.chart, this.chosen)
          : fieldFigure(plot, this.chart, series(), this.chosen),
      hover: (_, at) => this.#hover(plot, at, series(), isScore ? squeezed : (value) => value),
      click: (_, at) => !isScore && this.#click(plot, at, series()),
    });
    const share = el("span.note", isScore && "the dashed line is where alerts begin");
    const title = el("div.panel-title", el("h3", field ?? "score"), share);
    return { plot, share, node: el(isScore ? "div.score" : "div", title, plot.node) };
  }

  #showPeriod() {
    const { whole, timed, zone, rows, fields } = this.chart;
    if (!fields.length) return;
    const ends = this.x.shown.map((x) => clamp(x, ...whole));
    const [first, last] = ends
      .map((x) => (timed && ends[1] - ends[0] < 5 ? x : Math.round(x)))
      .map((x) => (timed ? timeText(x, zone) : count(x)));
    const sameDay = first.slice(0, 10) === last.slice(0, 10);
    const parts = timed
      ? [first, `to ${sameDay ? last.slice(11) : last}`, zone]
      : [`${rows ? "events" : "offsets"} ${first}`, `to ${last}`];
    patch(
      this.period,
      parts.map((part) => [el("span", part), " "]),
    );
    this.resetButton.disabled = this.x.isHome;
  }

  #click(plot, at, series) {
    const isNear = (dot) => dot && Math.hypot(plot.px(dot.x) - at.x, plot.py(dot.y) - at.y) < 9;
    const incident = this.chart.incidents.find((each) =>
      isNear(openingIn(this.chart, series, each)),
    );
    if (incident) this.onchoose(incident);
  }

  #hover(plot, at, series, height) {
    const index = at && series?.x.length ? pointNear(plot, series, at, height) : null;
    const x = index === null ? null : series.x[index];
    for (const panel of [...this.panels.values(), this.score]) {
      panel.plot.pin("cursor", x !== null && panel.plot.axes && { x: panel.plot.px(x) });
    }
    plot.pin("spot", x !== null && { x: plot.px(x), y: plot.py(height(series.value[index])) });
    return (
      x !== null && this.#readings(series, index, 6 * (this.x.width / (plot.right - plot.left)))
    );
  }

  /** What every field read at one point of a series, and any incident within `reach` of it. */
  #readings(series, index, reach) {
    const { chart } = this;
    const x = series.x[index];
    const reading = (other) => {
      const found = other === series ? index : bisect(other.x, x);
      if (other.x[found] !== x) return null;
      const [value, low, high] = [
        other.value[found],
        other.low?.[found] ?? null,
        other.high?.[found] ?? null,
      ];
      const expected = low !== null && high !== null && `expected ${range(low, high, value)}`;
      const text = other === chart.score ? `≈ ${value.toFixed(2)}` : exact(value);
      return el("tr", el("td", other.name), el("th.number", text), el("td.note", expected));
    };
    const gap = (incident) => {
      const [start, end] = chart.extentOf(incident);
      return Math.max(start - x, x - end, 0);
    };
    const [incident] = chart.incidents
      .filter((each) => gap(each) < reach)
      .sort((a, b) => gap(a) - gap(b));
    const label = chart.labelled.find(
      ({ first, last }) => (chart.at(first) - x) * (chart.at(last) - x) <= 0,
    );
    const fields = chart.fields.length > MOST_FIELDS_IN_A_TOOLTIP ? [series] : chart.fields;
    return [
      el(
        "div.note",
        chart.window > 0 && "the window until ",
        chart.xText(x),
        label && ` · labelled, ${label.verdict}`,
      ),
      el("table", [...new Set([...fields, chart.score])].map(reading)),
      !(x >= chart.score.x[0]) && el("div.note", "warming up"),
      incident && incident !== this.chosen && el("p", chipsOf(incident), incident.story),
    ];
  }
}
