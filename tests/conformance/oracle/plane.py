"""A real etcd, API server, controller manager and scheduler, listening on loopback only."""

import http.client
import json
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from . import Json

VERSION = os.environ.get("ORACLE_KUBERNETES", "1.34.3")
PREFIX = Path(os.environ.get("ORACLE_PREFIX", Path.home() / ".cache" / f"oracle-{VERSION}"))
CONTROLLERS = (
    "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,cronjob,disruption,"
    "ttl-after-finished,garbagecollector,resourcequota"
)
TOKEN = "oracle"


def install() -> None:
    if not (PREFIX / "bin/kube-apiserver").exists():
        packages = [f"kubernetes-server={VERSION}", f"kubernetes-client={VERSION}", "etcd", "kubernetes-helm=3"]
        subprocess.run(["micromamba", "create", "-qy", "-p", PREFIX, "-c", "conda-forge", *packages], check=True)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Plane:
    """Use as a context manager: everything it starts ends with it."""

    def __init__(self, qps: int | None = 2000) -> None:
        self.qps = qps
        self.children: list[subprocess.Popen[bytes]] = []
        self.local = threading.local()

    def __enter__(self) -> "Plane":
        install()
        self.dir = Path(tempfile.mkdtemp(prefix="oracle-", dir="/dev/shm" if os.path.isdir("/dev/shm") else None))
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for child in reversed(self.children):
            child.kill()
            child.wait()
        shutil.rmtree(self.dir, ignore_errors=True)

    def start(self) -> None:
        self.port = free_port()
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.spawn(
            "etcd",
            f"--data-dir={self.dir}/etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        key = self.dir / "sa.key"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        (self.dir / "tokens.csv").write_text(f"{TOKEN},admin,admin,system:masters\n")
        self.spawn(
            "kube-apiserver",
            f"--etcd-servers={client}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--cert-dir={self.dir}/certs",
            f"--token-auth-file={self.dir}/tokens.csv",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=oracle",
            "--service-cluster-ip-range=10.0.0.0/16",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--enable-admission-plugins=PodNodeSelector",
            "--enable-priority-and-fairness=false",
        )
        self.wait("/readyz", lambda status, _: status == 200)
        common = [f"--kubeconfig={self.kubeconfig('default')}", "--leader-elect=false", "--secure-port=0"]
        if self.qps:
            common += [f"--kube-api-qps={self.qps}", f"--kube-api-burst={self.qps}"]
        self.spawn("kube-controller-manager", *common, f"--controllers={CONTROLLERS}")
        self.spawn("kube-scheduler", *common)
        self.wait_for_garbage_collector()

    def wait_for_garbage_collector(self) -> None:
        """It is the last controller to start: give it a dangling object to collect."""
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "0"}
        path = "/api/v1/namespaces/default/configmaps"
        self.wait("/api/v1/namespaces/default", lambda status, _: status == 200)
        self.call("POST", path, {"metadata": {"name": "probe", "ownerReferences": [owner]}})
        self.wait(f"{path}/probe", lambda status, _: status == 404)

    def spawn(self, program: str | Path, *args: str) -> None:
        with open(self.dir / f"{Path(program).name}.log", "w") as log:
            self.children.append(subprocess.Popen([PREFIX / "bin" / program, *args], stdout=log, stderr=log))

    def kubeconfig(self, namespace: str) -> Path:
        path = self.dir / f"{namespace}.kubeconfig"
        cluster = {"server": f"https://127.0.0.1:{self.port}", "insecure-skip-tls-verify": True}
        path.write_text(
            json.dumps(
                {
                    "apiVersion": "v1",
                    "kind": "Config",
                    "current-context": "c",
                    "clusters": [{"name": "c", "cluster": cluster}],
                    "users": [{"name": "c", "user": {"token": TOKEN}}],
                    "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c", "namespace": namespace}}],
                }
            )
        )
        path.chmod(0o600)
        return path

    def env(self, namespace: str) -> dict[str, str]:
        return {
            "PATH": f"{PREFIX}/bin:/usr/bin:/bin",
            "HOME": str(self.dir),
            "KUBECONFIG": str(self.kubeconfig(namespace)),
        }

    def connect(self) -> http.client.HTTPSConnection:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=context)

    def call(self, method: str, path: str, body: Json | None = None) -> tuple[int, bytes]:
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
        for last_try in (False, True):
            connection = self.local.__dict__.get("connection") or self.connect()
            self.local.connection = connection
            try:
                connection.request(method, path, json.dumps(body) if body else None, headers)
                reply = connection.getresponse()
                return reply.status, reply.read()
            except (OSError, http.client.HTTPException):
                self.local.connection = None
                if last_try:
                    raise
        raise AssertionError("unreachable")

    def wait(self, path: str, done: Callable[[int, bytes], bool]) -> None:
        for _ in range(1200):
            try:
                if done(*self.call("GET", path)):
                    return
            except OSError:
                pass
            if any(child.poll() is not None for child in self.children):
                break
            time.sleep(0.1)
        logs = "".join(f"\n{log.name}: {log.read_text()[-600:]}" for log in self.dir.glob("*.log"))
        raise SystemExit(f"the control plane never answered as expected at {path}{logs}")

    def watch(self, path: str, deliver: Callable[[Json], None]) -> None:
        def pump() -> None:
            version = "0"
            try:
                while True:  # the server hangs up on a reader that falls behind: go on from the last change seen
                    connection = self.connect()
                    query = f"?watch=1&timeoutSeconds=86400&resourceVersion={version}"
                    connection.request("GET", path + query, headers={"Authorization": f"Bearer {TOKEN}"})
                    for line in connection.getresponse():
                        change = json.loads(line)
                        if change["type"] == "ERROR":
                            raise RuntimeError(f"lost the watch on {path}: {change['object']['message']}")
                        version = change["object"]["metadata"]["resourceVersion"]
                        deliver(change)
            except (OSError, http.client.HTTPException):
                pass  # the control plane was stopped

        threading.Thread(target=pump, daemon=True).start()
