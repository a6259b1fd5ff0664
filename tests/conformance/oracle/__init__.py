"""Runs scenarios on a real Kubernetes control plane and compares the simulator with it."""

from typing import Any

Json = dict[str, Any]
