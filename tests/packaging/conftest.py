import shutil
import subprocess
import sys

import pytest

from tests.support.data import REPOSITORY


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """The working tree as a commit far from the checkout, so without what git ignores."""
    folder = tmp_path_factory.mktemp("clone")
    bulky = (".git", ".venv", "build", "dist", "runs")
    shutil.copytree(
        REPOSITORY,
        folder,
        ignore=lambda parent, _: bulky if parent == str(REPOSITORY) else (),
        dirs_exist_ok=True,
    )
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    for command in ("init -q", "add -A", "clean -qdfX", "commit -q --no-gpg-sign -m Test"):
        subprocess.run(["git", *author, *command.split()], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = ("wheel", "--quiet", "--no-deps", "--no-build-isolation", "--no-index")
    subprocess.run([sys.executable, "-m", "pip", *build, "-w", folder, clone], check=True)
    return next(folder.glob("*.whl"))
