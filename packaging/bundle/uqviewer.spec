# build.py has PyInstaller run this, in an environment where the project is installed.
import re
import sys
import sysconfig
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

sys.path.insert(0, SPECPATH)
from third_party import write_licences

work, site = Path(workpath).parent, Path(sysconfig.get_path("purelib"))
ours = [
    path.relative_to(site)
    for path in site.glob("uqviewer*/**/*")
    if path.is_file() and path.suffix != ".pyc"
]
icon = str(work / "uqviewer.png")
drawing = QImageReader(str(site / "uqviewer_resources/icons/uqviewer.svg"))
drawing.setScaledSize(QSize(512, 512))
if not drawing.read().save(icon):
    sys.exit(f"Cannot draw the icon: {drawing.errorString()}")

analysis = Analysis(
    [str(Path(SPECPATH, "launcher.py"))],
    # Commands and codecs are found at run time, where PyInstaller cannot see it.
    hiddenimports=[
        *(
            ".".join(path.with_suffix("").parts).removesuffix(".__init__")
            for path in ours
            if path.suffix == ".py"
        ),
        *collect_submodules("imagecodecs"),
    ],
    datas=[
        *((str(site / path), str(path.parent)) for path in ours if path.suffix != ".py"),
        *collect_data_files("highdicom"),
    ],
    # Neither is used, and readline is under the GPL.
    excludes=["readline", "tkinter"],
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG"]}},
)

# PyTorch's own test programs; the note of where this was built; and Qt's plugins for embedded
# screens and for GTK, whose libraries would clash with the desktop's own.
UNUSED = re.compile(
    r"torch/(test/|bin/(?!torch_shm_manager))|.*/direct_url.json"
    r"|(.*/)?lib(qgtk3|qeglfs|Qt6EglF|qvnc|atk|cairo|datrie|fribidi|gbm|gdk|pango|pixman|thai)"
)


def needed(entry):
    return not UNUSED.match(Path(entry[0]).as_posix())


binaries, datas = (list(filter(needed, each)) for each in (analysis.binaries, analysis.datas))
write_licences(
    [source for _, source, _ in (*analysis.pure, *binaries, *datas)], work / "third-party-licences"
)

modules = PYZ(analysis.pure)
# Windows and macOS decide at build time whether a program has a console, so they get one of each.
consoles = {"uqviewer": True} | ({} if sys.platform == "linux" else {"uqviewer-window": False})
# A bundle ignores PYTHONIOENCODING, and the window reads its subprocesses' output as UTF-8.
options = [("X utf8", None, "OPTION")]
programs = [
    EXE(
        modules, analysis.scripts, options, name=name, console=console, exclude_binaries=True,
        upx=False, icon=None if sys.platform == "linux" else icon,
    )
    for name, console in consoles.items()
]
folder = COLLECT(*programs, binaries, datas, name="UQViewer", upx=False)
if sys.platform == "darwin":
    BUNDLE(
        folder, name="UQViewer.app", icon=icon, bundle_identifier="org.uqviewer.UQViewer",
        info_plist={"CFBundleExecutable": "uqviewer-window", "LSBackgroundOnly": False},
    )
