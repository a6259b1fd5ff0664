#!/usr/bin/env python3
"""Runs recorded scenarios in the simulator and shows where it departs from the real control plane."""

import argparse
import difflib
import json
import subprocess
import sys
from pathlib import Path

from oracle.scenario import Scenario
from oracle.timeline import timeline


def simulate(binary: str, path: Path, seed: int) -> str:
    scenario = Scenario(path)
    command = [binary, "simulate", str(path), "--seed", str(seed), "--output", "watch"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    if done.returncode not in (0, 1):
        return f"exit {done.returncode}: {done.stderr}\n"
    stream = [json.loads(line) for line in done.stdout.splitlines()]
    return timeline(stream, [at for at, _ in scenario.steps], scenario.until)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="+", type=Path)
    parser.add_argument("--bin", default="target/release/rollsim")
    parser.add_argument(
        "--seeds", type=int, default=8, help="real controllers break ties at random: try this many seeds"
    )
    parser.add_argument("--quiet", action="store_true", help="no diffs")
    args = parser.parse_args()

    if not Path(args.bin).exists():
        sys.exit(f"no simulator at {args.bin}")
    first_seed = any_seed = 0
    for path in args.scenarios:
        real, simulated = path.with_suffix(".real.txt").read_text(), simulate(args.bin, path, 0)
        if simulated == real:
            first_seed += 1
            any_seed += 1
        elif any(simulate(args.bin, path, seed) == real for seed in range(1, args.seeds)):
            any_seed += 1
            print(f"{path.stem}: matches, but not with seed 0")
        else:
            print(f"{path.stem}: DIFFERS")
            if not args.quiet:
                diff = difflib.unified_diff(
                    real.splitlines(), simulated.splitlines(), "real", "simulated", lineterm="", n=4
                )
                print("\n".join(list(diff)[:30]))
    print(f"{any_seed} of {len(args.scenarios)} match the real control plane ({first_seed} with seed 0)")
    sys.exit(any_seed != len(args.scenarios))


if __name__ == "__main__":
    main()
