"""What a Python task can ask of Signalbox: its run, progress and checkpoints."""

import atexit
import os
import socket
import sys

from _signalbox_json import dump, load

__all__ = ["PermanentError", "checkpoint", "progress", "run"]


class PermanentError(Exception):
    """Fails the task without a retry."""


def _connect():
    worker = socket.socket(socket.AF_UNIX)
    worker.settimeout(None)
    worker.connect(os.environ["SIGNALBOX_SOCKET"])
    return worker


def _ask(verb, value="null"):
    """Each question has a connection of its own, so threads, subprocesses and signal handlers need no lock."""
    with _connect() as worker, worker.makefile("rb") as replies:
        worker.sendall(('["%s",%s]\n' % (verb, value)).encode())
        reply = load(replies.readline() or '{"error": "The task has ended."}')
    if "error" in reply:
        raise (PermanentError if reply.get("permanent") else RuntimeError)(reply["error"])
    return reply.get("value")


class _Record:
    """Read as record.name or record["name"]. It is filled at its first use, so a preloaded module may import it."""

    def __init__(self, fields=None):
        self._fields = fields

    def _asdict(self):
        if self._fields is None:
            fields = _ask("run")
            for name in ("period", "previous", "previous_run", "partition", "parent"):
                fields[name] = fields[name] and _Record(fields[name])
            self._fields = fields
        return self._fields

    def keys(self):
        return self._asdict().keys()

    def __iter__(self):
        return iter(self._asdict())

    def __getitem__(self, name):
        return self._asdict()[name]

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self:
            raise AttributeError("There is no %r here, only %s" % (name, ", ".join(self)))
        return self[name]

    def __repr__(self):
        # Not the values, which may hold secret parameters that an error tracker would pick up.
        return "<signalbox record>"


class _Checkpoint:
    @property
    def value(self):
        """What was saved last, by this attempt or an earlier one. None at first."""
        return _ask("checkpoint")

    def save(self, value):
        """Returns once the value is stored."""
        _ask("save", dump(value, "checkpoint"))


run = _Record()
checkpoint = _Checkpoint()
_reports = None


def progress(done=None, total=None, text=None):
    """Says how far the task is: progress(3, 10, "trips") or progress("Loading"). It does not wait for an answer."""
    global _reports
    if isinstance(done, str):
        done, text = None, done
    counts = [None if count is None else float(count) for count in (done, total)]
    report = dump(["progress", [*counts, None if text is None else str(text)]], "progress")
    if _reports is None:
        worker = _connect()
        # Once the worker has answered on a connection, it reads it to the end, however soon the task exits.
        worker.sendall(b'["hello"]\n')
        worker.recv(64)
        _reports = worker
        atexit.register(_hang_up)
    _reports.sendall(report.encode() + b"\n")


def _hang_up():
    global _reports
    _reports, worker = None, _reports
    if worker:
        worker.close()


@atexit.register
def _tell_if_permanent():
    error = getattr(sys, "last_value", None)
    if isinstance(error, PermanentError) and "SIGNALBOX_SOCKET" in os.environ:
        _ask("permanent", dump(type(error).__name__, "name"))
