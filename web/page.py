"""The one page behind both the dashboard and the report: the files of static/ in a single document."""

import base64
import hashlib
from importlib.resources import files
from string import Template

_LIBRARY = "preact-10.29.8.min.js"
_STYLES = "base layout lists charts questions print"
# They share one module's scope, so any function may call any other. The last one starts the page.
_SCRIPTS = (
    "dom view words requests past lists charts volume stories tweets tweet-lists tweet cascade account "
    "moments groups watchlists watching links headlines topics readers drafts accuracy feed search app"
)


def _read(name: str) -> str:
    return (files("wowcast.web") / "static" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def page(report_json: str = "", without_scripts: str = "") -> str:
    """With a report's data the page shows just that, and may connect to nothing; without, it follows the API."""
    style = "\n".join(_read(f"styles/{name}.css") for name in _STYLES.split())
    script = "\n".join(_read(f"scripts/{name}.js") for name in _SCRIPTS.split())
    code = _read(f"vendor/{_LIBRARY}").partition("//# sourceMappingURL")[0]
    library = f"/* Preact\n{_read('vendor/preact-LICENSE')}*/\n{code}"  # a report is a copy, so it carries the licence
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(library)} {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return Template(_read("index.html")).substitute(
        policy=policy if report_json else policy + "; connect-src 'self'",
        style=style,
        library=library,
        script=script,
        report=report_json.replace("<", "\\u003c"),  # so that no tweet can close the element around it
        without_scripts=without_scripts or "<p>The dashboard needs JavaScript.</p>",
    )
