"""The one page behind both the dashboard and the report: the files of static/ in a single document."""

import base64
import hashlib
from importlib.resources import files
from string import Template

# They share one module's scope, so each may use what the earlier ones define.
_SCRIPTS = ("dom.js", "words.js", "charts.js", "tweets.js", "panels.js", "app.js")


def _read(name: str) -> str:
    return (files("wowcast.web") / "static" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def page(snapshot_json: str = "", without_scripts: str = "") -> str:
    """With a snapshot the page shows just that, and may connect to nothing; without, it follows the API."""
    style, script = _read("style.css"), "\n".join(map(_read, _SCRIPTS))
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return Template(_read("index.html")).substitute(
        policy=policy if snapshot_json else policy + "; connect-src 'self'",
        style=style,
        script=script,
        snapshot=snapshot_json.replace("<", "\\u003c"),  # so that no tweet can close the element around it
        without_scripts=without_scripts or "<p>The dashboard needs JavaScript.</p>",
    )
