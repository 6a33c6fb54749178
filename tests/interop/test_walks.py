"""The manual's three walks, as a reader types them. In their output, `...` is any text."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/start.md").read_text()


def steps():
    for block in re.findall(r"(?ms)^```console\n(.*?)^```", PAGE):
        yield from re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block)


def test_each_command_prints_what_the_page_shows(tmp_path):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "HOME": str(tmp_path)}
    environment.pop("CI", None)
    setup = re.search(r"(?m)^mkdir .*", PAGE)[0]
    subprocess.run(setup, shell=True, cwd=ROOT, env=environment, check=True)
    options = {"shell": True, "cwd": tmp_path / "walk", "env": environment, "text": True}

    for command, shown in steps():
        done = subprocess.run(command, capture_output=True, **options)

        pattern = ".*".join(map(re.escape, re.split(r"\n?\.\.\.\n?", shown)))
        assert re.search(pattern, done.stdout, re.DOTALL), done.stdout + done.stderr
        assert done.returncode == ("FAILED" in shown) and "Traceback" not in done.stderr
    assert len(list(steps())) >= 10
