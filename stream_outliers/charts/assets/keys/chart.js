// A key's chart as Python sends it (KeyChart in shapes.py), and where things lie on its x axis.

import { bisect, count, extent, padded, plural } from "../common/numbers.js";
import { duration, zonedTime } from "../common/time.js";

const MOST_MISSED = 1000;

export class KeyChart {
  constructor(sent) {
    Object.assign(this, sent);
    const missed = this.labelled.filter(({ verdict }) => verdict === "missed");
    this.missedLeftOut = Math.max(missed.length - MOST_MISSED, 0);
    for (const incident of this.incidents) incident.verdict = this.verdicts[incident.id];
    /** What can be chosen, in order of time: incidents, and labelled events that none found. */
    this.items = [...this.incidents, ...missed.slice(0, MOST_MISSED).map(asIncident)].sort(
      (a, b) => this.startOf(a) - this.startOf(b),
    );
    this.whole = extent(
      [this.score, ...this.fields].flatMap(({ x }) => [x[0] ?? null, x.at(-1) ?? null]),
    );
  }

  at({ time, position }) {
    if (this.timed) return time;
    const { rows } = this;
    return rows ? rows.x[Math.min(bisect(rows.value, position), rows.x.length - 1)] : position;
  }

  startOf(incident) {
    return (this.timed ? incident.started : null) ?? this.at(incident.opened);
  }

  /** One that is open reaches to the end. */
  extentOf(incident) {
    const start = this.startOf(incident);
    return [start, Math.max(incident.ended ? this.at(incident.ended) : this.whole[1], start)];
  }

  lengthText(incident) {
    const [start, end] = this.extentOf(incident);
    return this.timed ? duration(end - start) : plural(end - start, this.rows ? "event" : "offset");
  }

  xText(x) {
    if (this.timed) return zonedTime(x, this.zone);
    if (!this.rows) return `offset ${count(Math.round(x))}`;
    const index = bisect(this.rows.x, x);
    return `event ${count(Math.round(x))}${this.rows.x[index] === x ? ` · row ${count(this.rows.value[index])}` : ""}`;
  }

  /** All of it, unless a few wrong times lie far from all the rest. */
  withoutStrays() {
    const x = this.fields[0]?.x ?? [];
    const few = Math.ceil(x.length / 100);
    const reach = 20 * (x.at(-1 - few) - x[few]);
    const [first, end] = [bisect(x, x[few] - reach), bisect(x, x.at(-1 - few) + reach)];
    if (!(reach > 0) || (first === 0 && end === x.length)) return this.whole;
    const starts = this.incidents.map((incident) => this.startOf(incident));
    return extent([x[first], x[end - 1], ...starts.filter((start) => start >= this.whole[0])]);
  }

  /** An incident with what led to it, and some of what followed. */
  around(incident) {
    const [start, end] = this.extentOf(incident);
    const { x } = this.fields.find(({ name }) => name === blamed(incident)[0]) ?? this.fields[0];
    const before = x[Math.max(bisect(x, start) - 100, 0)];
    const after = x[Math.min(bisect(x, end) + 50, x.length - 1)];
    return padded(
      [Math.min(before, start - (end - start)), Math.max(after, end + (end - start) / 2)],
      0,
    );
  }

  /** The fields' names: first those of the chosen incident, then those most often to blame. */
  fieldsInOrder(chosen, room) {
    const blame = new Map(this.fields.map(({ name }) => [name, 0]));
    for (const { fields, score } of blame.size > room ? this.incidents : []) {
      for (const [name, { share }] of Object.entries(fields)) {
        if (blame.has(name)) blame.set(name, blame.get(name) + share * score);
      }
    }
    const others = [...blame.keys()].sort((one, other) => blame.get(other) - blame.get(one));
    return [...new Set([...(chosen ? blamed(chosen) : []), ...others])].filter((name) =>
      blame.has(name),
    );
  }
}

/** An incident's fields: the one that opened it, those that took the lead later, then the rest. */
export function blamed({ fields, later_fields: later }) {
  const [lead, ...rest] = Object.keys(fields).sort((a, b) => fields[b].share - fields[a].share);
  return lead === undefined ? later : [lead, ...later, ...rest];
}

/** Whether a field has a good part of the blame. Where none has, as in a silence, all have. */
export function isToBlame({ fields, later_fields: later }, name) {
  const most = Math.max(...Object.values(fields).map(({ share }) => share));
  return (
    most < 0 ||
    later.includes(name) ||
    (Object.hasOwn(fields, name) && fields[name].share >= 0.7 * most)
  );
}

function asIncident({ first, last, verdict }) {
  const [opened, ended] = first.time > last.time ? [last, first] : [first, last];
  const rows = [...new Set([first.position, last.position])].map(count);
  return {
    id: `missed-${first.position}`,
    verdict,
    story: `no incident opened for the labelled ${rows.length > 1 ? "rows" : "row"} ${rows.join(" to ")}`,
    opened,
    ended,
    fields: {},
    later_fields: [],
    members: [],
    score: null,
  };
}
