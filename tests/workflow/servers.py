"""Servers on loopback, for the length of a test."""

import os
import socket
import sys
import time
from contextlib import contextmanager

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
