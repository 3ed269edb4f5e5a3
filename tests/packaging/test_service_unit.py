import shlex
import shutil
import subprocess

from tests.support.data import REPOSITORY, needs
from uqviewer_app.cli import _parse

UNIT = REPOSITORY / "packaging/uqviewer-receive.service"
PROGRAM = "/opt/uqviewer/bin/uqviewer"


def test_the_unit_runs_a_command_that_exists():
    (line,) = (line for line in UNIT.read_text().splitlines() if line.startswith("ExecStart="))
    program, *arguments = shlex.split(line.removeprefix("ExecStart="))
    assert (program, _parse(arguments).run.__name__) == (PROGRAM, "receive")


@needs("systemd-analyze")
def test_systemd_finds_nothing_wrong_with_it(tmp_path):
    # It checks that the program is there.
    (copy := tmp_path / UNIT.name).write_text(
        UNIT.read_text().replace(PROGRAM, shutil.which("true"))
    )
    checked = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
    assert checked.returncode == 0
    assert UNIT.name not in checked.stderr
