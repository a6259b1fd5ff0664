#!/usr/bin/env python3
"""Writes random Deployment scenarios for `record.py` and `compare.py`."""

import argparse
import random
from pathlib import Path

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: {replicas}
  minReadySeconds: {min_ready}
  progressDeadlineSeconds: {deadline}
  revisionHistoryLimit: {history}
  strategy: {strategy}
  selector:
    matchLabels: {{app: web}}
  template:
    metadata:
      labels: {{app: web}}
    spec:
      containers:
        - name: web
          image: web:1
"""


def strategy(rng: random.Random) -> str:
    if rng.random() < 0.12:
        return "{type: Recreate}"
    amounts = [0, 1, 2, 3, "10%", "25%", "34%", "50%", "100%"]
    surge = rng.choice(amounts)
    unavailable = rng.choice(amounts[1:] if surge == 0 else amounts)
    return f"{{rollingUpdate: {{maxSurge: {surge}, maxUnavailable: {unavailable}}}}}"


def commands(rng: random.Random) -> list[str]:
    out, version, paused = [], 1, False
    for verb in [
        "image",
        *rng.choices(["image", "scale", "pause", "undo", "kill"], [4, 5, 2, 2, 1], k=rng.randint(2, 4)),
    ]:
        if verb == "image":
            version += 1
            out.append(f"kubectl set image deployment/web web=web:{version}")
        elif verb == "scale":
            out.append(f"kubectl scale deployment/web --replicas={rng.randint(0, 16)}")
        elif verb == "kill":
            out.append("kubectl delete pod -l app=web --wait=false")
        elif verb == "pause" or paused:
            out.append(f"kubectl rollout {'resume' if paused else 'pause'} deployment/web")
            paused = not paused
        else:
            out.append("kubectl rollout undo deployment/web")
    return out


def scenario(seed: int) -> str:
    rng = random.Random(seed)
    body = ""
    for version in range(1, 7):
        ready = "never" if version > 1 and rng.random() < 0.3 else f"{rng.randint(1, 3)}s"
        body += f'\n[[image]]\nname = "web:{version}"\n'
        body += f'starts_in = "1s"\nready_in = "{ready}"\nstops_in = "{rng.randint(1, 4)}s"\n'
    manifest = DEPLOYMENT.format(
        replicas=rng.randint(1, 12),
        min_ready=rng.choice([0, 0, 0, 2]),
        deadline=rng.choice([600, 600, 7]),
        history=rng.choice([10, 10, 1]),
        strategy=strategy(rng),
    )
    body += f"\n[files]\n\"web.yaml\" = '''\n{manifest}'''\n"
    second = 0
    for command in ["kubectl apply -f web.yaml", *commands(rng)]:
        body += f'\n[[step]]\nat = "{second}s"\nrun = "{command}"\n'
        second += rng.randint(2, 6) if second else 7
    return f'version = 1\nname = "Random {seed}"\nuntil = "{second + 8}s"\n\n[cluster]\nkubernetes = "1.34"\n{body}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    for seed in range(args.first_seed, args.first_seed + args.count):
        (args.folder / f"random-{seed}.toml").write_text(scenario(seed))


if __name__ == "__main__":
    main()
