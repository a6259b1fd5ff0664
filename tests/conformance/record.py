#!/usr/bin/env python3
"""Runs scenarios on a real control plane; writes NAME.real.txt and NAME.log.txt beside each."""

import argparse
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from oracle.plane import Plane
from oracle.recorder import Recorder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="+", type=Path)
    parser.add_argument("--agree", type=int, default=2, help="takes that must give the same timeline")
    parser.add_argument("--takes", type=int, default=4, help="takes at the most")
    parser.add_argument("--jobs", type=int, default=10, help="scenarios at once")
    args = parser.parse_args()

    # A DaemonSet would see the nodes of other takes, and other takes would see a PriorityClass.
    alone = [path for path in args.scenarios if re.search("DaemonSet|PriorityClass", path.read_text())]
    together = [path for path in args.scenarios if path not in alone]
    with Plane() as plane:
        recorder = Recorder(plane)
        for paths, jobs in ((together, args.jobs), (alone, 1)):
            with ThreadPoolExecutor(jobs) as pool:
                for verdict in pool.map(lambda path: recorder.record(path.resolve(), args.agree, args.takes), paths):
                    print(verdict, flush=True)


if __name__ == "__main__":
    main()
