"""Running a program as a user would, while watching what it does on the network."""

import os
import re
import shutil
import socket
import subprocess

# These see every process and thread, and libraries written in C as well as in Python.
WATCHED = "connect,bind,sendto,sendmsg,sendmmsg"


def plain_environment():
    """Nothing in it leads back to the checkout, or switches off what a library does by default."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PYTHON", "VIRTUAL_ENV", "HF_", "DO_NOT_TRACK", "DISABLE_TELE"))
        and not name.lower().endswith("_proxy")
    }


def run_watched(command, folder):
    """Returns what it printed, and the internet addresses and ports that it used."""
    log = folder / "network.log"
    tracer = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", f"trace={WATCHED}", "-o", log]
    log.write_text("")
    with socket.socket() as dead_end:
        # Should a library call out after all, it gets no further than this port of our own.
        dead_end.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        done = subprocess.run(
            [*(tracer if shutil.which("strace") else []), *map(str, command)],
            cwd=folder,
            env=plain_environment() | {"http_proxy": proxy, "https_proxy": proxy},
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    used = re.findall(r'AF_INET6?, sin6?_port=htons\((\d+)\)[^"]*"([^"]+)"', log.read_text())
    return done.stdout, {(address, int(port)) for port, address in used}
