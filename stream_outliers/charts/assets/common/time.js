// Times as a stream's zone has them. All are in epoch seconds.

import { rounded, roundUp } from "./numbers.js";

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((step) => [step, step * MINUTE]),
  ...[1, 2, 3, 6, 12].map((step) => step * HOUR),
  ...[1, 2, 4, 7, 14].map((step) => step * DAY),
].sort((a, b) => a - b);
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

const formats = new Map();

/** The seconds by which the zone's clocks are ahead of UTC. */
function offsetAt(time, timeZone) {
  if (!formats.has(timeZone)) {
    formats.set(
      timeZone,
      new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }),
    );
  }
  const text = formats.get(timeZone).format(time * 1000);
  const [, sign, hours, minutes, seconds = 0] = text.match(/GMT([+-])(\d+):(\d+)(?::(\d+))?/) ?? [];
  return sign ? Number(`${sign}1`) * (hours * HOUR + minutes * MINUTE + Number(seconds)) : 0;
}

/** A date whose UTC reading is that of the zone's clocks. */
const wallClock = (time, zone) => new Date(Math.round((time + offsetAt(time, zone)) * 1000));

/** Whoever shows this names the zone beside it. */
export const timeText = (time, zone) =>
  wallClock(time, zone)
    .toISOString()
    .replace("T", " ")
    .replace(/(\.000)?Z$/, "");

export const zonedTime = (time, zone) => `${timeText(time, zone)} ${zone}`;

export function duration(seconds) {
  const units = { d: DAY, h: HOUR, min: MINUTE };
  const unit = Object.keys(units).find((name) => seconds >= 2 * units[name]);
  return `${rounded(seconds / (units[unit] ?? 1), 2)} ${unit ?? "s"}`;
}

/**
 * Up to about `most` ticks on round local times, each as [time, label].
 *
 * Plotly's date axes know no zones, and would fold the hour in which clocks go back.
 */
export function timeTicks([low, high], most, zone) {
  const least = Math.max((high - low) / most, 0.001);
  const step = least < 0.5 ? roundUp(least) : STEPS.find((length) => length >= least);
  const months =
    [1, 2, 3, 6].find((n) => n * 30 * DAY >= least) ?? 12 * Math.max(roundUp(least / 365 / DAY), 1);
  const times = new Set();
  const samples = Array.from({ length: 13 }, (_, index) => low + (index * (high - low)) / 12);
  for (const offset of new Set(samples.map((time) => offsetAt(time, zone)))) {
    const local = [low + offset, high + offset];
    for (const tick of step ? multiples(step, local) : firstsOfMonths(months, local)) {
      if (offsetAt(tick - offset, zone) === offset) times.add(tick - offset);
    }
  }
  let before = null;
  return [...times]
    .sort((a, b) => a - b)
    .map((time) => {
      const [fine, coarse] = tickWords(wallClock(time, zone), step);
      const label = coarse === before ? fine : `${fine}<br>${coarse}`;
      before = coarse;
      return [time, label];
    });
}

function tickWords(date, step) {
  const month = MONTHS[date.getUTCMonth()];
  const day = `${month} ${date.getUTCDate()}`;
  if (!(step < DAY)) return [step ? day : month, date.getUTCFullYear()];
  return [date.toISOString().slice(-13, step < 1 ? -1 : step < MINUTE ? -5 : -8), day];
}

function multiples(step, [low, high]) {
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

function firstsOfMonths(step, [low, high]) {
  const month = (time) => {
    const date = new Date(time * 1000);
    return (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
  };
  return multiples(step, [month(low - 1) + 1, month(high)]).map((n) => Date.UTC(1970, n) / 1000);
}
