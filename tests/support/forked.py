"""Run `replay` or `recorder` in a fork of a process that has imported them.

Imports take most of a short command's time, and the tests run hundreds. Each still gets a
process of its own, with the test's environment and folder.
"""

import importlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import forkserver
from pathlib import Path

IS_POSSIBLE = sys.platform == "linux"
_SELDOM_NEEDED = ("__main__", "pytest_plugin", "in_process")


def run(program, args, cwd=None, timeout=120):
    """As `subprocess.run` with no input, and with the output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        argv = [program, *map(str, args)]
        context = multiprocessing.get_context("forkserver")
        process = context.Process(target=_main, args=(argv, dict(os.environ), cwd, outputs))
        process.start()
        try:
            process.join(timeout)
            if (status := process.exitcode) is None:
                raise subprocess.TimeoutExpired(argv, timeout)
        finally:
            process.kill()
            process.join()
            process.close()
        return subprocess.CompletedProcess(argv, status, *(file.read_text() for file in outputs))


def start():
    """Before any test has changed the environment, which Python reads as it starts."""
    root = Path(__file__).parents[2]
    files = [*root.glob("replay/**/*.py"), *root.glob("recorder/cli/*.py")]
    names = (file.relative_to(root).with_suffix("").parts for file in files)
    wanted = (".".join(name) for name in names if name[-1] not in (*_SELDOM_NEEDED, "__init__"))
    forkserver.set_forkserver_preload([*wanted, __name__])
    forkserver.ensure_running()


def _main(argv, environment, cwd, outputs):
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(cwd or ".")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, file in enumerate(outputs, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.argv = argv
    importlib.import_module(f"{argv[0]}.cli").main()
