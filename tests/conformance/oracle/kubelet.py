"""Stands in for the kubelet: moves pods through their life on whole seconds, as the scenario says."""

import heapq
import itertools
import math
import threading
import time
from collections.abc import Callable

from . import Json
from .plane import Plane
from .scenario import Life, Scenario


def stamp(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


class Kubelet:
    def __init__(self, plane: Plane, scenario: Scenario) -> None:
        self.plane, self.scenario = plane, scenario
        self.bound: dict[str, int] = {}
        self.stopping: set[str] = set()
        self.agenda: list[tuple[float, int, Callable[[], None]]] = []
        self.order = itertools.count()
        self.changed = threading.Condition()
        self.closed = False
        threading.Thread(target=self.work, daemon=True).start()

    def close(self) -> None:
        with self.changed:
            self.closed = True
            self.changed.notify()

    def at(self, moment: float, action: Callable[[], None]) -> None:
        if moment != math.inf:
            with self.changed:
                heapq.heappush(self.agenda, (moment + 0.005, next(self.order), action))
                self.changed.notify()

    def work(self) -> None:
        while True:
            with self.changed:
                while not self.closed and not (self.agenda and self.agenda[0][0] <= time.time()):
                    self.changed.wait(self.agenda[0][0] - time.time() if self.agenda else None)
                if self.closed:
                    return
                action = heapq.heappop(self.agenda)[2]
            action()

    def observe(self, pod: Json) -> None:
        uid, now = pod["metadata"]["uid"], int(time.time())
        if not pod["spec"].get("nodeName") or uid in self.stopping:
            return
        life = self.scenario.life([container["image"] for container in pod["spec"]["containers"]])
        if "deletionTimestamp" in pod["metadata"]:
            self.stopping.add(uid)
            running = pod["status"].get("phase") == "Running"
            grace = pod["metadata"].get("deletionGracePeriodSeconds", 0)
            self.at(now + (min(life.stops_in, grace) if running else 0), lambda: self.remove(pod, running))
        elif uid not in self.bound:
            self.bound[uid] = now
            self.run(pod, life, now)

    def run(self, pod: Json, life: Life, bound: int) -> None:
        def later(delay: float, phase: str, ready: bool, state: Json) -> None:
            def report() -> None:
                if pod["metadata"]["uid"] not in self.stopping:
                    self.report(pod, phase, ready, state)

            if delay <= life.exits:
                self.at(bound + delay, report)

        waiting = {"waiting": {"reason": life.stuck or "ContainerCreating"}}
        later(0, "Pending", False, waiting)
        if life.starts < life.ready:
            later(life.starts, "Running", False, waiting if life.stuck else {"running": {}})
        later(life.ready, "Running", True, {"running": {}})
        later(life.unready, "Running", False, {"running": {}})
        later(
            life.exits, "Failed" if life.exit_code else "Succeeded", False, {"terminated": {"exitCode": life.exit_code}}
        )

    def remove(self, pod: Json, running: bool) -> None:
        if pod["status"].get("phase") not in ("Succeeded", "Failed"):
            clean = running and pod["spec"]["restartPolicy"] == "Always"
            self.report(
                pod, "Succeeded" if clean else "Failed", False, {"terminated": {"exitCode": 0 if clean else 143}}
            )
        self.plane.call(
            "DELETE", self.path(pod), {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        )

    def report(self, pod: Json, phase: str, ready: bool, state: Json) -> None:
        now = stamp(time.time())
        ((name, detail),) = state.items()
        times = {"waiting": {}, "running": {"startedAt": now}, "terminated": {"finishedAt": now}}[name]
        containers = [
            {"name": c["name"], "image": c["image"], "ready": ready, "restartCount": 0, "state": {name: detail | times}}
            for c in pod["spec"]["containers"]
        ]
        conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}]
        status = {"phase": phase, "conditions": conditions, "containerStatuses": containers}
        self.plane.call(
            "PATCH", self.path(pod) + "/status", {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        )

    @staticmethod
    def path(pod: Json) -> str:
        return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
