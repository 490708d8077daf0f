"""SQL engines for the tests. A server runs from a scratch folder, on a Unix socket only."""

import datetime
import getpass
import glob
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import pytest


def find(program):
    """On the PATH, or where Debian puts it."""
    folders = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
    return shutil.which(program, path=os.pathsep.join(folders))


def in_sqlite(X, expression):
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database, index=False)
        return [str(row[0]) for row in database.execute(f"SELECT {expression} FROM t")]


def in_duckdb(X, expression):
    with pytest.importorskip("duckdb").cursor() as database:
        database.register("t", X.reset_index(drop=True))
        return [str(row[0]) for row in database.execute(f"SELECT {expression} FROM t").fetchall()]


def cell(value, text_of):
    """Text goes as hexadecimal, so that loading it shares no quoting with the product."""
    if pd.isna(value):
        return "NULL"
    if isinstance(value, str):
        return text_of(value.encode().hex())
    if isinstance(value, datetime.timedelta):
        return f"'{value.total_seconds()} seconds'"
    return f"'{value}'" if isinstance(value, datetime.date | datetime.time) else repr(value)


def script(X, expression, mark, types, text_of):
    def type_of(column):
        if getattr(column.dtype, "tz", None):
            return "TIMESTAMPTZ"
        if isinstance(column.dropna().iloc[0], datetime.time):
            return "TIME(6)"
        return types.get(column.dtype.kind, "VARCHAR(200)")

    columns = (f"{mark}{name.replace(mark, 2 * mark)}{mark} {type_of(X[name])}" for name in X)
    rows = (
        f"({number}, {', '.join(cell(value, text_of) for value in row)})"
        for number, row in enumerate(X.astype(object).to_numpy().tolist())
    )
    return (
        f"CREATE TEMPORARY TABLE t (place INT, {', '.join(columns)});"
        f"INSERT INTO t VALUES {', '.join(rows)}; SELECT {expression} FROM t ORDER BY place;"
    )


def lines_from(command, text):
    result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise RuntimeError(result.stderr[-500:])
    return result.stdout.splitlines()


@contextmanager
def serving(setup, server, client, user):
    """Each is a command that may mention {folder}. Gives a function from SQL to output lines."""
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        setup, server, client = (
            [word.format(folder=folder) for word in command] for command in (setup, server, client)
        )
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run(setup, check=True, stderr=subprocess.DEVNULL, **options)
        with subprocess.Popen(server, stderr=subprocess.DEVNULL, **options) as process:
            try:
                for _ in range(600):
                    if not subprocess.run(
                        client, input=b"SELECT 1;", capture_output=True
                    ).returncode:
                        break
                    time.sleep(0.1)
                yield lambda text: lines_from(client, text)
            finally:
                process.terminate()


def server_user():
    """Servers refuse to run as root."""
    return "nobody" if getpass.getuser() == "root" else None


@contextmanager
def postgres():
    if not find("initdb"):
        pytest.skip("no PostgreSQL server is installed")
    setup = [find("initdb"), "-D", "{folder}/data", "-U", "tester", "-E", "UTF8", "--no-sync"]
    server = [find("postgres"), "-D", "{folder}/data", "-k", "{folder}", "-c", "listen_addresses="]
    client = [
        find("psql"),
        "-h",
        "{folder}",
        "-U",
        "tester",
        "-XAtq",
        "-vON_ERROR_STOP=1",
        "postgres",
    ]
    types = {"f": "FLOAT8", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "m": "INTERVAL"}
    text_of = "convert_from('\\x{}', 'UTF8')".format
    settings = "SET client_encoding = 'UTF8'; SET TIME ZONE 'America/Lima';"
    with serving(setup, server, client, server_user()) as ask:
        yield lambda X, expression: ask(settings + script(X, expression, '"', types, text_of))


@contextmanager
def mysql():
    """MySQL or MariaDB."""
    if not (program := find("mysqld")):
        pytest.skip("no MySQL server is installed")
    place = ["--no-defaults", "--datadir={folder}/data"]
    setup = [program, *place, "--initialize-insecure"]
    if "mariadb" in Path(program).resolve().name:
        setup = [find("mariadb-install-db"), *place, "--auth-root-authentication-method=normal"]
    server = [program, *place, "--socket={folder}/socket", "--skip-networking", "--loose-mysqlx=0"]
    client = [find("mysql"), "--no-defaults", "--socket={folder}/socket", "-uroot", "-BNr"]
    types = {"f": "DOUBLE", "i": "BIGINT", "b": "BOOLEAN", "M": "DATETIME(6)"}
    text_of = "_utf8mb4 X'{}'".format
    settings = "SET NAMES utf8mb4; CREATE DATABASE IF NOT EXISTS tests CHARSET utf8mb4; USE tests;"
    with serving(setup, server, client, server_user()) as ask:
        yield lambda X, expression: ask(settings + script(X, expression, "`", types, text_of))
