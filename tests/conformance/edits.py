#!/usr/bin/env python3
"""Records what the real API server does with small edits to objects: `edits.py OBJECTS.json > EDITS.jsonl`.

Each line has one edit as a JSON patch, whether the edited object was `created`, and whether the stored object could
be `patched` so. For one that was created, `stored` has how its spec differs from the unedited one's, and `warnings`
what came with it. For any other, `refusal` has the start of the message. Of the edits to one field that have the
same result, only the first is kept.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oracle import Json, plane

ODD: dict[type, list[Any]] = {
    str: ["", "Other", "x" * 64, "1.5", "../up"],
    int: [-1, 0, 70000],
    bool: [False, True],
    list: [[]],
    dict: [{}],
}
# What the server draws, and what its admission plugins add to a pod.
DRAWN = re.compile(r"/clusterIP|controller-uid$|odePort$|^/(tolerations/[1-9]|priority$)")


def children(value: object) -> list[tuple[str, Any]]:
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    return [(str(key).replace("/", "~1"), item) for key, item in pairs]


def edits(value: object, path: str) -> Iterator[Json]:
    yield {"op": "remove", "path": path}
    yield from ({"op": "replace", "path": path, "value": odd} for odd in ODD[type(value)] if odd != value)
    if isinstance(value, list):
        yield {"op": "add", "path": f"{path}/-", "value": value[0]}
    for key, item in children(value):
        yield from edits(item, f"{path}/{key}")


def edited(thing: Json, edit: Json) -> Json:
    copy: Json = json.loads(json.dumps(thing))
    place: Any = copy
    *parents, last = (word.replace("~1", "/") for word in edit["path"].split("/")[1:])
    for word in parents:
        place = place[int(word) if isinstance(place, list) else word]
    key = int(last) if last.isdigit() else last
    if edit["op"] == "add":
        place.append(edit["value"])
    elif edit["op"] == "remove":
        del place[key]
    else:
        place[key] = edit["value"]
    return copy


def leaves(value: object, path: str = "") -> Json:
    if isinstance(value, dict | list):
        return {at: leaf for key, item in children(value) for at, leaf in leaves(item, f"{path}/{key}").items()}
    return {} if value is None or DRAWN.search(path) else {path: value}


class Server:
    def __init__(self, cluster: plane.Plane) -> None:
        self.connection = cluster.connect()

    def call(self, method: str, path: str, body: object) -> tuple[bool, Json, list[str]]:
        kind = "application/json-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {plane.TOKEN}", "Content-Type": kind}
        self.connection.request(method, path, json.dumps(body), headers)
        reply = self.connection.getresponse()
        warnings = [json.loads(text.removeprefix("299 - ")) for name, text in reply.getheaders() if name == "Warning"]
        return reply.status < 300, json.load(reply), warnings


def record(server: Server, name: str, thing: Json) -> Iterator[Json]:
    root = "api" if thing["apiVersion"] == "v1" else "apis"
    plural = re.sub("ys$", "ies", re.sub("sss$", "sses", thing["kind"].lower() + "s"))
    empty, full = (f"/{root}/{thing['apiVersion']}/namespaces/{space}/{plural}" for space in ("default", name))
    server.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    created, stored, _ = server.call("POST", full, thing)
    assert created, stored
    old = leaves(stored.get("spec"))
    parts = [(key, item) for key, item in children(thing) if key not in ("apiVersion", "kind", "metadata")]
    for edit in (edit for key, item in parts for edit in edits(item, f"/{key}")):
        try:
            created, reply, warnings = server.call("POST", f"{empty}?dryRun=All", edited(thing, edit))
            patched, _, _ = server.call("PATCH", f"{full}/web?dryRun=All", [edit])
        except ConnectionError:  # the server's handler has panicked
            server.connection.close()
            continue
        new = leaves(reply.get("spec"))
        changes = {path: new.get(path) for path in sorted(old | new) if old.get(path) != new.get(path)}
        outcome = {"stored": changes, "warnings": warnings} if created else {"refusal": reply["message"][:200]}
        yield {"object": name, "edit": edit, "created": created, "patched": patched} | outcome


def main() -> None:
    seen = set()
    with plane.Plane() as cluster:
        for name, thing in json.loads(Path(sys.argv[1]).read_text()).items():
            for row in record(Server(cluster), name, thing):
                words = re.sub(r'value: ("[^"]*"|-?\d+)', "", row.get("refusal", ""))[:130]
                result = (name, row["edit"]["path"], row["patched"], words, *row.get("stored", []))
                if result not in seen:
                    seen.add(result)
                    print(json.dumps(row))


if __name__ == "__main__":
    main()
