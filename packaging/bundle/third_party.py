"""The licences of everything that goes into the bundle, found from the files themselves."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions
from pathlib import Path

LICENCE_NAME = re.compile(r"licen[cs]e|copying|notice|^ofl|\.spdx$", re.IGNORECASE)
HERE = Path(__file__).parent
INTRODUCTION = """\
UQViewer includes the software below. Each has a folder here with its licence and notices.

Qt and PySide6 are used under the GNU LGPL 3.0, whose text, and that of the GPL 3.0 on which it
builds, is in this folder. They are separate, unchanged libraries under _internal/PySide6, and
you may replace them. Their source is at https://download.qt.io/official_releases/.
The source of each system library is in the source package of that name and version.
Each model's data and terms are in its card, _internal/uqviewer_models/*/README.md.

"""


def write_licences(sources: Iterable[str | None], folder: Path) -> None:
    """`sources` are the paths from which the bundle's files are copied."""
    shutil.copytree(HERE / "licences", folder)
    files = {Path(source).resolve() for source in sources if source and Path(source).is_absolute()}
    lines = set()

    def credit(name: str, version: str, terms: str, texts: Iterable[Path]) -> None:
        lines.add(f"{name} {version}: {terms}")
        (folder / name).mkdir(exist_ok=True)
        for text in texts:
            target = folder / name / text.name
            while target.exists():
                target = target.with_name(f"{text.parent.name}-{target.name}")
            shutil.copyfile(text, target)

    for package in distributions(path=[sysconfig.get_path("platlib")]):
        own = {Path(str(file.locate())).resolve() for file in package.files or ()}
        if package.name != "uqviewer" and (own & files or package.name == "pyinstaller"):
            files -= own
            # A few wheels state their terms in their metadata alone.
            texts = _licences(own) or [file for file in own if file.name == "METADATA"]
            credit(package.name, package.version, _terms(package), texts)
    python = [Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)]
    texts = [text for place in python for text in place.glob("LICENSE.txt")]
    credit("Python", sys.version.split()[0], "PSF-2.0", texts)
    fonts = [file for file in files if "uqviewer_resources" in file.parts]
    credit("Inter", "font", "OFL-1.1", _licences(fonts))
    libraries = {file for file in files if file.parts[1] in ("usr", "lib") and ".so" in file.name}
    if libraries and not shutil.which("dpkg-query"):
        sys.exit("Build on Debian or Ubuntu, whose packages give the system libraries' licences.")
    for name, version in _debian_packages(libraries):
        credit(name, version, "system library", [Path("/usr/share/doc", name, "copyright")])
    if libraries:
        # Debian's notices refer to these for the full texts.
        shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    listing = "\n".join(sorted(lines, key=str.lower))
    (folder / "README.txt").write_text(f"{INTRODUCTION}{listing}\n", encoding="utf-8")


def _licences(files: Iterable[Path]) -> list[Path]:
    return sorted(
        file
        for file in files
        if (LICENCE_NAME.search(file.name) or "licenses" in file.parts[-4:])
        and file.suffix not in (".py", ".pyc")
        and file.is_file()
    )


def _terms(package: Distribution) -> str:
    classified = [
        each.rpartition(" :: ")[2]
        for each in package.metadata.get_all("Classifier", [])
        if each.startswith("License ::")
    ]
    stated = package.metadata.get("License-Expression") or ", ".join(classified)
    return stated or package.metadata.get("License", "see its folder").partition("\n")[0]


def _debian_packages(libraries: set[Path]) -> set[tuple[str, str]]:
    def query(*arguments: str) -> str:
        return subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True).stdout

    if not libraries:
        return set()
    # The database may know a file under /lib that is found under /usr/lib.
    patterns = [f"*{str(library).removeprefix('/usr')}" for library in libraries]
    owners = {line.partition(": ")[0] for line in query("--search", *patterns).splitlines()}
    shown = query("--show", "--showformat=${Package} ${Version}\n", *owners)
    return {(name, version) for name, version in map(str.split, shown.splitlines())}
