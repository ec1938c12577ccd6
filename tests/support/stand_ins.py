"""Databricks and Redshift, which cannot run here, on their nearest relatives: Spark and PostgreSQL.

Each statement must first parse in the real engine's dialect. Then it runs, changed only where the relative lacks
something. Both stand-ins live in the test's own process.
"""

import re
import uuid

import pyarrow as pa
import pytest
import sqlalchemy as sa
from sqlglot import exp

from tests.support.statements import parsed

# sqlglot has no grammar for these.
_UNPARSED = re.compile(r"(PUT|LIST|REMOVE|SHOW|CREATE VOLUME) ")


class SparkCursor:
    """Parquet tables stand in for Delta tables, and a folder for the volumes."""

    def __init__(self, connection):
        self.connection, self.spark, self.description, self.rowcount = connection, connection.spark, None, -1

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def execute(self, sql, parameters=None, input_stream=None):
        from databricks.sql.exc import ServerOperationError
        from pyspark.errors import PySparkException

        sql = re.sub(r":`(\w+)`", r":\1", sql.strip()) if parameters else sql.strip()
        tree = None if _UNPARSED.match(sql) else parsed(sql, "databricks")
        sql = sql.replace("/Volumes/", f"{self.connection.volumes}/")
        if sql.startswith(("PUT", "REMOVE")):
            path = self.connection.volumes / sql.split("'")[-2]
            path.parent.mkdir(parents=True, exist_ok=True)
            return path.write_bytes(input_stream.read()) if input_stream else path.unlink()
        assert len(parameters or ()) <= 256, "more parameters than Databricks takes"
        if sql.startswith("LIST"):
            if not (paths := list(map(str, (self.connection.volumes / sql.split("'")[-2]).glob("*")))):
                raise ServerOperationError("No such file or directory")
            self.description, self.rows = [("path", *[None] * 6)], pa.table({"path": paths})
            return None
        if sql.startswith("CREATE VOLUME"):
            return None
        try:
            if isinstance(tree, exp.Delete):
                table, condition = tree.this.sql("spark"), sql.partition("WHERE")[2]
                kept = self.spark.sql(f"SELECT * FROM {table} WHERE NOT ({condition})", parameters or None)
                return kept.localCheckpoint().write.insertInto(table, overwrite=True)
            result = self.spark.sql(
                re.sub(r"USING DELTA( CLUSTER BY \(\w+\))?", "USING PARQUET", sql), parameters or None
            )
            self.description = [(name, *[None] * 6) for name in result.columns] or None
            self.rows = result.toArrow() if result.columns else None
        except PySparkException as error:
            raise ServerOperationError(str(error)) from None

    def fetchmany_arrow(self, size):
        batch, self.rows = self.rows[:size], self.rows[size:]
        return batch

    def fetchmany(self, size):
        return list(zip(*(column.to_pylist() for column in self.fetchmany_arrow(size).columns), strict=True))

    def fetchall(self):
        return self.fetchmany(len(self.rows))

    def fetchone(self):
        return next(iter(self.fetchmany(1)), None)

    def close(self):
        pass


class SparkConnection:
    def __init__(self, spark, volumes):
        self.spark, self.volumes = spark, volumes

    def cursor(self):
        return SparkCursor(self)

    def commit(self):
        pass

    close = commit


class Databricks:
    def __init__(self, spark, folder):
        self.spark, self.folder, self.volumes, self.sessions = spark, folder, folder / "volumes", {}
        self.patch = pytest.MonkeyPatch()
        self.patch.setattr("databricks.sql.connect", self.connect)

    def connect(self, *, schema, session_configuration, **_):
        self.sessions[schema].conf.set("spark.sql.session.timeZone", session_configuration["timezone"])
        return SparkConnection(self.sessions[schema], self.volumes)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex[:12]}"
        session = self.sessions[name] = self.spark.newSession()
        session.conf.set("spark.sql.shuffle.partitions", 1)
        session.conf.set("spark.sql.codegen.wholeStage", False)  # compiling takes longer than these few rows
        session.conf.set("spark.sql.codegen.factoryMode", "NO_CODEGEN")
        session.conf.set("spark.sql.adaptive.enabled", False)
        session.sql(f"CREATE SCHEMA {name} LOCATION '{self.folder / name}'")
        session.sql(f"USE {name}")
        return f"databricks://token:none@127.0.0.1?http_path=/none&catalog=spark_catalog&schema={name}"

    def remove(self):
        self.patch.undo()


_REDSHIFT_BUILT_INS = """
CREATE VIEW svv_tables AS SELECT * FROM information_schema.tables WHERE table_name NOT LIKE 'svv%';
CREATE VIEW svv_columns AS SELECT * FROM information_schema.columns;
CREATE FUNCTION json_extract_path_text(text, text) RETURNS text RETURN $1::json ->> $2;
CREATE FUNCTION fnv_hash(anyelement) RETURNS int LANGUAGE sql AS 'SELECT hashtext($1::text)';
"""


class Redshift:
    def __init__(self, postgresql):
        self.postgresql, self.copies = postgresql, []
        sa.event.listen(sa.Engine, "before_cursor_execute", self.translate, retval=True)

    def translate(self, connection, cursor, sql, parameters, *_):
        if connection.dialect.name == "redshift":
            tree = parsed(cursor.mogrify(sql, parameters or None).decode(), "redshift")
            for window in tree.find_all(exp.Window):
                is_ranking = isinstance(window.this, exp.Lead | exp.Lag | exp.RowNumber)
                assert is_ranking or window.args.get("spec") or not window.args.get("order"), "needs a frame"
            if isinstance(tree, exp.Copy):
                return self.copy(tree), parameters
            sql = re.sub(r"( SORTKEY \(\w+\)|\nWITH NO SCHEMA BINDING)$", "", sql)
        return sql, parameters

    def copy(self, tree):
        """Keeps what it finds on S3."""
        import pyarrow.parquet as pq
        import s3fs

        self.copies.append(
            (tree, pq.read_table(tree.args["files"][0].name[5:], filesystem=s3fs.S3FileSystem()))
        )
        return "SELECT 1"

    def new_database(self):
        url = self.postgresql.new_database()
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            connection.connection.execute(_REDSHIFT_BUILT_INS)
        # On Redshift, a backslash in a literal always escapes.
        options = "sslmode=disable&options=-c%20standard_conforming_strings%3Doff%20-c%20escape_string_warning%3Doff"
        return f"{url.replace('postgresql+psycopg', 'redshift')}?{options}"

    def remove(self):
        sa.event.remove(sa.Engine, "before_cursor_execute", self.translate)
