"""A warm parent: it preloads once, and forks whenever the worker asks. parent.ts is the other side."""

import atexit
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading
import weakref
from contextlib import suppress
from itertools import takewhile

from _signalbox_call import call, exit_code_of
from _signalbox_json import load
from _signalbox_preload import Preload, flush, instances


def connect(path, **hello):
    worker = socket.socket(socket.AF_UNIX)
    worker.settimeout(None)
    worker.connect(path)
    tell(worker, **hello)
    return worker


def tell(worker, **message):
    worker.sendall(json.dumps(message).encode() + b"\n")


def main():
    plan = load(sys.stdin.buffer.read())
    sys.path[0] = os.path.realpath(plan["path"])
    preload = Preload(plan["perTask"])
    code = exit_code_of(lambda: preload.load(plan["preload"]))
    if code or preload.sources is None:
        sys.exit(code or "A preloaded module exited while it was imported")
    worker = connect(plan["socket"], used=list(preload.used), notes=preload.notes, sources=preload.sources)
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    on_child = signal.signal(signal.SIGCHLD, lambda *_: None)
    wakeup = signal.set_wakeup_fd(wake.fileno())
    waiting = select.poll()
    for each in (worker, woken):
        waiting.register(each, select.POLLIN)
    forks, count, inherited = {}, 0, set(sys.modules)
    # A fork's collector then leaves all of this alone, and so copies none of its pages.
    gc.freeze()
    while True:
        ready = dict(waiting.poll())
        if woken.fileno() in ready:
            woken.recv(4096)
            for pid in list(forks):
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    killer = os.WTERMSIG(status) or None
                    tell(worker, ended=forks.pop(pid), code=None if killer else os.WEXITSTATUS(status), signal=killer)
        if worker.fileno() in ready:
            # The worker has hung up.
            if ready[worker.fileno()] & select.POLLHUP or not worker.recv(1):
                weakref.finalize._exitfunc()
                os._exit(0)
            count += 1
            try:
                pid = os.fork()
            except OSError as error:
                tell(worker, ended=count, error=str(error))
                continue
            if pid == 0:
                try:
                    signal.set_wakeup_fd(wakeup)
                    signal.signal(signal.SIGCHLD, on_child or signal.SIG_DFL)
                    woken.close()
                    wake.close()
                    serve(plan["socket"], preload, inherited, worker, count)
                finally:
                    os._exit(1)
            forks[pid] = count


def serve(path, preload, inherited, worker, number):
    """A fork's life. All that comes before its task arrives is done ahead of need."""
    pid, parents_group = os.getpid(), os.getpgrp()
    os.setpgid(0, 0)
    preload.renew()
    with connect(path, fork=number, pid=pid) as output, output.makefile("rb") as requests:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
        task = load(requests.readline())
    for name, value in task["env"].items():
        os.environ.pop(name, None) if value is None else os.environ.update({name: value})
    code = exit_code_of(lambda: call(task["call"], task["args"]) if "call" in task else run_file(task["argv"]))
    tidy(preload, inherited)
    # The system takes milliseconds to free a large process. With nothing left to do or hold, it need not be waited for.
    if os.getpid() == pid and threading.active_count() == 1:
        with suppress(OSError):
            os.closerange(0, worker.fileno())
            os.closerange(worker.fileno() + 1, max(map(int, os.listdir("/dev/fd"))) + 1)
            os.setpgid(0, parents_group)
            tell(worker, ended=number, code=code, signal=None)
    os._exit(code)


def run_file(argv):
    sys.argv[:] = argv
    runpy.run_path(os.path.abspath(argv[0]), run_name="__main__")


def tidy(preload, inherited):
    """What Python does at its exit, for the task's own objects only: taking pandas apart costs a hundred times more."""
    threading._shutdown()
    atexit._run_exitfuncs()
    files = instances(gc.get_objects(), "_io", "_IOBase")
    flush([sys.stdout, sys.stderr, *files, *preload.files])
    sys.last_value = None
    # From the newest, since a look at every name would copy hundreds of the parent's pages.
    for name in list(takewhile(lambda name: name not in inherited, reversed(sys.modules))):
        del sys.modules[name]
    gc.collect()
    # Wrappers first, since one such as gzip has yet to write its end to the file below it.
    for file in sorted(reversed(files), key=lambda each: ORDER.get(type(each).__name__, 1)):
        with suppress(Exception):
            file.close()


ORDER = {"TextIOWrapper": 0, "BufferedWriter": 2, "BufferedRandom": 2, "FileIO": 3}
