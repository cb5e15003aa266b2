"""A real control plane on loopback, for which this script plays scheduler and kubelet.

usage: control_plane.py FOLDER_OF_SERVERS

Prints one line of JSON when it is ready, and cleans up when its input ends. A pod is scheduled on
the first open node whose label `pool` is the pod's namespace. One with the label `untended` is left
as it is.
"""

import http.server
import json
import os
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from typing import Any

Resource = dict[str, Any]

TOKEN = "test-token"
CONTROLLERS = "statefulset,daemonset,replicaset,deployment,disruption"
KUBECONFIG = """
current-context: certificate
clusters: [{name: test, cluster: {server: '%s', certificate-authority: ca.crt}}]
users:
- {name: certificate, user: {client-certificate: admin.crt, client-key: admin.key}}
- {name: token, user: {token: %s}}
contexts:
- {name: certificate, context: {cluster: test, user: certificate}}
- {name: token, context: {cluster: test, user: token}}
"""


def certificate(name: str, subject: str, *extensions: str) -> None:
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-subj", subject]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
    if name != "ca":
        command += ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:false"]
    command += [word for extension in extensions for word in ("-addext", extension)]
    subprocess.run(command, check=True, capture_output=True)


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Admit(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": True}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def webhook(name: str) -> str:
    server = http.server.HTTPServer(("127.0.0.1", 0), Admit)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{name}.crt", f"{name}.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"https://localhost:{server.server_port}/"


class ControlPlane:
    def __init__(self, programs: str) -> None:
        self.programs = programs
        self.servers: list[subprocess.Popen[bytes]] = []
        certificate("ca", "/CN=ca")
        certificate("named", "/CN=localhost", "subjectAltName=DNS:localhost,IP:127.0.0.1")
        certificate("nameless", "/CN=localhost")
        certificate("admin", "/O=system:masters/CN=admin")
        trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile="ca.crt"))
        self.opener = urllib.request.build_opener(trust, urllib.request.ProxyHandler({}))
        self.ports = free_ports(3)
        self.url = f"https://127.0.0.1:{self.ports[2]}"
        with open("tokens", "w") as tokens, open("kubeconfig", "w") as kubeconfig:
            tokens.write(f"{TOKEN},admin,1,system:masters\n")
            kubeconfig.write(KUBECONFIG % (self.url, TOKEN))

    def spawn(self, program: str, flags: str) -> None:
        with open(f"{program}.log", "w") as log:
            command = [f"{self.programs}/{program}", *flags.split()]
            self.servers.append(subprocess.Popen(command, stdout=log, stderr=log))

    def start(self) -> None:
        etcd, peer = (f"http://127.0.0.1:{port}" for port in self.ports[:2])
        self.spawn("etcd", f"--listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls={peer}")
        self.spawn("kube-apiserver", f"""
            --etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
            --secure-port={self.ports[2]} --endpoint-reconciler-type=none --client-ca-file=ca.crt
            --tls-cert-file=named.crt --tls-private-key-file=named.key --token-auth-file=tokens
            --service-account-issuer={self.url} --service-account-key-file=named.crt
            --service-account-signing-key-file=named.key --service-cluster-ip-range=10.96.0.0/24
            --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount,TaintNodesByCondition""")
        deadline = time.monotonic() + 180
        while not self.request("GET", "/readyz"):
            if time.monotonic() > deadline or any(each.poll() is not None for each in self.servers):
                subprocess.run(["tail", "etcd.log", "kube-apiserver.log"], stdout=sys.stderr, check=False)
                sys.exit("the control plane did not start")
            time.sleep(0.5)
        self.spawn("kube-controller-manager",
                   f"--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --controllers={CONTROLLERS}")

    def stop(self) -> None:
        for server in self.servers:
            server.kill()
            server.wait()

    def request(self, method: str, path: str, body: Resource | None = None) -> bytes | None:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            return self.opener.open(request, timeout=20).read()
        except OSError:
            return None

    def items(self, path: str) -> list[Resource]:
        return json.loads(self.request("GET", path) or "{}").get("items", [])

    def candidates(self, pod: Resource) -> list[str]:
        if affinity := pod["spec"].get("affinity"):  # how a DaemonSet names the node
            required = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            return required["nodeSelectorTerms"][0]["matchFields"][0]["values"]
        pool = self.items(f"/api/v1/nodes?labelSelector=pool={pod['metadata']['namespace']}")
        tolerant = {"operator": "Exists"} in pod["spec"].get("tolerations", [])
        return [node["metadata"]["name"] for node in pool if tolerant or not node["spec"].get("unschedulable")]

    def tend(self, pod: Resource) -> None:
        metadata = pod["metadata"]
        path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**metadata)
        if "deletionTimestamp" in metadata:
            self.request("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}})
        elif "nodeName" not in pod["spec"]:
            for node in self.candidates(pod)[:1]:
                target = {"name": node}
                self.request("POST", f"{path}/binding", {"metadata": {"name": metadata["name"]}, "target": target})
        elif pod["status"]["phase"] == "Pending":
            ready = {"type": "Ready", "status": "True"}
            self.request("PATCH", f"{path}/status", {"status": {"phase": "Running", "conditions": [ready]}})


def main() -> None:
    ended = threading.Thread(target=sys.stdin.read, daemon=True)
    ended.start()
    with tempfile.TemporaryDirectory(prefix="e2e-kubernetes-") as folder:
        os.chdir(folder)
        plane = ControlPlane(sys.argv[1])
        try:
            plane.start()
            hooks = {name: webhook(name) for name in ("named", "nameless")}
            print(json.dumps({"url": plane.url, "token": TOKEN, "folder": folder, **hooks}), flush=True)
            while ended.is_alive():
                for pod in plane.items("/api/v1/pods?labelSelector=!untended"):
                    plane.tend(pod)
                ended.join(0.4)
        finally:
            plane.stop()


main()
