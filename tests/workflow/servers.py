"""Servers on loopback, for the length of a test."""

import gzip
import os
import socket
import struct
import sys
import threading
import time
from base64 import b64encode
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil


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


def mlflow_server(folder, port):
    """Its store and the artifacts that it proxies are in the folder."""
    folder.mkdir(exist_ok=True)
    command = ["mlflow", "server", "--host", "127.0.0.1", "--workers", "1"]
    quiet = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return serving(command, port, cwd=folder, env=quiet)


def basic(user):
    return f"Basic {b64encode(user.encode()).decode()}"


class _Gate(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != self.server.wants:
            return self.send_error(401)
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
