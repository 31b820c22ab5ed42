import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from wowcast.agents.settings import Settings

ROOT = Path(__file__).parents[1]
FOLDERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"][
    "only-include"
]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_the_wheel_holds_all_the_source_under_wowcast_and_nothing_else(tmp_path, unavailable):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "__pycache__", "build"))
    files = [path.relative_to(source) for folder in FOLDERS for path in (source / folder).rglob("*") if path.is_file()]
    build = subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", source], cwd=tmp_path, capture_output=True
    )
    if build.returncode:
        unavailable(f"pip could not build a wheel: {build.stderr.decode()[-500:]}")
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name for name in names if ".dist-info/" not in name} == {f"wowcast/{file}" for file in files}


def test_an_editable_install_is_a_plain_folder_of_links_that_editors_can_follow():
    links = {link.name: link.resolve() for link in (ROOT / ".editable/wowcast").iterdir()}
    assert links == {folder: (ROOT / folder).resolve() for folder in FOLDERS}


def test_the_image_is_given_every_folder():
    assert {f"!{folder}" for folder in FOLDERS} <= set((ROOT / ".dockerignore").read_text().split())


def test_links_between_pages_lead_somewhere():
    links = [(page, to) for page in PAGES for to in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.__struct_fields__ if f"`--{name.replace('_', '-')}" not in page] == []
