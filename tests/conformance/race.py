#!/usr/bin/env python3
"""Times one rollout on a real control plane and in the simulator, side by side.

Pods start and stop at once and client rate limits are lifted, so the real side waits for nothing.
Its figure is the CPU time of etcd, the API server, the controller manager and the scheduler alone.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from oracle import Json
from oracle.kubelet import Kubelet
from oracle.plane import PREFIX, Plane
from oracle.scenario import Scenario

SCENARIO = """\
version = 1
name = "Create {replicas} replicas, then roll them"
until = "1h"

[[image]]
name = "*"
starts_in = "0s"
stops_in = "0s"

[[step]]
at = "0s"
run = "kubectl create deployment web --image=web:1 --replicas={replicas}"

[[step]]
at = "1s"
run = "kubectl set image deployment/web web=web:2"
"""


def cpu_seconds(plane: Plane) -> float:
    fields = (Path(f"/proc/{child.pid}/stat").read_text().rsplit(")", 1)[1].split() for child in plane.children)
    return sum(int(stat[11]) + int(stat[12]) for stat in fields) / os.sysconf("SC_CLK_TCK")


def real(path: Path, replicas: int) -> tuple[float, float]:
    scenario = Scenario(path)
    with Plane() as plane:
        room = {"cpu": "100000", "memory": "100000Gi", "pods": "1000000"}
        plane.call(
            "POST", "/api/v1/nodes", {"metadata": {"name": "node-1"}, "status": {"capacity": room, "allocatable": room}}
        )
        kubelet = Kubelet(plane, scenario)

        def deliver(line: Json) -> None:
            if line["type"] != "DELETED":
                kubelet.observe(line["object"])

        plane.watch("/api/v1/pods", deliver)
        cpu, wall = cpu_seconds(plane), time.time()
        for _, command in scenario.steps:
            for words in (command.split()[1:], ["rollout", "status", "deployment/web", "--timeout=10m"]):
                subprocess.run(
                    [PREFIX / "bin/kubectl", *words], env=plane.env("default"), check=True, capture_output=True
                )
        plane.wait("/api/v1/pods?limit=1&resourceVersion=", lambda _, body: pods(body) == replicas)
        kubelet.close()
        return cpu_seconds(plane) - cpu, time.time() - wall


def pods(body: bytes) -> int:
    page = json.loads(body)
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


def simulated(binary: str, path: Path, replicas: int) -> float:
    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([binary, "simulate", path, "--output", "summary"], check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    stream = subprocess.run([binary, "simulate", path, "--output", "watch"], check=True, capture_output=True).stdout
    lines = map(json.loads, stream.splitlines())
    made = sum(line["type"] == "ADDED" and line["object"]["kind"] == "Pod" for line in lines)
    if made != 2 * replicas:
        sys.exit(f"the simulator made {made} pods, not {2 * replicas}")
    return statistics.median(once() for _ in range(15))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", default="target/release/rollsim")
    parser.add_argument("--replicas", type=int, default=1000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "race.toml"
        file.write_text(SCENARIO.format(replicas=args.replicas))
        ours = simulated(args.bin, file, args.replicas) if Path(args.bin).exists() else None
        theirs, waited = real(file, args.replicas)
    print(f"real control plane: {theirs:.1f} s of CPU, {waited:.1f} s on the clock")
    if ours is None:
        sys.exit(f"no simulator at {args.bin}")
    print(f"simulator, whole process: {ours * 1000:.1f} ms of CPU")
    print(f"{theirs / ours:.0f} times less CPU than the real control plane")


if __name__ == "__main__":
    main()
