"""The part of the scenario format that a real control plane can run."""

import fnmatch
import math
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from . import Json

UNITS = {"s": 1, "m": 60, "h": 3600}
DEFAULT_IMAGE = {"starts_in": "2s", "ready_in": "0s", "stops_in": "1s", "ready_for": "never", "exits_in": "never"}


def seconds(text: str) -> float:
    if text == "never":
        return math.inf
    if not re.fullmatch(r"(\d+[smh])+", text):
        raise SystemExit(f"a recording needs whole seconds, not {text!r}")
    return sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)([smh])", text))


@dataclass
class Life:
    """One pod's timings, in seconds since it was bound to a node; `stops_in` counts from its deletion."""

    starts: float
    ready: float
    unready: float
    exits: float
    exit_code: int
    stops_in: float
    stuck: str | None


class Scenario:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.data = tomllib.loads(path.read_text())
        self.until = int(seconds(self.data["until"]))
        self.steps = [(int(seconds(step["at"])), step["run"]) for step in self.data["step"]]
        self.nodes = self.data.get("node") or [{"name": "node-1", "cpu": "100000", "memory": "100000Gi"}]

    def has(self, kind: str) -> bool:
        return any(f"kind: {kind}\n" in text for text in self.data.get("files", {}).values())

    def life(self, images: list[str]) -> Life:
        rules = []
        for image in images:
            rule: Json = dict(DEFAULT_IMAGE)
            for entry in self.data.get("image", []):
                if fnmatch.fnmatchcase(image, entry["name"]):
                    rule |= entry
            rules.append(rule)

        def moments(*keys: str) -> list[float]:
            return [sum(seconds(rule[key]) for key in keys) for rule in rules]

        stuck = next((rule["stuck"] for rule in rules if "stuck" in rule), None)
        return Life(
            starts=math.inf if stuck in ("ContainerCreating", "ImagePullBackOff") else max(moments("starts_in")),
            ready=math.inf if stuck else max(moments("starts_in", "ready_in")),
            unready=min(moments("starts_in", "ready_in", "ready_for")),
            exits=math.inf if stuck else max(moments("starts_in", "exits_in")),
            exit_code=max(rule.get("exit_code", 0) for rule in rules),
            stops_in=max(moments("stops_in")),
            stuck=stuck,
        )
