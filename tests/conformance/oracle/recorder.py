"""Plays scenarios in real time, each in a namespace of its own, with the real command-line tools."""

import itertools
import re
import shlex
import shutil
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from . import Json
from .kubelet import Kubelet
from .plane import PREFIX, Plane
from .scenario import Scenario
from .timeline import timeline

WATCHED = [
    "/api/v1/pods",
    "/api/v1/replicationcontrollers",
    "/api/v1/events",
    "/apis/batch/v1/jobs",
    "/apis/apps/v1/deployments",
    "/apis/apps/v1/replicasets",
    "/apis/apps/v1/statefulsets",
    "/apis/apps/v1/daemonsets",
]
STEP_OFFSET = 0.25  # the second's pod changes settle first


@dataclass
class Take:
    """One run of one scenario."""

    scenario: Scenario
    namespace: str
    kubelet: Kubelet
    start: int = 0
    stream: list[Json] = field(default_factory=list)

    def timeline(self) -> str:
        return timeline(self.stream, [at for at, _ in self.scenario.steps], self.scenario.until)

    def log(self) -> str:
        """What the commands printed and the Events said: for reading, not compared."""
        out = []
        for line in sorted(self.stream, key=lambda line: line["time"]):
            thing, when = line.get("object", {}), f"{int(line['time']):>4}s"
            if line["type"] == "COMMAND":
                out.append(f"{when} $ {line['command']}  # exit {line['exitCode']}")
                out += [f"        {text}" for text in (line["stdout"] + line["stderr"]).splitlines()]
            elif thing["kind"] == "Event" and thing["reason"] != "Scheduled" and line["type"] == "ADDED":
                target = thing["involvedObject"]
                name = f"{target['kind'].lower()}/{target['name']}"
                out.append(f"{when} {thing['type']} {thing['reason']} {name}: {thing['message']}")
        return self.plain("\n".join(out)) + "\n"

    def plain(self, text: str) -> str:
        """Takes this run's namespace out of node names, and calls it `default` elsewhere."""
        return re.sub(rf"\b{self.namespace}\b", "default", text.replace(f"{self.namespace}-", ""))


class Recorder:
    kubelet = Kubelet

    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        self.takes: dict[str, Take] = {}
        self.numbers = itertools.count()
        self.booked: Counter[int] = Counter()
        self.booking = threading.Lock()
        for path in WATCHED:
            plane.watch(path, self.deliver)
        subprocess.run([PREFIX / "bin/kubectl", "explain", "deployment"], env=plane.env("default"), capture_output=True)

    def deliver(self, line: Json) -> None:
        take = self.takes.get(line["object"]["metadata"].get("namespace"))
        if take:
            take.stream.append(line | {"time": time.time() - take.start})
            if line["object"]["kind"] == "Pod" and line["type"] != "DELETED":
                take.kubelet.observe(line["object"])

    def book(self, scenario: Scenario) -> int:
        """A start time at which no other take runs a command in the same second."""
        with self.booking:
            start = int(time.time()) + 2
            if scenario.has("CronJob"):  # a simulated run starts on the minute, and so must a take with a schedule
                return start + -start % 60
            while any(self.booked[start + at] for at, _ in scenario.steps):
                start += 1
            self.booked.update(start + at for at, _ in scenario.steps)
            return start

    def prepare(self, take: Take) -> Path:
        namespace = take.namespace
        selector = {"scheduler.alpha.kubernetes.io/node-selector": f"take={namespace}"}
        self.plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace, "annotations": selector}})
        for node in take.scenario.nodes:
            room = {"cpu": node.get("cpu", "100000"), "memory": node.get("memory", "100000Gi"), "pods": "100000"}
            labels = {"kubernetes.io/hostname": node["name"], "kubernetes.io/os": "linux", "take": namespace}
            self.plane.call(
                "POST",
                "/api/v1/nodes",
                {
                    "metadata": {"name": f"{namespace}-{node['name']}", "labels": labels | node.get("labels", {})},
                    "status": {"capacity": room, "allocatable": room},
                },
            )
        folder = self.plane.dir / namespace
        folder.mkdir()
        for manifest in take.scenario.path.parent.glob("*.yaml"):
            shutil.copy(manifest, folder)
        for name, text in take.scenario.data.get("files", {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder

    def play(self, scenario: Scenario) -> Take:
        take = Take(scenario, f"take{next(self.numbers)}", self.kubelet(self.plane, scenario))
        folder, env = self.prepare(take), self.plane.env(take.namespace)
        take.start = self.book(scenario)
        self.takes[take.namespace] = take
        commands = []
        for number, (at, command) in enumerate(scenario.steps, 1):
            time.sleep(max(0, take.start + at + STEP_OFFSET - time.time()))
            nodes = {node["name"]: f"{take.namespace}-{node['name']}" for node in scenario.nodes}
            program, *args = (nodes.get(word, word) for word in shlex.split(command))
            child = subprocess.Popen(
                [PREFIX / "bin" / program, *args],
                cwd=folder,
                env=env,
                text=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
            commands.append(child)
            threading.Thread(target=self.collect, args=(take, number, command, child), daemon=True).start()
        time.sleep(max(0, take.start + scenario.until - time.time()))
        del self.takes[take.namespace]
        take.kubelet.close()
        for child in commands:
            child.kill()
        for node in scenario.nodes:
            self.plane.call("DELETE", f"/api/v1/nodes/{take.namespace}-{node['name']}")
        if scenario.has("PriorityClass"):
            own = "metadata.name!=system-node-critical,metadata.name!=system-cluster-critical"
            self.plane.call("DELETE", f"/apis/scheduling.k8s.io/v1/priorityclasses?fieldSelector={own}")
        self.plane.call("DELETE", f"/apis/batch/v1/namespaces/{take.namespace}/cronjobs")
        return take

    @staticmethod
    def collect(take: Take, number: int, command: str, child: subprocess.Popen[str]) -> None:
        stdout, stderr = child.communicate()
        if child.returncode >= 0:
            take.stream.append(
                {
                    "time": time.time() - take.start,
                    "type": "COMMAND",
                    "step": number,
                    "command": command,
                    "exitCode": child.returncode,
                    "stdout": stdout,
                    "stderr": stderr,
                }
            )

    def record(self, path: Path, agree: int, most: int) -> str:
        """Writes NAME.real.txt and NAME.log.txt once `agree` takes give the same timeline."""
        scenario, seen = Scenario(path), Counter[str]()
        for _ in range(most):
            take = self.play(scenario)
            text = take.timeline()
            seen[text] += 1
            if seen[text] >= agree:
                path.with_suffix(".real.txt").write_text(text)
                path.with_suffix(".log.txt").write_text(take.log())
                return f"{path.stem}: recorded, {seen[text]} of {seen.total()} takes agree"
        for number, text in enumerate(seen):
            path.with_suffix(f".take{number}.txt").write_text(text)
        why = f"no {agree} of {most} takes agree (a race, or a busy machine)"
        return f"{path.stem}: NOT recorded, {why}; see its .take files"
