// One key over time: a chart for each field with its expected band, the score, and the incidents.

const FIELDS_AT_FIRST = 4;
const THINNED_NOTE = " Away from incidents, this key is thinned to the extremes of each stretch.";

class Timeline {
  /** `onelsewhere` is told of a chosen incident that lies outside the chart. */
  constructor(onelsewhere) {
    this.onelsewhere = onelsewhere;
    this.node = el("div.timeline");
    this.plots = [];
    this.x = new Span([0, 1]);
    this.x.onchange = () => this.showZoom();
  }

  /** Draw a chart. With `keepView`, it is a newer state of the same key, and any zoom stays. */
  show(chart, keepView = false) {
    const shown = keepView && this.x.zoomed && this.x.shown;
    if (!keepView) Object.assign(this, { selected: null, allFields: false, drawn: null });
    this.chart = chart;
    const all = [chart.score, ...chart.fields];
    const ends = all.flatMap(({ x }) => (x.length ? [x[0], x.at(-1)] : []));
    const marks = chart.incidents.map((incident) => this.at(incident.opened));
    this.whole = extent(ends.length ? ends : marks);
    const full = padded(this.whole, 0.005);
    Object.assign(this.x, { full, narrowest: chart.timed ? 0.01 : 5 });
    const fields = this.mostBlamedFirst().slice(0, this.allFields ? undefined : FIELDS_AT_FIRST);
    const drawn = JSON.stringify([chart.timed, fields]);
    if (drawn !== this.drawn) this.build(fields);
    this.drawn = drawn;
    this.listIncidents();
    this.x.show(...(shown || this.withoutStrays(marks)));
  }

  /** The range to start with: all of it, unless a few wrong times lie far from all the rest. */
  withoutStrays(marks) {
    const x = this.chart.fields[0]?.x ?? [];
    const few = Math.ceil(x.length / 100);
    const reach = 20 * (x.at(-1 - few) - x[few]);
    if (!(reach > 0)) return this.x.full;
    const [first, end] = [bisect(x, x[few] - reach), bisect(x, x.at(-1 - few) + reach)];
    return first === 0 && end === x.length
      ? this.x.full
      : padded(extent([x[first], x[end - 1], ...marks]), 0.005);
  }

  at(moment) {
    const { timed, rows } = this.chart;
    if (timed || !rows) return timed ? moment.time : moment.position;
    return rows.x[Math.min(bisect(rows.value, moment.position), rows.x.length - 1)];
  }

  xText(x) {
    if (this.chart.timed) return x === null ? "–" : timeText(x);
    return `${this.chart.rows ? "event" : "offset"} ${count(Math.round(x))}`;
  }

  rowNote(x) {
    const { rows } = this.chart;
    const index = rows && bisect(rows.x, x);
    return rows?.x[index] === x && ` · row ${count(rows.value[index])}`;
  }

  extentOf(incident) {
    const start = (this.chart.timed ? incident.started : null) ?? this.at(incident.opened);
    return [start, incident.ended ? Math.max(this.at(incident.ended), start) : this.x.full[1]];
  }

  mostBlamedFirst() {
    const blame = new Map(this.chart.fields.map(({ name }) => [name, 0]));
    for (const { fields, score } of blame.size > FIELDS_AT_FIRST ? this.chart.incidents : []) {
      for (const [name, { share }] of Object.entries(fields)) {
        if (blame.has(name)) blame.set(name, blame.get(name) + share * score);
      }
    }
    return [...blame.keys()].sort((one, other) => blame.get(other) - blame.get(one));
  }

  build(fields) {
    for (const plot of this.plots) plot.remove();
    const named = (name) => () => this.chart.fields.find((series) => series.name === name);
    this.plots = fields.map((name) => this.fieldPlot(name, named(name)));
    this.plots.push(this.scorePlot());
    this.cursors = this.plots.map(({ node }) => node.appendChild(el("div.cursor", { hidden: true })));
    const others = this.chart.fields.length - fields.length;
    const showAll = () => {
      this.allFields = true;
      this.show(this.chart, true);
    };
    const button = (words, ariaLabel, onclick) => el("button", { ariaLabel, onclick }, words);
    this.period = el("span.note");
    this.resetButton = button("Reset", "Reset the zoom", () => this.x.reset());
    this.incidentList = el("section.card.incidents");
    this.listed = null;
    const charts = el(
      `section.card.charts.rows-${Math.min(fields.length, 3)}`,
      el(
        "div.toolbar",
        el(
          "div.legend",
          legendItem("value", "value"),
          legendItem("band", "expected"),
          KINDS.map((kind) => legendItem(kind, kind)),
          this.chart.labelled.length > 0 && legendItem("labelled", "labelled"),
        ),
        this.period,
        el(
          "div.buttons",
          button("−", "Zoom out", () => this.x.scale(2)),
          button("+", "Zoom in", () => this.x.scale(0.5)),
          this.resetButton,
        ),
      ),
      this.plots.map((plot) => [el("h3", plot.title), plot.node]),
      others > 0 && el("button.more", { onclick: showAll }, `Show ${plural(others, "more field")}`),
      el("p.note.help", ZOOM_HELP, this.chart.thinned && THINNED_NOTE),
    );
    fill(this.node, this.chart.fields.length > 0 && charts, this.incidentList);
  }

  showZoom() {
    const [low, high] = this.x.shown.map((x) => clamp(x, ...this.whole));
    if (!Number.isFinite(low)) return;
    const [first, last] = [low, high].map((x) => this.xText(high - low > 5 ? Math.round(x) : x));
    const sameDay = this.chart.timed && first.slice(0, 10) === last.slice(0, 10);
    fill(this.period, `${first} to ${sameDay ? last.slice(11) : last}`, this.chart.timed && " UTC");
    this.resetButton.disabled = !this.x.zoomed;
  }

  plot(title, series, options) {
    return new Plot({
      title,
      label: `Chart of ${title}`,
      x: this.x,
      xTicks: this.chart.timed ? timeTicks : wholeTicks,
      hover: (plot, at) => this.hover(plot, at, series()),
      click: (plot, at) => this.select(this.incidentNear(plot, at), false),
      ...options,
    });
  }

  fieldPlot(name, series) {
    const y = (plot) => {
      const { height, yTicks } = verticalScale(series());
      const columns = pixelColumns(plot, series(), height);
      Object.assign(plot, { columns, height, yTicks });
      const inView = columns.filter(({ x }) => x >= plot.left && x <= plot.right);
      const seen = inView.length > 1 ? inView : columns;
      const [least, most] = extent(seen.flatMap(({ least, most }) => [least, most]));
      const [low, high] = extent(
        seen.flatMap(({ low, high }) => [low, high]),
        [least, most],
      );
      // A very wide band must not flatten the values.
      const reach = 1.5 * (most - least) || Infinity;
      return padded([Math.max(low, least - reach), Math.min(high, most + reach)], 0.08);
    };
    const draw = (plot) => {
      drawBand(plot, plot.columns);
      this.drawPeriods(plot, name);
      drawValues(plot, plot.columns, colour("value"));
      this.drawMarkers(plot, name);
    };
    return this.plot(name, series, { y, draw });
  }

  /** On a scale that is linear up to the alert line and logarithmic above it. */
  scorePlot() {
    const squeeze = (score) => (score <= 1 ? score : 1 + Math.log(score));
    const y = (plot) => {
      plot.columns = pixelColumns(plot, this.chart.score, squeeze);
      return [
        0,
        1.12 *
          extent(
            plot.columns.map(({ most }) => most),
            [0, 1.3],
          )[1],
      ];
    };
    const yTicks = ([, top]) => {
      const highest = Math.exp(top - 1);
      const round = roundStep(highest / 2.5);
      const scores = top > 4.5 ? [1, round] : top > 1.8 ? [0, 1, round] : [0, 1];
      return scores.map((score) => [squeeze(score), score < 1e6 ? figure(score) : score.toExponential(0)]);
    };
    const draw = (plot) => {
      this.drawPeriods(plot, null);
      drawValues(plot, plot.columns, colour("muted"));
      plot.level(1, "alert line", colour("point"));
    };
    const plot = this.plot("score", () => this.chart.score, { y, yTicks, draw, height: squeeze });
    plot.node.classList.add("score");
    return plot;
  }

  drawPeriods(plot, field) {
    const height = plot.bottom - plot.top;
    const stretch = ([start, end], top, tall, paint, alpha) => {
      const [left, right] = [Math.max(plot.px(start), -9), Math.min(plot.px(end), plot.right + 9)];
      const extra = Math.max(3 - (right - left), 0);
      if (right >= left) plot.box(left - extra / 2, top, right - left + extra, tall, paint, alpha);
    };
    const paints = Object.fromEntries([...KINDS, "labelled"].map((name) => [name, colour(name)]));
    for (const run of this.chart.labelled) stretch(run, plot.bottom - 5, 5, paints.labelled, 1);
    for (const incident of this.chart.incidents) {
      const blamed = field === null || blames(incident, field);
      const alpha = (blamed ? 0.15 : 0.05) * (incident.id === this.selected ? 1.4 : 1);
      const [period, paint] = [this.extentOf(incident), paints[incident.kind]];
      stretch(period, plot.top, height, paint, alpha);
      if (blamed) stretch(period, plot.top, 3, paint, 1);
    }
  }

  drawMarkers(plot, field) {
    const series = this.chart.fields.find(({ name }) => name === field);
    const outline = colour("card");
    for (const incident of this.chart.incidents) {
      const x = this.at(incident.opened);
      const index = bisect(series.x, x - 1e-6);
      if (!blames(incident, field) || !(Math.abs(series.x[index] - x) < 1e-5)) continue;
      const look = { inside: colour(incident.kind), outline };
      plot.circle(
        plot.px(x),
        plot.py(plot.height(series.value[index])),
        incident.id === this.selected ? 6 : 4.5,
        look,
      );
    }
  }

  incidentNear(plot, at) {
    const gap = (incident) => {
      const [left, right] = this.extentOf(incident).map((x) => plot.px(x));
      return Math.max(left - at.x, at.x - right, 0);
    };
    const near = this.chart.incidents.filter((incident) => gap(incident) < 6);
    return near.sort((one, other) => gap(one) - gap(other))[0];
  }

  hover(plot, at, series) {
    const index = at && pointNear(plot, series, at);
    const x = at ? series.x[index] : undefined;
    for (const cursor of this.cursors) {
      cursor.hidden = x === undefined || plot.px(x) < plot.left || plot.px(x) > plot.right;
      if (!cursor.hidden) cursor.style.left = `${plot.px(x)}px`;
    }
    if (x === undefined) return null;
    const reading = (other) => {
      const found = other === series ? index : bisect(other.x, x);
      if (other.x[found] !== x) return null;
      const [low, high] = [other.low?.[found], other.high?.[found]];
      const expected = low != null && high != null && `expected ${range(low, high)}`;
      return el(
        "tr",
        el("td", other.name),
        el("th.number", figure(other.value[found], 10)),
        el("td.note", expected),
      );
    };
    const { fields, score, labelled } = this.chart;
    const incident = this.incidentNear(plot, at);
    return [
      el(
        "div.note",
        this.xText(x),
        this.rowNote(x),
        labelled.some(([a, b]) => a <= x && x <= b) && " · labelled",
      ),
      el("table", [...new Set([...(fields.length > 8 ? [series] : fields), score])].map(reading)),
      !(x >= score.x[0]) && el("div.note", "warming up"),
      incident && el("p", kindChip(incident.kind, reasonText(incident)), " ", incident.story),
    ];
  }

  /** Mark an incident in the charts and in the list, and with `zoom` close in on it. */
  select(incident, zoom = true) {
    this.selected = incident?.id;
    for (const row of this.incidentList.querySelectorAll("tbody tr")) {
      row.ariaCurrent = row.dataset.id === this.selected;
      if (row.dataset.id === this.selected) scrollToRow(row);
    }
    if (incident && zoom) {
      const [start, end] = this.extentOf(incident);
      if (start < this.x.full[0] || start > this.x.full[1]) this.onelsewhere?.(incident);
      const { x } = this.chart.fields[0] ?? this.chart.score;
      const before = x[Math.max(bisect(x, start) - 100, 0)];
      const after = x[Math.min(bisect(x, end) + 50, x.length - 1)];
      this.x.show(Math.min(before, start - (end - start)), Math.max(after, end + (end - start) / 2));
      this.node.firstChild.scrollIntoView({ block: "nearest" });
    }
    for (const plot of this.plots) plot.redraw();
  }

  /** Select the next (1) or previous (-1) incident in time. */
  selectNext(direction) {
    const incidents = this.inOrder();
    const current = incidents.findIndex(({ id }) => id === this.selected);
    const next = current < 0 ? Math.min(direction, 0) : (current + direction) % incidents.length;
    this.select(incidents.at(next));
  }

  inOrder() {
    return [...this.chart.incidents].sort((a, b) => this.at(a.opened) - this.at(b.opened));
  }

  listIncidents() {
    const listed = JSON.stringify(this.chart.incidents);
    if (listed !== this.listed) fill(this.incidentList, incidentTable(this));
    this.listed = listed;
  }
}
