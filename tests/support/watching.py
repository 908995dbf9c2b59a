"""A real `learn.py` process, watched from outside."""

import ipaddress
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.support.helpers import ROOT, overridden
from training.run_folder import RunFolder

PATIENCE_S = 400


def learn_after(code):
    """The interpreter's arguments to run some code, and then `learn.py`."""
    return (
        "-c",
        f"import sys; sys.path[0] = {str(ROOT)!r}; {code}; import learn; exit(learn.main())",
    )


def role_of(process):
    """The class of the Ray actor that this process is, or None."""
    with suppress(psutil.Error):
        title = re.match(r"ray::([A-Z][a-z]\w+)", "".join(process.cmdline()))
        is_actor = title and not title[1].endswith("Agent")  # each node has two of those
        return title[1] if is_actor else None


class Watched:
    """It notes every process of the run whenever it is made to wait."""

    def __init__(
        self, folder, *flags, resume=False, sockets=False, program=(ROOT / "learn.py",), **options
    ):
        """With `sockets` it notes those too, which is slow. The options are those of `Popen`, and
        `python` for another interpreter."""
        self.run, self._log = RunFolder(folder), folder.with_suffix(".log")
        python = options.pop("python", sys.executable)
        words = [
            python,
            *program,
            *overridden("--resume" if resume else "--run-dir", folder, *flags),
        ]
        with self._log.open("w") as log:
            options = {"stdout": log, "stderr": subprocess.STDOUT} | options
            self.process = psutil.Popen(list(map(str, words)), start_new_session=True, **options)
        self._looked, self._notes_sockets = 0.0, sockets
        self.seen, self.listening, self.peers = {self.process}, set(), set()
        self.beside = set()  # processes whose sockets count too, but which outlive the run

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.survivors():
            with suppress(psutil.Error):
                process.kill()

    @property
    def output(self):
        return self._log.read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            ended = self.process.poll() is not None
            if condition():
                return
            assert not ended and time.monotonic() < deadline, self.output
            self._look()
            time.sleep(0.1)

    def wait_for_iterations(self, more):
        wanted = self.output.count("| loss") + more
        self.wait_until(lambda: self.output.count("| loss") >= wanted)
        self._look()

    def finish(self):
        self.wait_until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def actors(self, role):
        return [process for process in self._descendants() if role_of(process) == role]

    def roles(self):
        """How many actors each role has."""
        return Counter(filter(None, map(role_of, self._descendants())))

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)  # a terminal sends it to the whole group

    def survivors(self):
        alive = []
        for process in self.seen:
            with suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive

    def addresses_off_loopback(self):
        assert self.listening, "no socket was seen"
        addresses = map(ipaddress.ip_address, self.listening | self.peers)
        return {a for a in addresses if not (getattr(a, "ipv4_mapped", None) or a).is_loopback}

    def _descendants(self):
        with suppress(psutil.Error):
            self.seen.update(self.process.children(recursive=True))
        return self.survivors()

    def _look(self):
        if time.monotonic() < self._looked + 1:  # it is slow
            return
        self._looked = time.monotonic()
        self._descendants()
        if self._notes_sockets:
            self._note_sockets()

    def _note_sockets(self):
        pids = {process.pid for process in self.seen | self.beside}
        for connection in psutil.net_connections():
            if connection.pid in pids and connection.raddr:
                self.peers.add(connection.raddr.ip)
            elif connection.pid in pids and connection.laddr:
                self.listening.add(connection.laddr.ip)
