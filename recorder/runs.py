"""Which run a proxy belongs to. A run is what one agent did, over all its servers and reconnects.

Most clients give their servers a bare environment and no id, so what tells one agent from another
is the process that started the proxy. When in doubt, there is no run: two agents that were taken
for one would get each other's warnings.
"""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from recorder.protocol.wire import storable

VARIABLE = "RECORDER_RUN"
_APP_VARIABLES = ("CLAUDE_CODE_SESSION_ID",)
_LAUNCHERS = {"recorder", "uv", "uvx", "pipx", "poetry", "py", "env", "sudo", "timeout"}
_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "cmd", "powershell", "pwsh"}


class ClientProcess(NamedTuple):
    identity: str
    """Differs from that of any other process, also of an earlier one with the same pid."""
    environment: Mapping[str, str]
    """Few clients pass all of it on to their servers."""


def client_process() -> ClientProcess | None:
    return _linux_client() if sys.platform == "linux" else _portable_client()


def run_id(is_client_parent: bool) -> str | None:
    """This proxy's run. One that listens was not started by its clients, so it has to be told."""
    if named := os.environ.get(VARIABLE):
        return storable(named)
    if not is_client_parent:
        return None
    client = client_process()
    inherited = client.environment if client else {}
    if named := inherited.get(VARIABLE):
        return storable(named)
    for variable in _APP_VARIABLES:
        # If the client has it too, it is the id of an app in whose shell the client was started.
        if (given := os.environ.get(variable)) and given != inherited.get(variable):
            return storable(given)
    return client and blake2b(client.identity.encode(), digest_size=6).hexdigest()


def _linux_client() -> ClientProcess | None:
    """The nearest ancestor that did not just hand on its own standard input."""
    with contextlib.suppress(OSError):
        stdin = os.fstat(0)
        if not (stat.S_ISFIFO(stdin.st_mode) or stat.S_ISSOCK(stdin.st_mode)):
            return None  # a terminal or a file
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        for folder, started in _linux_ancestors():
            with contextlib.suppress(OSError):
                if os.path.samestat(stdin, (folder / "fd/0").stat()):
                    continue
            environment: dict[str, str] = {}
            with contextlib.suppress(OSError):
                entries = os.fsdecode((folder / "environ").read_bytes()).split("\0")
                environment = dict(entry.partition("=")[::2] for entry in entries)
            namespace = os.readlink("/proc/self/ns/pid")
            return ClientProcess(f"{boot} {namespace} {folder.name} {started}", environment)
    return None


def _linux_ancestors() -> Iterator[tuple[Path, int]]:
    """Each one's folder, and its start in ticks since boot, which no change of the clock moves."""
    pid = os.getppid()
    while pid:
        folder = Path(f"/proc/{pid}")
        fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
        yield folder, int(fields[19])
        pid = int(fields[1])


def _portable_client() -> ClientProcess | None:
    """The nearest ancestor that is not known as a launcher."""
    import psutil  # Linux starts sooner without it

    with contextlib.suppress(psutil.Error, OSError):
        own = psutil.Process()
        for parent in own.parents():
            path, *words = parent.cmdline() or [""]
            program = PureWindowsPath(path).stem.lower().lstrip("-")  # a login shell is "-zsh"
            runs_script = program in _SHELLS and any(word[:1] != "-" for word in words)
            # On Windows, a virtual environment's python.exe starts the real one as its child.
            if program in _LAUNCHERS or runs_script or words == own.cmdline()[1:]:
                continue
            if program in _SHELLS or parent.pid == 1:
                return None  # typed at a prompt, or the client is gone
            environment = {}
            with contextlib.suppress(psutil.Error):
                environment = parent.environ()
            return ClientProcess(f"{parent.pid} {parent.create_time()}", environment)
    return None
