"""What users install is whole: it runs the demo far from the checkout."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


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
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, repository], check=True)
    return next(folder.glob("*.whl"))


def git_url(repository, _folder):
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """A new environment. The tests share it, so that the dependencies are installed only once."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    return folder / "bin"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(source, repository, commands, tmp_path):
    pip = [*PIP, "--python", commands / "python"]
    subprocess.run([*pip, "uninstall", "--yes", "mcp-session-recorder"], check=True)
    assert not (commands / "recorder").exists()
    subprocess.run([*pip, "install", "--no-compile", source(repository, tmp_path)], check=True)

    def run(command, *words):
        return subprocess.check_output([commands / command, *words], cwd=tmp_path, text=True)

    assert "calls 3 to 16  a note" in run("recorder", "demo", "--db", "demo.db")
    assert "catalog_doc" in run("replay", "demo.db")
