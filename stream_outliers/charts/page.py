"""One HTML document with its styles, scripts and data inside."""

import base64
import posixpath
import re
import secrets
import zlib
from collections.abc import Iterable
from functools import cache
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Literal

import msgspec

from stream_outliers.errors import InputError, RunError

View = Literal["scan", "live", "explore"]

_IMPORT = re.compile(r'(?<= from ")\.\.?/[\w./]+\.js(?=";)')
_CHARSET = '<meta charset="utf-8">'

# Plotly writes style sheets of its own. With no address to fetch from, a style can leak nothing.
_DOCUMENT = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; \
script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:; \
connect-src '{reach}'; base-uri 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>stream-outliers</title>
<style>{style}</style>
<body class="{view}">
<noscript>This page draws its charts with JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
{blocks}
<script type="text/plain" id="plotly">{plotly}</script>
<script nonce="{nonce}" type="importmap">{import_map}</script>
<script nonce="{nonce}" type="module">import "{view}/main.js";</script>
</html>
"""


def render_page(view: View, data: object = None, blocks: Iterable[bytes] = ()) -> bytes:
    """The page for `view`. Its script reads `data` at once, and each block when it is needed.

    Users' text enters only as JSON, and the page's policy lets no other script run.
    """
    return _DOCUMENT.format(
        view=view,
        nonce=secrets.token_hex(16),
        reach="self" if view == "live" else "none",
        style=_asset("page.css"),
        plotly=_plotly(),
        import_map=_json({"imports": _modules(f"{view}/main.js")}),
        data=_json(data),
        blocks="\n".join(
            f'<script type="text/plain" class="block">{_packed(block)}</script>' for block in blocks
        ),
    ).encode()


def in_frame(page: str, height: int) -> str:
    """A page for use inside another, which it can neither read nor restyle."""
    # Without a base of its own, a link within the page would lead to the one around it.
    page = page.replace(_CHARSET, f'{_CHARSET}<base href="about:srcdoc">', 1)
    return (
        f'<iframe title="stream-outliers report" sandbox="allow-scripts" srcdoc="{escape(page)}" '
        f'style="width: 100%; height: {escape(str(height))}px; border: 1px solid #8884; '
        'box-sizing: border-box"></iframe>'
    )


def check_writable(path: str) -> None:
    """Refuse a path that cannot be written, before the work that would fill it."""
    target = Path(path)
    try:
        existed = target.exists()
        target.open("ab").close()
        if not existed:
            target.unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_page(path: str, page: bytes) -> None:
    try:
        Path(path).write_bytes(page)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from error


def _modules(entry: str) -> dict[str, str]:
    """A module and all that it imports, as data URLs by path.

    A data URL has no folder, so relative imports are rewritten as those paths.
    """
    modules: dict[str, str] = {}
    wanted = {entry}

    def resolve(found: re.Match[str]) -> str:
        wanted.add(imported := posixpath.normpath(f"{posixpath.dirname(path)}/{found[0]}"))
        return imported

    while path := min(wanted.difference(modules), default=""):
        source = f"{_IMPORT.sub(resolve, _asset(path))}//# sourceURL={path}"
        modules[path] = f"data:text/javascript;base64,{_base64(source.encode())}"
    return modules


@cache
def _plotly() -> str:
    return _packed(files("plotly").joinpath("package_data", "plotly.min.js").read_bytes())


def _packed(block: bytes) -> str:
    return _base64(zlib.compress(block, level=4))


def _asset(path: str) -> str:
    return files(__package__).joinpath("assets", path).read_text("utf-8")


def _json(content: object) -> str:
    return msgspec.json.encode(content).decode().replace("<", "\\u003c")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
