"""Build dist/UQViewer, a folder that runs with no Python and no internet, and its archive."""

import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK, DIST = ROOT / "build", ROOT / "dist"
ICON = ROOT / "resources" / "icons" / "uqviewer.svg"


def run(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True, cwd=WORK)


def main() -> None:
    # setuptools would ship whatever an earlier build left here.
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir()
    # The bundle is made from an ordinary installation, so it holds what a wheel holds.
    run("pip", "install", "--quiet", "--no-deps", "--no-compile", "--target=site", ROOT)
    drawing = QImageReader(str(ICON))
    drawing.setScaledSize(QSize(512, 512))
    if not drawing.read().save(str(WORK / "uqviewer.png")):
        sys.exit(f"Cannot draw {ICON}: {drawing.errorString()}")
    places = ("--workpath", WORK, "--distpath", DIST)
    run("PyInstaller", "--noconfirm", "--log-level=WARN", *places, HERE / "uqviewer.spec")

    bundle = DIST / "UQViewer"
    shutil.copytree(WORK / "third-party-licences", bundle / "third-party-licences")
    shutil.copytree(ROOT / "docs", bundle / "docs")
    extras = [ROOT / "README.md", ROOT / "CHANGELOG.md"]
    if sys.platform == "linux":
        extras += [ICON, HERE / "uqviewer.desktop", HERE / "add-to-menu.sh"]
    for file in extras:
        shutil.copy(file, bundle)
    name = f"UQViewer-{version('uqviewer')}-{platform.system().lower()}-{platform.machine()}"
    kind = "zip" if sys.platform == "win32" else "gztar"
    print(f"Built {bundle} and {shutil.make_archive(str(DIST / name), kind, DIST, bundle.name)}.")


if __name__ == "__main__":
    main()
