"""Servers on loopback, for the length of a test."""

import gzip
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from base64 import b64encode
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, **options):
    server = psutil.Popen([sys.executable, "-m", *command, "--port", str(port)], **options)
    try:
        for _ in range(240):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.25)
        yield server
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
        server.wait()


def mlflow_server(folder, port, *options, **variables):
    """Its store and the artifacts that it proxies are in the folder."""
    folder.mkdir(exist_ok=True)
    command = ["mlflow", "server", "--host", "127.0.0.1", "--workers", "1", *options]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    return serving(command, port, cwd=folder, env={**os.environ, **quiet, **variables})


@contextmanager
def postgresql(password):
    """Yields its host and port. Its one user and database are `postgres`."""
    pytest.importorskip("psycopg2")
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not any(found):
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(next(filter(None, found))).resolve().parent, free_port()
    # It refuses to run as root, and nobody else can enter pytest's folders.
    user = None if os.geteuid() else "nobody"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True)

        run("initdb", "-U", "postgres", "--pwfile=password", "--auth=scram-sha-256", "--no-sync")
        run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def basic(user):
    return f"Basic {b64encode(user.encode()).decode()}"


class _Gate(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != self.server.wants:
            return self.send_error(401)
        if self.server.is_too_many(self.path):
            return self.send_error(429)
        if self.path.startswith("/sets/"):
            file = self.server.folder / self.path.removeprefix("/sets/")
            status, content = (200, file.read_bytes()) if file.is_file() else (404, b"")
        else:
            with closing(HTTPConnection("127.0.0.1", self.server.behind)) as behind:
                behind.request(self.command, self.path, body, dict(self.headers))
                reply = behind.getresponse()
                status, content = reply.status, reply.read()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def gate(behind, folder):
    """It passes on requests with the Authorization that it `wants`. /sets/ is the folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Gate) as server:
        server.behind, server.folder, server.host = (
            behind,
            folder,
            f"127.0.0.1:{server.server_port}",
        )
        server.is_too_many = lambda path: False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write_digits(folder):
    """30 images in MNIST's files, each with 784 pixels of value 1."""
    folder.mkdir(parents=True)
    for split, rows in (("train", 20), ("t10k", 10)):
        images = struct.pack(">4i", 2051, rows, 28, 28) + b"\1" * (784 * rows)
        labels = struct.pack(">2i", 2049, rows) + bytes(row % 2 for row in range(rows))
        (folder / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (folder / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
