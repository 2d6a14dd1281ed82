"""A user's own project, outside the checkout: a site.yml, its hooks, and a log that they write to."""

import json

import yaml

HOOKS = ("before_drain", "drained", "before_release", "on_failure", "finished")


class Site:
    def __init__(self, fleet, directory):
        self.fleet, self.directory = fleet, directory
        for hook in HOOKS:
            self.hook(hook)

    def write(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(content))
        return path

    def logs(self, what, value="none"):
        """Return a task that adds a line to the log on the controller. `value` is a Jinja expression."""
        line = f"{{{{ ['{what}', inventory_hostname, {value}] | to_json }}}}"
        arguments = {"path": str(self.directory / "log"), "line": line, "create": True, "regexp": "$^"}
        return {"ansible.builtin.lineinfile": arguments, "delegate_to": "localhost", "throttle": 1}

    def hook(self, name, *tasks):
        """Write a hook that runs these tasks, and then logs what it was given."""
        given = "accel_run_result" if name == "finished" else "accel_result"
        self.write(f"hooks/{name}.yml", [*tasks, self.logs(name, given)])

    def run(self, plays, *arguments, **variables):
        (self.directory / "log").unlink(missing_ok=True)
        return self.fleet.play(self.write("site.yml", plays), *arguments, **variables)

    def imports(self, playbook, *arguments, **variables):
        """Run a site.yml that imports a playbook with all hooks, and then logs each host's fact."""
        own = {
            "accel_hooks": {hook: f"hooks/{hook}.yml" for hook in HOOKS},
            "accel_result_file": "{{ playbook_dir }}/result.json",
        }
        after = {"hosts": "all", "gather_facts": False, "tasks": [self.logs("fact", "accel_result")]}
        plays = [{"ansible.builtin.import_playbook": f"accel.nodes.{playbook}", "vars": own}, after]
        return self.run(plays, *arguments, **variables)

    @property
    def log(self):
        path = self.directory / "log"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    @property
    def order(self):
        return [what if what == "finished" else f"{what} {host}" for what, host, _ in self.log]

    def given(self, what):
        return next(value for name, _, value in self.log if name == what)

    @property
    def result(self):
        return json.loads((self.directory / "result.json").read_text())

    def events(self, name):
        """Return the reasons of the collection's Events on a Node since the last call, oldest first."""
        selector = f"source=accel-nodes,involvedObject.name={self.fleet.lab.node(name).kubernetes_name}"
        events = self.fleet.get("events", "--field-selector", selector)["items"]
        self.fleet.lab.kubectl("delete", "events", "--field-selector", selector)
        return [each["reason"] for each in sorted(events, key=lambda each: int(each["metadata"]["resourceVersion"]))]
