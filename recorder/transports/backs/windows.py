"""What Windows needs in place of exec, process groups and poll."""

import ctypes
import msvcrt
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence

import win32job

from recorder.errors import UserError

assert sys.platform == "win32"

SUSPENDED = 0x4
_CMD_MAX_LINE = 8191
_PIPE_INFORMATION, _PIPE_STATE, _CLOSING = 24, 8, 4
_ntdll = ctypes.WinDLL("ntdll")


def command_line(command: Sequence[str], env: Mapping[str, str] | None) -> str:
    """A script such as npx.cmd is run by cmd.exe, which would obey `&` and `%` in its arguments."""
    program = shutil.which(command[0], path=(env or os.environ).get("PATH")) or command[0]
    if not program.lower().rstrip(". ").endswith((".cmd", ".bat")):  # Windows drops such an end
        return subprocess.list2cmdline([program, *command[1:]])
    if not os.path.isfile(program):
        raise UserError(f"Cannot start the server {program}: no such program.")
    if any("\n" in word or "\r" in word for word in command):
        raise UserError(f"Cannot start {program}: cmd.exe cuts an argument at a line break.")
    shell = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
    args = command[1:]
    if any("%" in word for word in args) and _expands_twice(shell):
        args = [word.replace("%", "%%") for word in args]
    words = " ".join(map(_for_cmd, [os.path.abspath(program), *args]))
    line = f'"{shell}" /d /e:on /v:off /s /c "{words}"'
    if len(line) > _CMD_MAX_LINE:
        raise UserError(f"Cannot start {program}: its arguments are too long for cmd.exe.")
    return line


def _expands_twice(shell: str) -> bool:
    """Wine 8's cmd.exe looks for variables in the text that it has just put in for one."""
    env = os.environ | {"OUTER": "%INNER%", "INNER": "twice"}
    echo = subprocess.run(f'"{shell}" /d /c echo %OUTER%', input=b"", capture_output=True, env=env)
    return b"twice" in echo.stdout


def _for_cmd(word: str) -> str:
    if re.fullmatch(r"[\w@+./:-]+", word):
        return word
    # A doubled quote keeps cmd.exe inside the quotes, however often it reads the line.
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    # No escape works for % here. An empty part of %cd% after it keeps it from naming a variable.
    return '"' + word.replace("%", "%%cd:~,%") + '"'


class Job:
    """A process and all that it starts. Windows ends them when we end, however that happens."""

    def __init__(self, suspended: subprocess.Popen[bytes]) -> None:
        process = int(suspended._handle)
        self._job = win32job.CreateJobObject(None, "")
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] = (
            win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK
        )
        win32job.SetInformationJobObject(self._job, kind, limits)
        win32job.AssignProcessToJobObject(self._job, process)
        _ntdll.NtResumeProcess(ctypes.c_void_p(process))

    def end(self, status: int) -> None:
        win32job.TerminateJobObject(self._job, status)


def has_lost_reader(descriptor: int) -> bool:
    """Whether this is a pipe whose other end is closed. Nothing is written to find out."""
    handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
    status, pipe = (ctypes.c_void_p * 2)(), (ctypes.c_ulong * 10)()
    _ntdll.NtQueryInformationFile(handle, status, pipe, ctypes.sizeof(pipe), _PIPE_INFORMATION)
    return bool(pipe[_PIPE_STATE] == _CLOSING)
