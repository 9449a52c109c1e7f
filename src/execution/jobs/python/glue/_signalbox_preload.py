"""Imports modules for forks to share, and keeps what the imports left behind from passing between them."""

import fcntl
import gc
import io
import os
import random
import socket
import stat
import sys
import threading
import weakref
from contextlib import suppress

from _signalbox_call import find


def instances(objects, module, name):
    kind = getattr(sys.modules.get(module), name, None)
    # Not isinstance, which would wake a lazy proxy.
    return [each for each in objects if issubclass(type(each), kind)] if kind else []


def flush(files):
    for file in files:
        with suppress(Exception):
            file.flush()


class Preload:
    def __init__(self, per_task):
        self.per_task = per_task
        # The environment variables that the imports used. "*" stands for all.
        self.used = set()
        self.seeded = {}
        self.notes = []
        self.read_files = []
        # The files of the imported modules, once all have been imported.
        self.sources = None

    def load(self, targets):
        environ, seed = type(os.environ), random.Random.seed
        per_task, used = self.per_task, self.used

        class Watched(environ):
            def __getitem__(self, name):
                if name in per_task:
                    raise RuntimeError("%s is a task's own, so a preloaded module cannot read it while it is imported" % (
                        "The run" if name == "SIGNALBOX_SOCKET" else name))
                used.add(name)
                return super().__getitem__(name)

            def __setitem__(self, name, value):
                used.add(name)
                super().__setitem__(name, value)

            def __iter__(self):
                used.add("*")
                return super().__iter__()

        def noted_seed(generator, a=None, version=2):
            self.seeded[id(generator)] = a is not None
            seed(generator, a, version)

        os.environ.__class__, random.Random.seed = Watched, noted_seed
        random.seed = random.random.__self__.seed
        try:
            for target in targets:
                found = find(target)
                if ":" in target:
                    found()
        finally:
            os.environ.__class__, random.Random.seed = environ, seed
        gc.collect()
        objects = gc.get_objects()
        self.files = instances(objects, "_io", "_IOBase")
        flush(self.files)
        self.disconnect(objects)
        self.generators = [
            (each, each.getstate() if self.seeded.get(id(each)) else None)
            for each in instances(objects, "random", "Random")
            if not isinstance(each, random.SystemRandom)
        ]
        self.bit_generators = instances(objects, "numpy.random", "BitGenerator")
        for thread in threading.enumerate():
            if thread is not threading.current_thread():
                self.notes.append('Preloading started the thread "%s", which does not run in a task.' % thread.name)
        # Not getattr, which would wake a lazy module.
        modules = (object.__getattribute__(each, "__dict__") for each in instances(objects, "types", "ModuleType"))
        self.sources = [each["__file__"] for each in modules if isinstance(each.get("__file__"), str)]

    def disconnect(self, objects):
        for database in instances(objects, "django.db.backends.base.base", "BaseDatabaseWrapper"):
            with suppress(Exception):
                database.close()
                if database.alias in getattr(database, "_connection_pools", ()):
                    database.close_pool()
        for engine in instances(objects, "sqlalchemy.engine", "Engine"):
            engine.dispose()
        for database in instances(objects, "sqlite3", "Connection"):
            with suppress(Exception):
                # One in memory has no file, and each fork gets a copy.
                if database.execute("pragma database_list").fetchone()[2]:
                    database.close()
                    self.notes.append("Preloading left an SQLite database open, so it was closed. Open it in the task.")
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                mode = os.fstat(descriptor).st_mode
                if descriptor > 2 and stat.S_ISSOCK(mode):
                    self.sever(descriptor)
                elif stat.S_ISREG(mode) and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
                    self.read_files.append((descriptor, os.lseek(descriptor, 0, os.SEEK_CUR)))

    def sever(self, descriptor):
        """Makes it look as if the server had hung up, which any pool answers by connecting again."""
        with socket.socket(fileno=os.dup(descriptor)) as connection:
            peer = connection.type == socket.SOCK_STREAM and connection.getpeername()
        if peer:
            near, far = socket.socketpair()
            with near, far:
                os.dup2(near.fileno(), descriptor, inheritable=False)
            address = "%s:%s" % peer[:2] if isinstance(peer, tuple) else peer
            self.notes.append("Preloading left a connection to %s open, so it was closed. Connect in the task." % address)

    def renew(self):
        """In a fork: what was random is so again, and what was given a seed keeps it."""
        for generator, state in self.generators:
            generator.setstate(state) if state else generator.seed()
        for bits in self.bit_generators:
            # NumPy draws 128 bits for a generator that is given no seed.
            entropy = getattr(bits._seed_seq, "entropy", None)
            if isinstance(entropy, int) and entropy >> 96:
                bits.__init__()
        # Forks would share one position in each file.
        for descriptor, position in self.read_files:
            with suppress(OSError), io.FileIO("/dev/fd/%d" % descriptor) as own:
                own.seek(position)
                os.dup2(own.fileno(), descriptor, inheritable=False)
        # Such as the removal of a temporary folder, which the next task still needs.
        weakref.finalize._registry.clear()
