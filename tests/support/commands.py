"""Running `churn` as a user does."""

import subprocess
import sys

from click.testing import CliRunner

from churn_jobs.cli import main


def churn(folder, *arguments, status=0, env=None):
    """Run a command in this process, which saves the imports. Returns all that it printed."""
    result = CliRunner().invoke(
        main, ["--project", str(folder), *map(str, arguments)], env=env, catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result.output


def start_churn(folder, *arguments, **options):
    """Start a command in a process of its own."""
    command = [sys.executable, "-m", "churn_jobs", "--project", str(folder), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
