"""Reduces a watch stream, real or simulated, to text that holds no generated name."""

from collections import Counter

from . import Json

REVISION = "deployment.kubernetes.io/revision"
PHASE = "openshift.io/deployment.phase"
SCHEDULED = "batch.kubernetes.io/cronjob-scheduled-timestamp"
COUNTS = {
    "Deployment": ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas"),
    "DeploymentConfig": ("latestVersion", "replicas", "updatedReplicas", "availableReplicas"),
    "ReplicaSet": ("replicas", "readyReplicas", "availableReplicas"),
    "ReplicationController": ("replicas", "readyReplicas", "availableReplicas"),
    "StatefulSet": ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"),
    "DaemonSet": ("desiredNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"),
    "Job": ("active", "succeeded", "failed"),
}


def images(spec: Json) -> str:
    return ",".join(container["image"] for container in spec["containers"])


def owner(thing: Json) -> str:
    references = thing["metadata"].get("ownerReferences") or []
    return next((reference["kind"] for reference in references if reference.get("controller")), "none")


def is_deployer(pod: Json) -> bool:
    return "openshift.io/deployer-pod-for.name" in (pod["metadata"].get("labels") or {})


def pod_state(pod: Json) -> str:
    status = pod.get("status", {})
    if pod["metadata"].get("deletionTimestamp"):
        return "terminating"
    if not pod["spec"].get("nodeName"):
        return "unscheduled"
    if any(c["type"] == "Ready" and c["status"] == "True" for c in status.get("conditions") or []):
        return "ready"
    return str(status.get("phase", "Pending")).lower()


def describe(thing: Json) -> str:
    kind, meta, spec, status = thing["kind"], thing["metadata"], thing["spec"], thing.get("status", {})
    notes = meta.get("annotations") or {}
    generated = kind == "ReplicaSet" and "pod-template-hash" in (meta.get("labels") or {}) or SCHEDULED in notes
    name = meta["name"].rsplit("-", 1)[0] + "-*" if generated else meta["name"]
    words = [f"{kind.lower()}/{name}", images(spec["template"]["spec"])]
    if REVISION in notes:
        words.append(f"revision={notes[REVISION]}")
    if PHASE in notes:
        words.append(f"phase={notes[PHASE]}")
    if kind in ("ReplicaSet", "ReplicationController"):
        words.append(f"owner={owner(thing)}")
    if kind not in ("Job", "DaemonSet"):
        words.append(f"spec={spec.get('replicas', 0)}")
    words += [f"{field.removesuffix('Replicas')}={status.get(field, 0)}" for field in COUNTS[kind]]
    if kind != "DeploymentConfig":
        words += sorted(f"{c['type']}={c['status']}:{c.get('reason', '')}" for c in status.get("conditions") or [])
    if meta.get("deletionTimestamp"):
        words.append("deleting")
    return " ".join(words)


def state(objects: dict[str, Json], created: Counter[str]) -> list[str]:
    lines = sorted(describe(thing) for thing in objects.values() if thing["kind"] in COUNTS)
    groups: dict[tuple[str, str], Counter[str]] = {}
    for pod in sorted(objects.values(), key=lambda thing: thing["metadata"]["name"]):
        if pod["kind"] == "Pod" and owner(pod) == "StatefulSet":
            lines.append(f"pod/{pod['metadata']['name']} {images(pod['spec'])} {pod_state(pod)}")
        elif pod["kind"] == "Pod" and not is_deployer(pod):
            groups.setdefault((images(pod["spec"]), owner(pod)), Counter())[pod_state(pod)] += 1
    for (image, kind), counts in sorted(groups.items()):
        lines.append(f"pods {image} owner={kind} " + " ".join(f"{k}={n}" for k, n in sorted(counts.items())))
    lines.append(" ".join(["pods-ever-created", *(f"{image}={n}" for image, n in sorted(created.items()))]))
    return lines


def timeline(stream: list[Json], step_seconds: list[int], until: int) -> str:
    """The state at the end of each second in which it changed, then how each step ended.

    A deployer polls on a clock of its own. So with a DeploymentConfig the state is taken only
    before each step and at the end, and every change to an RC's replicas is listed in order.
    """
    changes = sorted((line for line in stream if "object" in line), key=lambda line: line["time"])
    by_order = any(line["object"]["kind"] == "DeploymentConfig" for line in changes)
    checkpoints = {second - 1 for second in step_seconds} | {until - 1}
    objects: dict[str, Json] = {}
    created: Counter[str] = Counter()
    out, last, position = [], None, 0
    for second in range(until):
        while position < len(changes) and changes[position]["time"] < second + 1:
            line, position = changes[position], position + 1
            thing = line["object"]
            if thing["kind"] != "Pod" and thing["kind"] not in COUNTS:
                continue
            uid = thing["metadata"]["uid"]
            if thing["kind"] == "Pod" and line["type"] == "ADDED" and not is_deployer(thing):
                created[images(thing["spec"])] += 1
            if by_order and thing["kind"] == "ReplicationController" and uid in objects:
                before, after = objects[uid]["spec"].get("replicas", 0), thing["spec"].get("replicas", 0)
                if before != after:
                    out.append(f"scale {thing['metadata']['name']} {before} -> {after}")
            if line["type"] == "DELETED":
                objects.pop(uid, None)
            else:
                objects[uid] = thing
        if by_order and second not in checkpoints:
            continue
        now = state(objects, created)
        if now != last:
            out += [f"@{second}s", *(f"  {line}" for line in now)]
            last = now
    ended = {line["step"]: line["exitCode"] for line in stream if line["type"] == "COMMAND" and line["time"] < until}
    results = (
        "unfinished" if n not in ended else "failed" if ended[n] else "ok" for n in range(1, len(step_seconds) + 1)
    )
    return "\n".join([*out, "steps " + " ".join(results)]) + "\n"
