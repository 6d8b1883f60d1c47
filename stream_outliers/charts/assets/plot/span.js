import { clamp } from "../common/numbers.js";

/** The visible part of an axis. Plots that share one zoom together, on its "change" event. */
export class Span extends EventTarget {
  /** `home` is shown at first, and after a reset. */
  constructor(full, home = full, narrowest = (full[1] - full[0]) * 1e-9) {
    super();
    Object.assign(this, { full, home, narrowest, shown: home });
  }

  get width() {
    return this.shown[1] - this.shown[0];
  }

  get isHome() {
    return this.shown.every((end, side) => end === this.home[side]);
  }

  show(low, high) {
    const [first, last] = this.full;
    const width = Math.max(high - low, this.narrowest);
    const start = clamp((low + high - width) / 2, first, last - width);
    this.#set(width >= (last - first) * 0.9999 ? this.full : [start, start + width]);
  }

  scale(factor, pivot = (this.shown[0] + this.shown[1]) / 2) {
    this.show(...this.shown.map((end) => pivot + (end - pivot) * factor));
  }

  move(share) {
    this.show(...this.shown.map((end) => end + share * this.width));
  }

  reset() {
    this.#set(this.home);
  }

  #set(shown) {
    this.shown = shown;
    this.dispatchEvent(new Event("change"));
  }
}
