"""What users install is whole: it runs the demo far from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it stands, less what git ignores, committed to a new repository."""
    folder = tmp_path_factory.mktemp("repository")
    subprocess.run(["git", "init", "-q", folder], check=True)
    git = ["git", f"--git-dir={folder}/.git", f"--work-tree={CHECKOUT}"]
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "add", "--all"], check=True)
    subprocess.run([*git, *author, "commit", "-q", "--no-gpg-sign", "-m", "All"], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "-q", "HEAD", "--", "."], check=True)
    return folder


def wheel(repository, folder):
    subprocess.run([*UV, "build", "--wheel", "--out-dir", folder, repository], check=True)
    return next(folder.glob("*.whl"))


def git_url(repository, _folder):
    return f"git+{repository.as_uri()}"


def environment(version, folder):
    """A new environment on that Python. Returns its folder of commands."""
    # pyenv keeps its other versions off PATH, unless it is told which one is meant.
    made = subprocess.run(
        [*UV, "venv", "--no-python-downloads", "--python", version, folder],
        env=os.environ | {"PYENV_VERSION": version},
    )
    if made.returncode:
        pytest.skip(f"Python {version} is not installed")
    return folder / "bin"


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(source, version, repository, tmp_path):
    commands = environment(version, tmp_path / "venv")
    install = ["pip", "install", "--python", commands / "python", source(repository, tmp_path)]
    subprocess.run([*UV, *install], check=True)

    def run(command, *words):
        return subprocess.check_output([commands / command, *words], cwd=tmp_path, text=True)

    assert run("python", "--version").startswith(f"Python {version}.")
    assert "calls 3 to 16  a note" in run("recorder", "demo", "--db", "demo.db")
    assert "catalog_doc" in run("replay", "demo.db")
