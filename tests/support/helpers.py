"""Small helpers that many tests share."""

import csv
import json
import os
import random
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from hydra import compose, initialize_config_module

from dissensus.sweeps.jobs import plain

ROOT = Path(__file__).parents[2]
COMMAND = [str(Path(sys.executable).with_name("dissensus"))]


def config_for(*overrides):
    with initialize_config_module("dissensus.conf", version_base="1.3"):
        return plain(compose("config", list(overrides)))


def command(*arguments, check=True, **options):
    """Run the installed command in a process of its own."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def start(*arguments, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def environment(**values):
    return {**os.environ, **{name: str(value) for name, value in values.items()}}


def wait_until(condition, process=None, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.05)


def jsonl(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def probabilities(rows):
    return np.array([list(row["probabilities"].values()) for row in rows])


def predictions(folder, split="test"):
    return probabilities(jsonl(Path(folder) / "predictions" / f"{split}.jsonl"))


def write_rows(path, rows, **options):
    with open(path, "w", newline="", encoding=options.pop("encoding", "utf-8")) as file:
        csv.writer(file, **options).writerows(rows)
    return path


def review_rows(count=61):
    """Invented reviews with three noisy votes each."""
    draw = random.Random(0)
    rows = [["id", "text", "ann1_label", "ann2_label", "ann3_label"]]
    for number in range(count):
        label = ("good", "bad", "none")[number % 3]
        third = draw.choice(["good", "bad", "none"])
        rows.append([f"r{number}", f"the {draw.choice(['film', 'food'])} {number} was {label}", label, label, third])
    return rows


@contextmanager
def stub_server(respond):
    """A loopback server for injecting faults. ``respond(request, body)`` gives (status, headers, bytes)."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, content = respond(self, json.loads(body) if body else None)
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
