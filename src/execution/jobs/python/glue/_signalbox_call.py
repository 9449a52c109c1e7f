"""Calls a task's function, and writes what it returns to SIGNALBOX_OUTPUT."""

import atexit
import os
import sys
import threading

from _signalbox_json import dump, load

# Python exits with 0 after a thread's exception.
crashed = []
print_crash = getattr(threading, "excepthook", None)


def on_crash(crash):
    print_crash(crash)
    if crash.exc_type is not SystemExit and crash.thread and not crash.thread.daemon:
        crashed.append(True)


# Registered first, this runs last.
@atexit.register
def fail_if_crashed():
    if crashed:
        sys.stdout.flush()
        os._exit(1)


def find(target):
    module, _, name = target.partition(":")
    __import__(module)
    found = sys.modules[module]
    for part in filter(None, name.split(".")):
        found = getattr(found, part)
    return found


def call(target, args):
    threading.excepthook = on_crash
    output = os.environ["SIGNALBOX_OUTPUT"]
    function = find(target)
    try:
        result = function(**args) if isinstance(args, dict) else function(*args)
        if hasattr(result, "__await__"):
            import asyncio

            result = asyncio.run(result)
    except SystemExit as stop:
        # An exit code has 8 bits, so the 256 of a failed os.system() would become 0.
        if isinstance(stop.code, int) and stop.code and stop.code % 256 == 0:
            sys.exit("The function exited with %d" % stop.code)
        raise
    if result is not None:
        with open(output, "w") as file:
            file.write(dump(result, "result"))


def exit_code_of(work):
    """Ends as the interpreter would, but leaves the frames that lead to the task's own code out of a traceback."""
    try:
        work()
        return 0
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return (stop.code or 0) % 256
        print(stop.code, file=sys.stderr)
    except BaseException as error:
        frames = error.__traceback__
        while frames.tb_next and frames.tb_frame.f_globals.get("__name__", "").startswith(("_signalbox_", "runpy")):
            frames = frames.tb_next
        sys.last_value = error.with_traceback(frames)
        sys.excepthook(type(error), error, frames)
    return 1


def main():
    sys.path[0] = os.getcwd()
    sys.exit(exit_code_of(lambda: call(sys.argv.pop(), load(sys.stdin.buffer.read()))))
