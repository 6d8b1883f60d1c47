// A list of keys beside the chosen key's timeline and incidents. Choosing is following a link.

import { button, el, named, patch } from "../common/dom.js";
import { clamp } from "../common/numbers.js";
import { keyName, linked, linkTo } from "./address.js";
import { incidentCard, incidentTable } from "./incidents.js";
import { Timeline } from "./timeline.js";

const KEYS_HELP =
  "j and k: next and previous key. n and p: next and previous incident. /: find a key.";

/** An entry of the list: a name with a score, and a line or two below. */
export function listEntry(target, { incident = null, kind, score }, ...below) {
  const top = el("div.entry-top", el("b", keyName(target)), el("span.score", score));
  const href = linkTo(target, incident);
  return named(href, el(`a.entry.${kind ?? "calm"}`, { href }, top, below));
}

export class KeyBrowser {
  /** `onsearch` is told of each change in the search, and `find(name)` gives what Enter opens. */
  constructor({ isLive = false, onsearch, find }) {
    const name = "Find a key";
    this.search = el("input", {
      type: "search",
      placeholder: name,
      ariaLabel: name,
      oninput: onsearch,
    });
    this.search.onkeydown = async ({ key }) => {
      const found = key === "Enter" && this.sought && (await find(this.sought));
      if (found) location.hash = linkTo(found);
      if (found || key === "Escape") this.search.blur();
    };
    this.list = el("div.entries");
    this.side = el("nav", { ariaLabel: "Keys" }, this.search, this.list);
    this.above = el("div");
    this.title = el("div.key");
    this.steps = el(
      "div.buttons",
      { hidden: true },
      button("‹", "Previous incident", () => this.#stepIncident(-1)),
      button("›", "Next incident", () => this.#stepIncident(1)),
    );
    this.card = el("div");
    this.heading = el("div.heading", el("div.toolbar", this.title, this.steps), this.card);
    this.timeline = new Timeline(isLive, ({ id }) => (location.hash = linkTo(linked(), id)));
    this.timeline.node.hidden = true;
    this.incidents = el("section.card.incidents", { hidden: true });
    this.incidents.onclick = ({ target }) => {
      if (getSelection().isCollapsed && !target.closest("a"))
        target.closest("tr")?.querySelector("a")?.click();
    };
    const help = el("p.note.help.for-mouse", KEYS_HELP);
    this.view = el("div.view", this.heading, this.timeline.node, this.incidents, help);
    this.node = el("div.browser", this.side, el("main", this.above, this.view));
    // A link to what is chosen already changes no address, but should still bring it into view.
    this.node.addEventListener("click", ({ target }) => {
      if (target.closest("a")?.hash === location.hash) this.#closeIn();
    });
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  get sought() {
    return this.search.value.trim();
  }

  showList(...content) {
    const model = el("div", content);
    this.#markChosen(model);
    patch(this.list, [...model.childNodes]);
  }

  /** Draw the chart of what the address names. `notes` go beside the key's name. */
  show(target, chart, ...notes) {
    const link = linkTo(target, target.incident);
    const isNew = link !== this.link;
    const [isFirst, wasDrawn] = [!this.link, this.chart?.fields.length];
    const chosen = chart?.items.find(({ id }) => id === target.incident);
    Object.assign(this, { link, keyLink: linkTo(target), chart, chosen });
    this.#markChosen(this.list);
    const whole = this.timeline.isLive ? "Latest values" : "Whole series";
    patch(
      this.title,
      el("h2", keyName(target)),
      el("span.note", notes.filter(Boolean).join(" · ")),
      target.incident && chart?.fields.length > 0 && el("a", { href: linkTo(target) }, whole),
    );
    patch(this.card, chosen && incidentCard(target, chart, chosen));
    this.steps.hidden = !chart?.items.length;
    this.incidents.hidden = this.timeline.node.hidden = !chart;
    if (!chart) return;
    patch(this.incidents, incidentTable(target, chart, chosen));
    if (isNew || !wasDrawn) this.timeline.show(chart, chosen);
    else this.timeline.update(chart, chosen);
    if (isNew && (chosen || !isFirst)) this.#closeIn();
  }

  #closeIn() {
    const { chart, chosen, timeline } = this;
    // The live page's chart of an incident holds little else, and grows with it.
    if (chosen && chart.fields.length && !timeline.isLive) timeline.x.show(...chart.around(chosen));
    const row = this.incidents.querySelector("[aria-current=true]");
    if (row) {
      const list = row.closest(".scroll");
      const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
      list.scrollTop = clamp(list.scrollTop, lowest, row.offsetTop - 30);
    }
    // Within a notebook, the notebook itself must stay where it is.
    this.view.scrollIntoView({ container: parent === window ? "all" : "nearest" });
  }

  /** The entry of the incident that the address names, or else that of its key. */
  #chosenAmong(entries) {
    const target = linked();
    const entryAt = (link) => entries.find((entry) => entry.dataset.name === link);
    return target && (entryAt(linkTo(target, target.incident)) ?? entryAt(linkTo(target)));
  }

  #markChosen(list) {
    const entries = [...list.querySelectorAll("a.entry")];
    const chosen = this.#chosenAmong(entries);
    for (const entry of entries) entry.ariaCurrent = entry === chosen;
  }

  #stepKey(direction) {
    const entries = [...this.list.querySelectorAll("a.entry:not(details:not([open]) *)")];
    const next = entries[entries.indexOf(this.#chosenAmong(entries)) + direction];
    next?.scrollIntoView({ block: "nearest" });
    next?.click();
  }

  #stepIncident(direction) {
    const target = linked();
    if (!this.chart || linkTo(target ?? {}) !== this.keyLink) return; // its chart is on its way
    const { items } = this.chart;
    const current = items.findIndex(({ id }) => id === target.incident);
    const next = items.at(
      current < 0 ? Math.min(direction, 0) : (current + direction) % items.length,
    );
    if (next) location.hash = linkTo(target, next.id);
  }

  #onKey(event) {
    if (event.target === this.search || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = {
      j: () => this.#stepKey(1),
      k: () => this.#stepKey(-1),
      n: () => this.#stepIncident(1),
      p: () => this.#stepIncident(-1),
      "/": () => [this.search.focus(), this.search.select()],
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
