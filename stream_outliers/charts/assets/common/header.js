// The top of every page, and its theme.

import { button, el } from "./dom.js";

export const statistic = (value, name) => el("div.statistic", el("b", value), el("span", name));

export function pageHeader(subtitle, title, ...content) {
  const toggle = () => setDark(!document.documentElement.classList.contains("dark"));
  return el(
    "header",
    el("div.title", el("span.note", subtitle), el("h1", title)),
    content,
    el("div.theme", button("◐", "Switch between light and dark", toggle)),
  );
}

export function setTitle(title) {
  document.title = `${title} · stream-outliers`;
}

function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  dispatchEvent(new Event("themechange"));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setDark(prefersDark.matches);
prefersDark.onchange();
