import getpass
import os
import secrets
import shutil
import subprocess
import tempfile

import pymysql

from tests.support.basics import free_port, require, until


class MariaDb:
    """A throwaway MariaDB server. `options` go to mariadbd, as in `MariaDb("--log-bin")`."""

    def __init__(self, *options):
        path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
        self._program = require("mariadbd", "mariadb-server", path)
        self._folder = tempfile.mkdtemp(prefix="jobhost-mariadb-")
        self._options = options
        self._common = ["--no-defaults", f"--datadir={self._folder}/data", f"--user={getpass.getuser()}"]
        self._common += [f"--tmpdir={self._folder}", "--innodb-log-file-size=16M", "--innodb-buffer-pool-size=32M"]
        self.port = free_port()
        install = [require("mariadb-install-db", "mariadb-server", path), *self._common, "--skip-test-db"]
        subprocess.run([*install, "--auth-root-authentication-method=normal"], check=True, capture_output=True)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        command = [self._program, *self._common, "--bind-address=127.0.0.1", f"--port={self.port}"]
        command += [f"--socket={self._folder}/socket", "--character-set-server=utf8mb4"]
        command += ["--innodb-flush-log-at-trx-commit=0", *self._options]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(self._ready, 60, "MariaDB")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def url(self, name=""):
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]}")

    def _execute(self, statement):
        with pymysql.connect(host="127.0.0.1", port=self.port, user="root") as connection:
            connection.query(statement)

    def _ready(self):
        try:
            self._execute("DO 1")
        except pymysql.OperationalError:
            return False
        return True
