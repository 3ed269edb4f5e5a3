"""Build dist/UQViewer, a folder that runs with no Python and no internet, and its archive."""

import platform
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK, DIST = ROOT / "build" / "bundle", ROOT / "dist"
# An environment of its own, as PyInstaller takes along whatever optional library it finds.
ENVIRONMENT = WORK / "environment"


def run(*arguments: str | Path) -> None:
    python = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    subprocess.run([python, "-m", *arguments], check=True, cwd=WORK)


def main() -> None:
    # setuptools would ship whatever an earlier build left in build/lib.
    for stale in (ROOT / "build" / "lib", WORK / "uqviewer", WORK / "third-party-licences"):
        shutil.rmtree(stale, ignore_errors=True)
    subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    pins = HERE.parent / "constraints.txt"
    run("pip", "install", "--quiet", "--no-compile", "-c", pins, f"{ROOT}[bundle]")
    places = ("--workpath", WORK, "--distpath", DIST)
    run("PyInstaller", "--noconfirm", "--log-level=ERROR", *places, HERE / "uqviewer.spec")

    bundle = DIST / "UQViewer"
    shutil.copytree(WORK / "third-party-licences", bundle / "third-party-licences")
    shutil.copytree(ROOT / "docs", bundle / "docs")
    extras = [ROOT / "README.md", ROOT / "CHANGELOG.md"]
    if sys.platform == "linux":
        icon = ROOT / "resources" / "icons" / "uqviewer.svg"
        extras += [icon, HERE / "uqviewer.desktop", HERE / "add-to-menu.sh"]
    for file in extras:
        shutil.copy(file, bundle)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    name = f"UQViewer-{version}-{platform.system().lower()}-{platform.machine()}"
    if sys.platform == "win32":
        shutil.make_archive(str(DIST / name), "zip", DIST, bundle.name)
    else:
        with tarfile.open(DIST / f"{name}.tar.gz", "w:gz", compresslevel=5) as archive:
            archive.add(bundle, bundle.name)
    print(f"The bundle and its archive are in {DIST}.")


if __name__ == "__main__":
    main()
