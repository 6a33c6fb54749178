"""Nothing that only POSIX has is needed to import a module."""

import sys

from tests.support.commands import run

# The standard library and the dependencies choose by platform when they are imported, so a first
# pass loads them as they are. Then only our own modules are loaded again, without POSIX.
IMPORT_WITHOUT_POSIX = """
import importlib, os, pkgutil, select, signal, socket, sys

names = [
    module.name
    for package in ("recorder", "replay")
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    if not module.name.endswith(("__main__", "backs.windows"))
]
for name in names:
    importlib.import_module(name)
for name in ["recorder", "replay", *names]:
    del sys.modules[name]

absent = "fcntl grp posix pty pwd readline resource syslog termios tty uvloop"
sys.modules.update(dict.fromkeys(absent.split()))
signals = set(signal.Signals.__members__) - {
    f"SIG{name}" for name in "ABRT FPE ILL INT SEGV TERM".split()
}
for module, attributes in {
    os: '''chown fchown fdatasync fork getegid geteuid getgid getpgid getuid killpg lockf mkfifo
        nice openpty pipe2 pread pwrite readv register_at_fork setpgid setsid statvfs sysconf uname
        waitid writev O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK O_SYNC WNOHANG'''.split(),
    signal: [*signals, *"alarm pause pthread_kill pthread_sigmask setitimer sigwait".split()],
    select: [name for name in dir(select) if name[0] != "_" and name not in ("select", "error")],
    socket: ["AF_UNIX", "SO_REUSEPORT"],
}.items():
    for attribute in attributes:
        vars(module).pop(attribute, None)

for name in names:
    print(importlib.import_module(name).__name__)
"""


def test_every_module_imports_without_what_windows_lacks():
    done = run([sys.executable, "-c", IMPORT_WITHOUT_POSIX])

    assert done.returncode == 0, done.stderr
    assert {"recorder.transports.backs.process", "replay.cli.serve"} <= set(done.stdout.split())
