#!/usr/bin/env python3
"""Measures `rollsim serve` and a real API server side by side, and prints the figures as JSON. It needs Linux.

`cargo bench -- serve` runs it and judges them.
"""

import argparse
import http.client
import json
import os
import re
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from oracle.plane import TOKEN, install
from oracle.served import real_cluster

MAPS = "/api/v1/namespaces/default/configmaps"
OBJECTS = 100
WATCHES = 10


@dataclass
class Server:
    port: int
    token: str
    pids: list[int]
    ready_in: float

    def connect(self) -> http.client.HTTPSConnection:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=context)

    def call(self, connection: http.client.HTTPSConnection, method: str, path: str, body: object = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        reply = connection.getresponse()
        text = reply.read()
        if reply.status >= 300:
            raise SystemExit(f"{method} {path} gave {reply.status}: {text!r}")
        return text

    def cpu(self) -> float:
        """Seconds so far, in the programs and in the kernel."""
        stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in self.pids]
        return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")

    def peak_memory(self) -> float:
        """MiB."""
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pids[0]}/status").read_text())[0]) / 1024


Sender = Callable[[Server, http.client.HTTPSConnection, range], None]


@contextmanager
def simulated(program: Path) -> Iterator[Server]:
    """It counts as ready once it has listed its nodes."""
    start = time.perf_counter()
    with subprocess.Popen([program, "serve"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as child:
        try:
            assert child.stdout
            config = Path(child.stdout.readline().strip().partition("=")[2]).read_text()
            port, token = re.findall(r'127\.0\.0\.1:(\d+).*token: "(.+?)"', config, re.DOTALL)[0]
            server = Server(int(port), token, [child.pid], 0)
            server.call(server.connect(), "GET", "/api/v1/nodes")
            server.ready_in = time.perf_counter() - start
            yield server
        finally:
            child.terminate()


@contextmanager
def real() -> Iterator[Server]:
    """Only etcd and the API server count for its CPU."""
    install()
    start = time.perf_counter()
    with real_cluster() as plane:
        yield Server(plane.port, TOKEN, [child.pid for child in plane.children[:2]], time.perf_counter() - start)


def replacement(count: int) -> tuple[str, dict[str, object]]:
    name = f"map-{count % OBJECTS}"
    return f"{MAPS}/{name}", {"metadata": {"name": name}, "data": {"count": str(count)}}


def one_by_one(server: Server, connection: http.client.HTTPSConnection, counts: range) -> None:
    for count in counts:
        server.call(connection, "PUT", *replacement(count))


def pipelined(server: Server, connection: http.client.HTTPSConnection, counts: range) -> None:
    """Sends all before it reads a reply. One by one, Python would take most of the time."""
    headers = f"Host: rollsim\r\nAuthorization: Bearer {server.token}\r\nContent-Type: application/json"
    requests = ""
    for path, body in map(replacement, counts):
        text = json.dumps(body)
        requests += f"PUT {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(text)}\r\n\r\n{text}"
    connection.sock.sendall(requests.encode())
    replies = b""
    while (successes := replies.count(b"HTTP/1.1 200 ")) < len(counts):
        if not (more := connection.sock.recv(1 << 20)) or replies.count(b"\r\n\r\n") > successes:
            raise SystemExit(f"a write failed: {replies[-500:]!r}")
        replies += more


def write_under_watches(server: Server, writes: int, send: Sender) -> Iterator[int]:
    """Replaces 100 ConfigMaps in turn. Yields after each round, and ends when every watch has seen all."""
    connection = server.connect()
    for number in range(OBJECTS):
        last = server.call(connection, "POST", MAPS, {"metadata": {"name": f"map-{number}"}})
    version = json.loads(last)["metadata"]["resourceVersion"]
    seen = [0] * WATCHES

    def watch(place: int) -> None:
        own = server.connect()
        path = f"{MAPS}?watch=1&resourceVersion={version}&timeoutSeconds=3600"
        own.request("GET", path, headers={"Authorization": f"Bearer {server.token}"})
        events = own.getresponse()
        while seen[place] < writes and (chunk := events.read1(1 << 20)):
            seen[place] += chunk.count(b"\n")

    watchers = [threading.Thread(target=watch, args=(place,), daemon=True) for place in range(WATCHES)]
    for watcher in watchers:
        watcher.start()
    for count in range(0, writes, OBJECTS):
        send(server, connection, range(count, count + OBJECTS))
        yield count + OBJECTS
    for watcher in watchers:
        watcher.join()
    if seen != [writes] * WATCHES:
        raise SystemExit(f"the watches saw {seen} of {writes} writes")


def cpu_for_writes(server: Server) -> float:
    before = server.cpu()
    for _ in write_under_watches(server, 10_000, one_by_one):
        pass
    return server.cpu() - before


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("figures", choices=["cpu", "memory"])
    args = parser.parse_args()
    if args.figures == "cpu":
        with real() as server:
            figures = {"realReady": server.ready_in, "realCpu": cpu_for_writes(server)}
        with simulated(args.program) as server:
            figures |= {"ready": server.ready_in, "cpu": cpu_for_writes(server)}
    else:
        with simulated(args.program) as server:
            counts = write_under_watches(server, 1_000_000, pipelined)
            figures = {str(count): server.peak_memory() for count in counts if count % 100_000 == 0}
    print(json.dumps(figures))
