// Mouse, touch and keyboard on a plot. Plotly's own have no pinch, tap or keys.

import { el, fill } from "../common/dom.js";
import { clamp, extent } from "../common/numbers.js";

const LEAST_DRAG = 5;

const tooltip = document.body.appendChild(el("div.tooltip", { hidden: true }));
let reading = null; // the plot that the tooltip belongs to, and the pointer's event

export const gestureHelp = () => [
  el(
    "span.for-mouse",
    "Drag to zoom, double-click to reset. Keys: + − to zoom, arrows to move, 0 to reset. ",
  ),
  el("span.for-touch", "Tap or slide to read a value. Pinch to zoom, and move with two fingers. "),
];

function stopReading() {
  reading?.plot.hover(reading.plot, null);
  reading = null;
  tooltip.hidden = true;
}

for (const type of ["scroll", "pointerdown", "hashchange"])
  addEventListener(type, stopReading, true);

function pixelOf({ node }, { clientX, clientY }) {
  const corner = node.getBoundingClientRect();
  return { x: clientX - corner.left, y: clientY - corner.top };
}

function read(plot, event) {
  reading = { plot, event };
  const content = plot.hover(plot, pixelOf(plot, event));
  tooltip.hidden = !content;
  if (!content) return;
  tooltip.style.left = 0; // or the edge of the window would narrow it
  const { offsetWidth: width, offsetHeight: height } = fill(tooltip, content);
  const { clientX: x, clientY: y } = event;
  const beside = [x + 16 + width < innerWidth - 16 ? x + 16 : x - 16 - width, y + 14];
  const clearOfFinger = [x - width / 2, y > height + 34 ? y - height - 30 : y + 40];
  const [left, top] = event.pointerType === "touch" ? clearOfFinger : beside;
  tooltip.style.left = `${clamp(left, 4, innerWidth - width - 4)}px`;
  tooltip.style.top = `${clamp(top, 4, innerHeight - height - 4)}px`;
}

/** Returns a function that brings the tooltip up to date, if it is this plot's. */
export function addGestures(plot) {
  const { node } = plot;
  const [mouse, touch] = [mouseGestures(plot), touchGestures(plot)];
  for (const type of ["down", "move", "up", "cancel", "leave"]) {
    node.addEventListener(`pointer${type}`, (event) => {
      if (plot.axes)
        (event.pointerType === "touch" ? touch : mouse)[type]?.(event, pixelOf(plot, event));
    });
  }
  // One finger may scroll the page, but two are ours.
  node.addEventListener(
    "touchmove",
    (event) => event.touches.length > 1 && event.cancelable && event.preventDefault(),
  );
  node.ondblclick = () => reset(plot);
  node.onwheel = (event) => plot.axes && onWheel(plot, event);
  node.onkeydown = (event) => onKey(plot, event);
  return () => reading?.plot === plot && read(plot, reading.event);
}

function mouseGestures(plot) {
  const brush = plot.node.appendChild(el("div.brush", { hidden: true }));
  let pressed = null;
  const cancel = () => {
    pressed = null;
    brush.hidden = true;
  };
  return {
    down(event, at) {
      if (event.button) return;
      pressed = at;
      plot.node.setPointerCapture(event.pointerId);
    },
    move(event, at) {
      if (!pressed) return read(plot, event);
      const [top, bottom] = plot.y ? extent([pressed.y, at.y]) : [plot.top, plot.bottom];
      const [left, right] = extent([pressed.x, at.x]);
      const sides = { left, top, width: right - left, height: bottom - top };
      for (const side in sides) brush.style[side] = `${sides[side]}px`;
      brush.hidden = right - left < LEAST_DRAG;
    },
    up(event, at) {
      if (!pressed) return;
      const corners = [plot.placeOf(pressed), plot.placeOf(at)];
      if (brush.hidden) {
        plot.click?.(plot, pressed);
        read(plot, event);
      } else {
        for (const [axis, span] of plot.spans.entries())
          span.show(...extent(corners.map((c) => c[axis])));
      }
      cancel();
    },
    cancel,
    leave: stopReading,
  };
}

function touchGestures(plot) {
  const fingers = new Map();
  let tapped = null;
  const grip = () => {
    const [one, other] = fingers.values();
    const [x, y] = [(one.x + other.x) / 2, (one.y + other.y) / 2];
    return { x, y, spread: Math.max(Math.hypot(one.x - other.x, one.y - other.y), 1) };
  };
  const pinch = (before, after) => {
    const [held, reached] = [plot.placeOf(before), plot.placeOf(after)];
    const factor = before.spread / after.spread;
    for (const [axis, span] of plot.spans.entries()) {
      span.show(...span.shown.map((end) => held[axis] + (end - reached[axis]) * factor));
    }
  };
  return {
    down(event, at) {
      fingers.set(event.pointerId, at);
      tapped = fingers.size === 1 ? at : null;
      if (tapped) read(plot, event);
    },
    move(event, at) {
      const before = fingers.size > 1 && grip();
      fingers.set(event.pointerId, at);
      if (before) pinch(before, grip());
      else if (tapped) read(plot, event);
    },
    up(event, at) {
      fingers.delete(event.pointerId);
      if (tapped && Math.hypot(at.x - tapped.x, at.y - tapped.y) < 2 * LEAST_DRAG)
        plot.tap?.(plot, at);
    },
    cancel(event) {
      fingers.delete(event.pointerId);
      stopReading();
    },
  };
}

function reset(plot) {
  for (const span of plot.spans) span.reset();
}

/** A touchpad's pinch or Ctrl with the wheel zooms, and sideways scrolling moves. */
function onWheel(plot, event) {
  if (event.ctrlKey || event.metaKey) {
    const pivots = plot.placeOf(pixelOf(plot, event));
    const factor = Math.exp(clamp(event.deltaY, -30, 30) / 100);
    for (const [axis, span] of plot.spans.entries()) span.scale(factor, pivots[axis]);
  } else if (!plot.x.isHome && Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    plot.x.move(event.deltaX / (plot.right - plot.left));
  } else return;
  event.preventDefault();
}

function onKey(plot, event) {
  const { x, y } = plot;
  const scale = (factor) => () => plot.spans.map((span) => span.scale(factor));
  const moveUp = (share) => y && !y.isHome && (() => y.move(share));
  const action = {
    "+": scale(0.5),
    "=": scale(0.5),
    "-": scale(2),
    0: () => reset(plot),
    ArrowLeft: () => x.move(-0.25),
    ArrowRight: () => x.move(0.25),
    ArrowUp: moveUp(0.25),
    ArrowDown: moveUp(-0.25),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}
