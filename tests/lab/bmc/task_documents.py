"""How each vendor shows its tasks. No two mark a firmware update in the same way.

dell        Each task is a job too, and only the job outlasts its end (bmclib's providers/dell/firmware.go). `Oem.Dell`
            has its type and its true state. A job can stay scheduled for good (libredfish's src/dell.rs). The GET of
            an unfinished task may get 202 (iDRAC's DeviceFirmwareMultipartUploadREDFISH.py).
hpe         Updates are in `Oem.Hpe` of the UpdateService and in its queue (the recorded schemas; iLOrest's
            iLO_REPOSITORY_COMMANDS/UploadComponentCommand.py). That TaskService does not list them is assumed.
lenovo      The name is a number, and only a message tells the kind (bmclib's providers/lenovo/fixtures).
supermicro  Only the name tells the kind (bmclib's providers/supermicro/x12.go and docs/x12.md).
dgx         Resets stay in the list, and a failed one has the status OK (recorded). Updates are assumed to be Lenovo's.
gb200       The name is a number, and the payload tells the kind. An update that waits for a boot is `Stopping`
            (bmcweb's redfish-core/lib/task.hpp and update_service.hpp).

The other states of a scheduled task are assumed: `Starting` on Dell, and `Pending` elsewhere.
"""

from __future__ import annotations

from .shape import Shape
from .shapes import dell
from .tasks import Task, Tasks
from .wire import ROOT, Clock, Document, find, link, resource, timestamp

SERVICE = f"{ROOT}/TaskService"
TASKS = f"{SERVICE}/Tasks"
_JOB_SERVICE = f"{ROOT}/JobService"
_HPE_QUEUE = f"{ROOT}/UpdateService/UpdateTaskQueue"

_STATES = {"scheduled": "Pending", "running": "Running", "completed": "Completed", "failed": "Exception"}
_SCHEDULED = {"dell": "Starting", "gb200": "Stopping"}
_PERCENT = {"scheduled": 0, "running": 40, "completed": 100, "failed": 100}
_HPE_STATES = {"scheduled": "Pending", "running": "InProgress", "completed": "Complete", "failed": "Exception"}
_DELL_JOBS = {
    "bios": ("BIOSConfiguration", "Configure: BIOS.Setup.1-1"),
    "other": ("RAIDConfiguration", "Configure: RAID.Slot.1-1"),
}
_DELL_KEEPS_TASKS = 600


class TaskDocuments:
    def __init__(self, shape: Shape, tasks: Tasks, clock: Clock) -> None:
        self._shape = shape
        self._tasks = tasks
        self._clock = clock

    def get(self, path: str) -> Document | None:
        if path == SERVICE:
            return resource(path, "TaskService", ServiceEnabled=True, Tasks=link(TASKS))
        if path.startswith(TASKS):
            return find(path, TASKS, "Task", {self._id(t): self.task(t) for t in self._tasks.all if self._is_listed(t)})
        if self._shape.name == "dell" and "/Job" in path:
            return self._dell_queues(path)
        if self._shape.name == "hpe" and path.startswith(_HPE_QUEUE):
            queued = {self._id(task): self._hpe_task(task) for task in self._tasks.all if task.kind == "update"}
            return find(path, _HPE_QUEUE, "HpeComponentUpdateTask", queued)
        return None

    def status_of(self, document: Document) -> int:
        """Return the status with which a document is read."""
        return 202 if self._shape.name == "dell" and document.get("TaskState") in ("Starting", "Running") else 200

    def update_service_extras(self) -> Document:
        if self._shape.name != "hpe":
            return {}
        state = "Complete" if self._tasks.having("update", "completed") else "Idle"
        state = "Updating" if self._tasks.having("update", "running") else state
        return {"Oem": {"Hpe": {"State": state, "UpdateTaskQueue": link(_HPE_QUEUE)}}}

    def task(self, task: Task) -> Document:
        state = _SCHEDULED.get(self._shape.name) if task.state == "scheduled" else None
        document = resource(
            f"{TASKS}/{self._id(task)}",
            "Task",
            Name=f"Task {task.number}",
            TaskState=state or _STATES[task.state],
            TaskStatus="Warning" if task.state == "failed" and task.kind != "reset" else "OK",
            StartTime=timestamp(task.started, self._shape.zone),
            Messages=[],
        )
        if task.is_over:
            document["EndTime"] = timestamp(task.ends, self._shape.zone)
        if task.kind == "reset":
            return document | {"Name": "Computer Reset"}
        return document | {"PercentComplete": _PERCENT[task.state]} | self._marks(task)

    def _marks(self, task: Task) -> Document:
        """Return what tells the kind of a task."""
        if self._shape.name == "dell":
            job = self._dell_job(task)
            return {"Name": job["Name"], "Oem": {"Dell": {k: v for k, v in job.items() if k != "@odata.id"}}}
        if self._shape.name == "supermicro":
            name = f"{task.part.role.upper()} Update" if task.part else "Dump"
            return {"Name": name, "HidePayload": True, "Messages": [{"MessageId": "", "Message": ""}]}
        if self._shape.name == "gb200":
            dump = f"{self._shape.system}/LogServices/Dump/Actions/LogService.CollectDiagnosticData"
            target = self._shape.update_service["MultipartHttpPushUri"] if task.part else dump
            return {"Payload": {"HttpOperation": "POST", "TargetUri": target}}
        said = {"completed": "UpdateSuccessful", "failed": "ApplyFailed"}.get(task.state, "UpdateInProgress")
        return {"Messages": [{"MessageId": f"Update.1.0.{said}" if task.part else "TaskEvent.1.0.TaskStarted"}]}

    def _id(self, task: Task) -> str:
        return f"JID_{task.number:012}" if self._shape.name == "dell" else str(task.number)

    def _is_listed(self, task: Task) -> bool:
        if self._shape.name == "dell":
            return self._clock() - task.ends < _DELL_KEEPS_TASKS
        return self._shape.name != "hpe" or task.kind != "update"

    def _dell_job(self, task: Task) -> Document:
        kind, name = ("FirmwareUpdate", f"Firmware Update: {task.part.name}") if task.part else _DELL_JOBS[task.kind]
        path, state = f"{dell.JOBS}/{self._id(task)}", task.state.capitalize()
        name = name.partition(" - ")[0]
        return resource(path, "DellJob", Name=name, JobType=kind, JobState=state, PercentComplete=_PERCENT[task.state])

    def _dell_queues(self, path: str) -> Document | None:
        jobs = f"{_JOB_SERVICE}/Jobs"
        if path == _JOB_SERVICE:
            return resource(path, "JobService", Jobs=link(jobs))
        own = {self._id(task): self._dell_job(task) for task in self._tasks.all}
        states = {self._id(task): _STATES[task.state] for task in self._tasks.all}
        standard = {key: resource(f"{jobs}/{key}", "Job", Name=own[key]["Name"], JobState=states[key]) for key in own}
        return find(path, dell.JOBS, "DellJob", own) or find(path, jobs, "Job", standard)

    def _hpe_task(self, task: Task) -> Document:
        path = f"{_HPE_QUEUE}/{self._id(task)}"
        return resource(path, "HpeComponentUpdateTask", Command="ApplyUpdate", State=_HPE_STATES[task.state])
