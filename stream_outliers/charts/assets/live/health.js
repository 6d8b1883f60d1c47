// Whether the page can be believed. This is kept up to date even while the rest is paused.

import { el, patch } from "../common/dom.js";
import { setTitle } from "../common/header.js";
import { count, plural } from "../common/numbers.js";
import { duration, zonedTime } from "../common/time.js";

const sentence = (words) => `${words[0].toUpperCase()}${words.slice(1)}. `;

export class Health {
  constructor() {
    this.banner = el("div.banner", { hidden: true });
    this.title = el("span", "Connecting");
    this.lastData = el("span");
    this.overview = null;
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
    patch(
      this.banner,
      el(
        "span",
        { role: "status" },
        el("b", this.isBlind && "Not live. "),
        [...faults, ...gaps].map(sentence),
      ),
      this.isBlind && `${lastData}. What is shown may be out of date.`,
    );
  }

  /** The seconds since a time on the daemon's clock, which need not agree with the browser's. */
  #since(time) {
    return Math.max(
      Math.round(this.overview.now - time + (Date.now() - this.answeredAt) / 1000),
      0,
    );
  }

  #lastDataText() {
    const [latest] = (this.overview?.streams ?? []).toSorted((a, b) => b.last_data - a.last_data);
    if (!latest?.last_data) return "No new data since the start";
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

/** Parts of a stream that are moving between workers, or are another copy's. */
function gapsOf({ streams }) {
  return streams
    .filter((stream) => stream.partitions > 0 && stream.partitions < stream.topic_partitions)
    .map(
      ({ name, partitions, topic_partitions: all }) =>
        `this daemon holds ${count(partitions)} of the ${count(all)} partitions of ${name}, and shows only their keys`,
    );
}
