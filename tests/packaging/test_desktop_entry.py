import shutil
import subprocess

from tests.support.data import REPOSITORY, needs


@needs("desktop-file-validate")
@needs("gio")
def test_the_menu_entry_starts_the_bundle_wherever_it_lies(tmp_path, home):
    bundle = tmp_path / 'Zoë\'s $apps "v2"'
    shutil.copytree(REPOSITORY / "packaging/bundle", bundle)
    shutil.copy(REPOSITORY / "resources/icons/uqviewer.svg", bundle)
    (bundle / "uqviewer").write_text('#!/bin/sh\necho "opened $1"\n')
    (bundle / "uqviewer").chmod(0o755)
    subprocess.run([bundle / "add-to-menu.sh"], check=True)

    entry = home / "data/applications/uqviewer.desktop"
    subprocess.run(["desktop-file-validate", entry], check=True)
    assert (home / "data/icons/hicolor/scalable/apps/uqviewer.svg").is_file()
    started = subprocess.check_output(["gio", "launch", entry, tmp_path / "a scan"], text=True)
    assert started == f"opened {tmp_path / 'a scan'}\n"
