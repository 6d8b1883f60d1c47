// Whether the page can be believed. This is kept up to date even while the rest is paused.

import { el, patch } from "../common/dom.js";
import { setTitle } from "../common/header.js";
import { count, plural } from "../common/numbers.js";
import { duration, zonedTime } from "../common/time.js";

// A stream is behind once both are passed. Old timestamps alone can be the producer's doing.
const [BEHIND_SECONDS, BEHIND_MESSAGES] = [60, 1000];

export class Health {
  constructor() {
    this.banner = el("div.banner", { hidden: true });
    this.title = el("span", "Connecting");
    this.lastData = el("span");
    this.overview = null;
    this.latest = null; // the stream that had data last, which a restart must not erase
    this.isBlind = false;
  }

  /** `overview` is null if the daemon did not answer. */
  show(overview, isPaused) {
    if (overview) Object.assign(this, { overview, answeredAt: Date.now() });
    const faults = overview ? faultsOf(overview) : ["the daemon does not answer"];
    const gaps = overview ? gapsOf(overview) : [];
    this.isBlind = faults.length > 0;
    const state = this.isBlind ? "Not live" : isPaused ? "Paused" : "Live";
    const lastData = this.#lastDataText();
    setTitle(state);
    patch(
      this.title,
      el(`i.swatch.${this.isBlind ? "point" : isPaused ? "not-counted" : "found"}`),
      state,
    );
    patch(this.lastData, lastData);
    this.banner.hidden = !this.isBlind && !gaps.length;
    this.banner.classList.toggle("blind", this.isBlind);
    // The time is apart from the status, or a screen reader would say it all each second.
    const reasons = `${[...faults, ...gaps].join("; ")}. `;
    const lead = el("b", this.isBlind ? "Not live: " : "Incomplete: ");
    patch(
      this.banner,
      !this.banner.hidden && el("span", { role: "status" }, lead, reasons),
      this.isBlind && `${lastData}. What is shown may be out of date.`,
    );
  }

  /** The seconds since a time on the daemon's clock, which need not agree with the browser's. */
  #since(time) {
    const now = this.overview.now + (Date.now() - this.answeredAt) / 1000;
    return Math.max(Math.round(now - time), 0);
  }

  #lastDataText() {
    for (const stream of this.overview?.streams ?? []) {
      if (stream.last_data > (this.latest?.last_data ?? 0)) this.latest = stream;
    }
    const { latest } = this;
    if (!latest) return "No new data since the start";
    const time = zonedTime(Math.floor(latest.last_data), latest.zone);
    return `Last data ${time}, ${duration(this.#since(latest.last_data))} ago`;
  }
}

function faultsOf({ problems, silent_workers: silent, streams }) {
  const unread = streams.filter(({ partitions }) => !partitions);
  return [
    ...problems,
    ...(silent ? [`no answer from ${plural(silent, "worker")}`] : []),
    ...(problems.length || silent ? [] : unread).map(
      ({ name }) => `this daemon holds no partition of ${name}`,
    ),
  ];
}

/** What is not seen yet, or is moving between workers, or is another copy's. */
function gapsOf({ streams }) {
  const gaps = [];
  for (const { name, partitions, topic_partitions: all, lag, delay } of streams) {
    if (partitions > 0 && partitions < all) {
      gaps.push(
        `this daemon holds ${count(partitions)} of the ${count(all)} partitions of ${name}`,
      );
    }
    if (delay > BEHIND_SECONDS && lag > BEHIND_MESSAGES) {
      gaps.push(`${name} is ${count(lag)} messages and ${duration(delay)} behind`);
    }
  }
  return gaps;
}
