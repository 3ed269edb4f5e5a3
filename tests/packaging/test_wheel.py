import ast
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.data import REPOSITORY

SHIPPED = {
    "uqviewer/": "uqviewer/",
    "app/": "",
    "models/": "uqviewer_models/",
    "resources/": "uqviewer_resources/",
}
PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
DECLARED = {
    canonicalize_name(each.name): each.specifier
    for each in map(Requirement, PROJECT["dependencies"])
}


def test_the_wheel_holds_every_file_of_the_product_and_no_other(clone, wheel):
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=clone, text=True).split("\0")
    expected = {
        installed + path.removeprefix(source)
        for path in listed
        for source, installed in SHIPPED.items()
        if path.startswith(source)
    }
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == expected
    assert "uqviewer_models/prostate-t2/weights.safetensors" in held
    assert all(name.startswith("uqviewer") for name in held)


def test_the_dependencies_are_exactly_the_libraries_that_are_imported():
    imported = set()
    for path in (*REPOSITORY.glob("uqviewer/**/*.py"), *REPOSITORY.glob("app/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    libraries = {
        canonicalize_name(providers[name][0])
        for name in imported - sys.stdlib_module_names
        if not name.startswith("uqviewer")
    }
    assert libraries == set(DECLARED)


@pytest.mark.parametrize("name", DECLARED)
def test_each_range_starts_at_the_tested_release(name):
    lines = (REPOSITORY / "packaging/constraints.txt").read_text("utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    tested = Version({canonicalize_name(key): pin for key, pin in pins.items()}[name])
    (lowest,) = (Version(each.version) for each in DECLARED[name] if each.operator == ">=")
    assert tested in DECLARED[name]
    assert lowest.release[:2] == tested.release[:2]
