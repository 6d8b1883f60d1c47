"""Reading what a page has drawn, and touching it."""

from itertools import combinations
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "</script><script>alert(1)</script><!--",
    "=cmd|' /C calc'!A0",
    'a&key=b#c "d" {script}',
    "__proto__",
]

_DOTS = """(plot, name) => {
  const hex = getComputedStyle(plot).getPropertyValue(name);
  const ink = `rgb(${[1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)).join(", ")})`;
  const corner = plot.getBoundingClientRect();
  return [...plot.querySelectorAll("path.point")]
    .filter(({ style }) => style.fill === ink || style.stroke === ink)
    .map((dot) => dot.getBoundingClientRect())
    .map(({ x, y, width, height }) => [x + width / 2 - corner.x, y + height / 2 - corner.y]);
}"""

_TRACES = """(plot, name) => plot.querySelector(".drawing").data
  .filter(({ line }) => line?.color === getComputedStyle(plot).getPropertyValue(name))
  .flatMap(({ x, y }) => x.map((at, index) => [at, y[index]]))
  .filter(([at]) => at !== null)"""

_CONTRASTS = """(nodes) => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (...layers) => {
    for (const fillStyle of layers) Object.assign(pen, { fillStyle }).fillRect(0, 0, 1, 1);
    const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((n) => linear(n / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const behind = (node) =>
    node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  return nodes.map((node) => {
    const [ground, ink] = [luminance(...behind(node)), luminance(getComputedStyle(node).color)];
    return Math.max(ground / ink, ink / ground);
  });
}"""


def painted(page, label):
    """The chart with this label, once it has been drawn."""
    plot = page.get_by_label(label, exact=True)
    plot.evaluate("(plot) => plot.scrollIntoView({ block: 'center' })")
    return settled(plot)


def settled(plot):
    expect(plot).to_have_attribute("aria-busy", "false")
    return plot


def dots(plot, colour):
    """The pixel of each marker in one of the page's colours."""
    return settled(plot).evaluate(_DOTS, f"--{colour}")


def outline(plot, colour):
    """The x and y of each corner of the lines and areas in one of the page's colours."""
    return settled(plot).evaluate(_TRACES, f"--{colour}")


def highest(plot):
    return max(y for _, y in outline(plot, "value"))


def shown(plot):
    return tuple(map(float, settled(plot).get_attribute("data-shown").split(",")))


def point_at(plot, x, y):
    plot.hover(position={"x": x, "y": y})
    return plot.page.locator(".tooltip")


def address(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).fragment))


def figure(page, name):
    """A number in the page's header."""
    return page.locator(".statistic", has=page.get_by_text(name, exact=True)).locator("b")


def section(page, title):
    """The entries of one of the live page's lists."""
    return page.locator("details", has=page.get_by_role("heading", name=title)).locator(".entry")


def contrasts(locator):
    return locator.evaluate_all(_CONTRASTS)


def collisions(plot):
    """The pairs of labels that overlap, and the labels that are cut off."""
    labels = settled(plot).evaluate(
        """(plot) => [plot, ...plot.querySelectorAll("text")].map(
          (node) => ({ ...node.getBoundingClientRect().toJSON(), text: node.textContent }))"""
    )
    frame, *labels = (label for label in labels if label["width"])
    assert len(labels) > 1

    def overlap(one, other, low, high):
        return min(one[high], other[high]) - max(one[low], other[low])

    return [
        (one["text"], other["text"])
        for one, other in combinations(labels, 2)
        if overlap(one, other, "left", "right") > 0 and overlap(one, other, "top", "bottom") > 2
    ] + [
        each["text"] for each in labels if overlap(each, frame, "left", "right") < each["width"] - 1
    ]


def pinch(plot, before, after):
    """Move two fingers from one distance apart to another, around the plot's middle."""
    box, session = plot.bounding_box(), plot.page.context.new_cdp_session(plot.page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for step in range(6):
        half = (before + (after - before) * step / 5) / 2
        fingers = [{"x": x + side * half, "y": y, "id": side + 1} for side in (-1, 1)]
        event = {"type": "touchMove" if step else "touchStart", "touchPoints": fingers}
        session.send("Input.dispatchTouchEvent", event)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
