"""The manual matches the product, and its commands run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

from churn_jobs.cli import main
from churn_jobs.settings import Settings
from churn_jobs.settings.sources import Source
from churn_jobs.settings.wording import Wording
from tests.support.commands import churn

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def shell_blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in ROOT.glob("docs/guides/*.md") if shell_blocks(page)], ids=lambda page: page.name
)
def test_a_guides_commands_run(real_data, tmp_path, page):
    for file in real_data.glob("*.csv"):
        (tmp_path / file.name).symlink_to(file)
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CHURN_MODEL__TRIALS": "0",
        "CHURN_MODEL__EPOCHS": "2",
    }
    script = "\n".join(shell_blocks(page))
    result = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_readmes_commands_are_those_that_are_tested():
    guide = "".join(shell_blocks(ROOT / "docs/guides/own-warehouse.md")).splitlines()
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    tested = {*guide, *(f"make {target}" for target in targets), "source .venv/bin/activate"}
    assert {
        line.partition("#")[0].strip() for line in "".join(shell_blocks(ROOT / "README.md")).splitlines()
    } <= tested
