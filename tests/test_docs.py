"""The manual matches the product, and its commands run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pandas as pd
import pytest
import yaml

from churn_jobs.cli import main
from churn_jobs.settings import Settings
from churn_jobs.settings.sources import Source
from churn_jobs.settings.wording import Wording
from tests.support.commands import churn
from tests.support.public_tables import QUICK

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
TUTORIAL = ROOT / "docs/tutorial.md"


def script_of(page, language="sh"):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


def test_the_tables_page_and_the_dbt_sources_come_from_the_dictionary(tmp_path):
    page = (ROOT / "docs/reference/tables.md").read_text()
    assert page == churn(tmp_path, "dictionary")
    (source,) = yaml.safe_load(churn(tmp_path, "dictionary", "--format", "dbt", "--schema", "a: b"))[
        "sources"
    ]
    assert source["schema"] == "a: b"
    assert [table["name"] for table in source["tables"]] == re.findall(r"^## (\w+)", page, re.MULTILINE)


def test_the_settings_page_lists_exactly_the_settings():
    page = (ROOT / "docs/reference/settings.md").read_text()
    documented = {
        section: set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE))
        for section, table in re.findall(
            r"^## \[(\w+)(?:\.[A-Z]+)?\]\n((?:(?!^#)[\s\S])*)", page, re.MULTILINE
        )
    }
    documented["pass_through"] = documented["sources"]
    named = {"sources": Source, "pass_through": Source, "reasons": Wording}
    assert documented == {
        section: {
            field.alias or key for key, field in named.get(section, table.annotation).model_fields.items()
        }
        for section, table in Settings.model_fields.items()
        if section != "name"
    }


def test_the_commands_page_lists_every_command():
    page = (ROOT / "docs/reference/commands.md").read_text()
    for name, command in main.commands.items():
        for subcommand in command.commands if isinstance(command, click.Group) else [""]:
            assert f"`churn {name} {subcommand}".strip() in page


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def run(folder, *command):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(
        command, cwd=folder, env=os.environ | path | QUICK, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return " ".join(result.stdout.split())


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Its folder, and what it printed."""
    folder = tmp_path_factory.mktemp("tutorial")
    return folder, run(folder, "bash", "-ec", script_of(TUTORIAL))


@pytest.fixture
def beside_public_files(real_data, tmp_path):
    for file in real_data.iterdir():
        (tmp_path / file.name).symlink_to(file)
    return tmp_path


@pytest.mark.slow
def test_the_tutorial_ends_with_a_measured_campaign(tutorial):
    folder, printed = tutorial
    listed = pd.read_csv(folder / "contact-list.csv")
    assert len(listed) > 200 and listed.email.str.endswith("@example.com").all()
    assert re.search(rf"% of {len(listed)} flagged customers churned, and \S+ of \d+ controls", printed)
    assert "The most common reasons" in (folder / "report.html").read_text()


def guides():
    for page in sorted(ROOT.glob("docs/guides/*.md")):
        if script := script_of(page):
            trains = re.search("churn (retrain|backtest)", script)
            yield pytest.param(
                script, id=page.name, marks=pytest.mark.exhaustive if trains else pytest.mark.slow
            )


@pytest.mark.parametrize("script", list(guides()))
def test_a_guides_commands_run(request, tmp_path, script):
    if "churn load" in script:
        folder = request.getfixturevalue("beside_public_files")
    else:
        folder = shutil.copytree(request.getfixturevalue("tutorial")[0], tmp_path / "project")
    run(folder, "bash", "-ec", script)


@pytest.mark.exhaustive
def test_the_python_pages_examples_run(beside_public_files):
    script = script_of(ROOT / "docs/python.md", "python")
    assert "churn_probability" in run(beside_public_files, "python", "-c", script)


def test_the_readmes_commands_are_the_tutorials_for_today():
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    tested = {
        *re.sub(r" --date \S+", "", script_of(TUTORIAL)).splitlines(),
        *(f"make {name}" for name in targets),
    }
    lines = {line.partition("#")[0].strip() for line in script_of(ROOT / "README.md").splitlines()}
    assert {line for line in lines - tested if not line.startswith("source .venv/bin/activate")} == set()
