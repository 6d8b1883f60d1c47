// Ranges of numbers, and numbers as text.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The least and greatest of `values`, nulls aside. */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value === null) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

/** A range with a margin, and never an empty one. */
export function padded([low, high], share = 0.06) {
  if (!(low <= high)) return [0, 1];
  const margin = high > low ? (high - low) * share : Math.abs(high) * 0.05 || 1;
  return [low - margin, high + margin];
}

/** The first index of ascending `values` that holds at least `target`. */
export function bisect(values, target) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < target) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The least of 1, 2, 5, 10, 20 and so on, or of their tenths, that reaches `least`. */
export function roundUp(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

export const count = (number) => number.toLocaleString("en-US");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** About `digits` significant digits, without dropping any before the point. */
export function rounded(value, digits = 3) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-5)) {
    return Number(value.toPrecision(digits)).toExponential();
  }
  const precision = clamp(Math.floor(Math.log10(size || 1)) + 1, digits, 21);
  return value.toLocaleString("en-US", { maximumSignificantDigits: precision });
}

/** For users' own values, which are never rounded. */
export const exact = (value) => rounded(value, 21);

/** A range, in enough digits to tell its ends from each other, and from a value `beside` it. */
export function range(low, high, beside = Infinity) {
  const gaps = [(high - low) / 10, Math.abs(beside - low), Math.abs(beside - high)];
  const extra = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / Math.min(...gaps));
  const digits = clamp(Math.ceil(extra || 0) + 1, 3, 15);
  return `${rounded(low, digits)} to ${rounded(high, digits)}`;
}
