"""A stand-in for a Kubernetes API server, in which each Deployment has one pod at once.

It prints its port, and then each request. A file in its directory changes what it does:

    pod-status.json   the status of every pod
    denied            a word: it refuses each request that has it, and says so in a review
    taken             a namespace is somebody else's by the time that it is created
"""

import json
import queue
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

RUNNING = {
    "phase": "Running",
    "containerStatuses": [{"name": "main", "state": {"running": {}}}],
}
KINDS = [
    {"name": name, "singularName": "", "kind": kind, "namespaced": namespaced, "verbs": []}
    for name, kind, namespaced in [("deployments", "Deployment", True), ("zones", "Zone", False)]
]

namespaces: dict[str, Json] = {}
pods: dict[str, list[Json]] = {}
watches: dict[str, list[queue.Queue[Json]]] = {}


def setting(name: str) -> str | None:
    return Path(name).read_text() if Path(name).exists() else None


def listing(items: list[Json]) -> Json:
    return {"metadata": {"resourceVersion": "1"}, "items": items}


def start_pod(namespace: str, deployment: str) -> None:
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{deployment}-1", "uid": "1"}
    pod = {
        "metadata": {"name": f"{deployment}-1-a", "ownerReferences": [owner]},
        "spec": {"containers": [{"env": [{"name": "PASSWORD", "value": "hunter2"}]}]},
        "status": json.loads(setting("pod-status.json") or "null") or RUNNING,
    }
    pods[namespace].append(pod)
    for watch in watches.get(namespace, []):
        watch.put({"type": "ADDED", "object": pod})


class Handler(BaseHTTPRequestHandler):
    def respond(self) -> None:
        path, _, query = self.path.partition("?")
        sys.stdout.write(f"{self.command} {path}\n")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        denied = setting("denied")
        if denied and denied in f"{self.command} {path}":
            return self.refuse(403, "Forbidden", f"{denied} is forbidden for this user")
        match self.command, path.split("/")[1:]:
            case "POST", [*_, "selfsubjectaccessreviews"]:
                allowed = body["spec"]["resourceAttributes"]["verb"] != denied
                self.send({"metadata": {}, "status": {"allowed": allowed}})
            case "GET", ["apis", "apps", "v1"]:
                self.send({"groupVersion": "apps/v1", "resources": KINDS})
            case "GET", [*_, "namespaces"]:
                self.send(listing(list(namespaces.values())))
            case "POST", [*_, "namespaces"]:
                self.create(body)
            case "GET", [*_, "namespaces", name] if name in namespaces:
                self.send(namespaces[name])
            case "DELETE", [*_, "namespaces", name] if name in namespaces:
                self.send(namespaces.pop(name))
            case "PATCH", [*_, namespace, "deployments", name]:
                start_pod(namespace, name)
                self.send(body)
            case "GET", [*_, namespace, kind] if "watch=true" in query:
                self.watch(namespace if kind == "pods" else "")
            case _, [*_, namespace, "pods" | "events" as kind]:
                self.send(listing(pods[namespace] if kind == "pods" else []))
            case "GET", [*_, "log"]:
                self.start(200)
                self.wfile.write(b"an earlier life\n" if "previous" in query else b"last words\n")
            case _:
                self.refuse(404, "NotFound", "not found")

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def create(self, namespace: Json) -> None:
        name = namespace["metadata"]["name"]
        if setting("taken") is not None:
            namespaces[name] = {"metadata": {"name": name}}
            return self.refuse(409, "AlreadyExists", "it already exists")
        namespaces[name], pods[name] = namespace, []
        self.send(namespace)

    def watch(self, namespace: str) -> None:
        changes: queue.Queue[Json] = queue.Queue()
        watches.setdefault(namespace, []).append(changes)
        self.start(200)
        while True:
            self.wfile.write(f"{json.dumps(changes.get())}\n".encode())

    def refuse(self, code: int, reason: str, message: str) -> None:
        self.send({"status": "Failure", "code": code, "reason": reason, "message": message}, code)

    def send(self, value: Json, code: int = 200) -> None:
        self.start(code)
        self.wfile.write(json.dumps(value).encode())

    def start(self, code: int) -> None:
        self.send_response_only(code)
        self.end_headers()


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
    server.request_queue_size = 128
    server.server_bind()
    server.server_activate()
    sys.stdout.write(f"{server.server_port}\n")
    server.serve_forever()
