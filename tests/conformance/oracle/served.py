"""The real counterpart of `rollsim serve` with no scenario."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import Json
from .kubelet import Kubelet
from .plane import Plane
from .scenario import Scenario


@contextmanager
def real_cluster() -> Iterator[Plane]:
    """A control plane with one node, whose pods start in two seconds."""
    with Plane() as plane:
        room = {"cpu": "100000", "memory": "100000Gi", "pods": "100000"}
        metadata = {"name": "node-1", "labels": {"kubernetes.io/hostname": "node-1", "kubernetes.io/os": "linux"}}
        plane.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": {"capacity": room, "allocatable": room}})
        nothing = plane.dir / "nothing.toml"
        nothing.write_text('until = "1s"\nstep = []\n')
        kubelet = Kubelet(plane, Scenario(nothing))

        def deliver(change: Json) -> None:
            if change["type"] != "DELETED":
                kubelet.observe(change["object"])

        plane.watch("/api/v1/pods", deliver)
        yield plane
