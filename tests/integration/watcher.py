"""Follows every change to Nodes and pods through kubectl's watch. It shares no code with the collection."""

import json
import threading
from collections import Counter


class Watcher:
    def __init__(self, lab, app):
        self.most_down = 0
        self.most_down_in_a_zone = 0
        self.ever_down = set()
        self.fewest_ready_pods = None
        self.evicted = 0
        self._lab = lab
        self._paths = {
            "/api/v1/nodes?": self._judge_nodes,
            f"/api/v1/namespaces/default/pods?labelSelector=app%3D{app}&": self._judge_pods,
        }
        self._watches = []

    def __enter__(self):
        for path, judge in self._paths.items():
            listing = json.loads(self._lab.kubectl("get", "--raw", path).stdout)
            since = listing["metadata"]["resourceVersion"]
            process = self._lab.popen(
                ["kubectl", "get", "--raw", f"{path}watch=1&resourceVersion={since}&timeoutSeconds=3000"]
            )
            objects = {item["metadata"]["name"]: item for item in listing["items"]}
            thread = threading.Thread(target=self._follow, args=(process, objects, judge))
            thread.start()
            self._watches.append((process, thread))
        return self

    def __exit__(self, *_):
        alive = all(process.poll() is None and thread.is_alive() for process, thread in self._watches)
        for process, thread in self._watches:
            process.terminate()
            process.wait()
            thread.join()
            process.stdout.close()
        assert alive, "a watch ended early, so it proves nothing"

    def _follow(self, process, objects, judge):
        judge(objects.values())
        for line in process.stdout:
            event = json.loads(line)
            name = event["object"]["metadata"]["name"]
            objects[name] = event["object"]
            if event["type"] == "DELETED":
                del objects[name]
                self.evicted += 1
            judge(objects.values())

    @staticmethod
    def _ready(item):
        return {c["type"]: c["status"] for c in item["status"].get("conditions", [])}.get("Ready") == "True"

    def _judge_nodes(self, nodes):
        down = [n for n in nodes if n["spec"].get("unschedulable") or not self._ready(n)]
        zones = Counter(node["metadata"]["labels"]["topology.kubernetes.io/zone"] for node in down)
        self.ever_down |= {node["metadata"]["name"] for node in down}
        self.most_down = max(self.most_down, len(down))
        self.most_down_in_a_zone = max([self.most_down_in_a_zone, *zones.values()])

    def _judge_pods(self, pods):
        ready = sum(self._ready(pod) and "deletionTimestamp" not in pod["metadata"] for pod in pods)
        self.fewest_ready_pods = ready if self.fewest_ready_pods is None else min(ready, self.fewest_ready_pods)
