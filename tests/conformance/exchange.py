#!/usr/bin/env python3
"""Sends the requests of each NAME.http to a real API server, and writes its replies to NAME.real.txt.

A line is `METHOD[:VARIANT] PATH [BODY] [=> FIELD…]`, or `SLEEP SECONDS`. Only the FIELDs of the reply are kept; without
any, all of it, less what differs from run to run. `NAME=FIELD` keeps a value as $NAME, and $NS is a new namespace.
"""

import argparse
import json
import re
import time
from pathlib import Path
from typing import Any

from oracle.plane import TOKEN, Plane
from oracle.served import real_cluster

VARIANTS = {
    "": {},
    "merge": {"Content-Type": "application/merge-patch+json"},
    "json": {"Content-Type": "application/json-patch+json"},
    "strategic": {"Content-Type": "application/strategic-merge-patch+json"},
    "apply": {"Content-Type": "application/apply-patch+yaml"},
    "table": {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"},
    "metadata": {"Accept": "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"},
    "stranger": {"Authorization": "Bearer wrong"},
}
USUAL = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json", "Accept": "application/json"}
VARIES = re.compile(r"uid|resourceVersion|continue|time|clusterIPs?|nodePort|[^:]*(Time|Timestamp)")


def steady(value: object) -> object:
    if isinstance(value, dict):
        return {key: "*" if VARIES.fullmatch(key) and item else steady(item) for key, item in value.items()}
    return [steady(item) for item in value] if isinstance(value, list) else value


def pick(value: object, path: list[str]) -> object:
    """`a.b` reaches into objects, `0` into a list, and any other name into each of a list's items."""
    if not path or value is None:
        return value
    if isinstance(value, list):
        if path[0].isdigit():
            return pick(value[int(path[0])], path[1:]) if int(path[0]) < len(value) else None
        return [pick(item, path) for item in value]
    return pick(value.get(path[0]), path[1:]) if isinstance(value, dict) else None


def shown(reply: object, fields: list[str]) -> object:
    if fields:
        return {field: pick(steady(reply), field.split(".")) for field in fields}
    if isinstance(reply, dict) and reply.get("kind") == "Status":
        causes = sorted({cause.get("field", "") for cause in reply.get("details", {}).get("causes", [])})
        return {"status": reply.get("status"), "reason": reply.get("reason"), "fields": causes}
    if isinstance(reply, dict):
        reply.get("metadata", {}).pop("managedFields", None)
    return steady(reply)


def play(plane: Plane, path: Path) -> str:
    kept, out = {"NS": f"x-{path.stem}"}, []
    plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": kept["NS"]}})
    for line in path.read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        if line.startswith("SLEEP"):
            time.sleep(float(line.split()[1]))
            continue
        request, _, wanted = re.sub(r"\$(\w+)", lambda name: kept.get(name[1], name[0]), line).partition(" => ")
        verb, url, *body = request.split(" ", 2)
        method, _, variant = verb.partition(":")
        connection = plane.connect()
        connection.request(method, url, body[0] if body else None, USUAL | VARIANTS[variant])
        response = connection.getresponse()
        text = response.read().decode()
        reply: Any
        try:
            reply = [json.loads(event) for event in text.splitlines()] if "watch=" in url else json.loads(text)
        except ValueError:
            reply = text.strip()
        for name, field in (word.split("=") for word in wanted.split() if "=" in word):
            kept[name] = str(pick(reply, field.split(".")))
        fields = [word for word in wanted.split() if "=" not in word]
        result = json.dumps(shown(reply, fields), sort_keys=True, indent=None if fields else 1)
        out += [" ".join(line.split(" ", 2)[:2]), f"{response.status} {result}", ""]
    return "\n".join(out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    files = parser.parse_args().files
    with real_cluster() as cluster:
        for file in files:
            file.with_suffix(".real.txt").write_text(play(cluster, file))
