"""Gives the JVM its settings in private files. They may hold secrets, and anyone can read a command line."""

import os
import re
import shlex
from pathlib import Path
from typing import IO, Any

from ..errors import UsageError

_JAVA_OPTIONS = re.compile(r"spark\.(driver|executor)\.(extra|default)JavaOptions")


def with_argument_files(conf: dict[str, str], folder: Path) -> dict[str, str]:
    """Spark copies Java options to the command line, so each is replaced by an @file that holds them."""
    replaced = {}
    for key in filter(_JAVA_OPTIONS.fullmatch, conf):
        words = _split(key, conf[key])
        # Spark fills in {{APP_ID}} and {{EXECUTOR_ID}} only where it can see them, and @files cannot be nested.
        kept = [word for word in words if "{{" in word or word.startswith("@")]
        lines = (_quoted(word) for word in words if word not in kept)
        path = _write_private(folder / f"{key}.args", "\n".join(lines))
        replaced[key] = " ".join(map(_quoted, [f"@{path}", *kept]))
    return conf | replaced


def launch_jvm(conf: dict[str, str], folder: Path, output: IO[bytes]) -> Any:
    from pyspark.java_gateway import launch_gateway

    lines = (f"{_as_property(key)}={_as_property(value)}" for key, value in conf.items())
    path = _write_private(folder / "spark.properties", "\n".join(lines))
    given = os.environ.get("PYSPARK_SUBMIT_ARGS", "pyspark-shell")
    os.environ["PYSPARK_SUBMIT_ARGS"] = (
        f"--properties-file {shlex.quote(str(path))} --load-spark-defaults {given}"
    )
    try:
        return launch_gateway(popen_kwargs={"stdout": output, "stderr": output})
    finally:
        os.environ["PYSPARK_SUBMIT_ARGS"] = given


def _split(key: str, options: str) -> list[str]:
    try:
        return shlex.split(options)
    except ValueError as error:
        raise UsageError(f"{key} in spark.conf cannot be read: {error}.") from None


def _quoted(word: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'


def _as_property(text: str) -> str:
    return re.sub(r"[\\\s:=#!]", lambda special: f"\\u{ord(special[0]):04x}", text)


def _write_private(path: Path, text: str) -> Path:
    path.touch(0o600)
    path.write_text(text, "utf-8")
    return path
