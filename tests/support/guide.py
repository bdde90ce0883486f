"""Running the programs of docs/first-product.md as that page tells its reader to."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support.programs import until

PAGE = (Path(__file__).parents[2] / "docs/first-product.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


PROMPT, ANNS_CONVERSATION = blocks("text")
STAFF, ANN, BOB = blocks("sh")[-1].splitlines()


class Terminal:
    def __init__(self, line, folder, env):
        self._path = folder / f"{'-'.join(line.split()[1:3])}.out"
        with self._path.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, *shlex.split(line)[1:]],
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )

    @property
    def text(self):
        return self._path.read_text()

    def wait_for(self, text):
        until(lambda: text in self.text or self.process.poll() is not None)
        assert text in self.text

    def finish(self):
        assert self.process.wait(60) == 0, self.text
        return self.text


class Guide(ExitStack):
    """`admin` is a Server or a Colleague, and publishes the team as the reader does on its tab."""

    def __init__(self, folder, url, admin, staff_token="none", shop_token="none"):
        super().__init__()
        self.folder, self.admin = folder, admin
        self.env = {**os.environ, "RETINUE": url, "STAFF_TOKEN": staff_token, "SHOP_TOKEN": shop_token}
        self.env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "PYTHONUTF8": "1"}
        for program in blocks("python"):
            (folder / program.split()[1]).write_text(program)
        admin.api(f"/teams/{support_desk(admin)}/publish", {"version": 1})

    def run(self, line):
        terminal = Terminal(line, self.folder, self.env)
        self.enter_context(terminal.process)
        self.callback(terminal.process.kill)
        return terminal

    def try_it(self, once_ann_has_begun=lambda ann: None):
        """Do what the page's last section says, and return what Ann saw."""
        staff = self.run(STAFF)
        staff.wait_for("Listening")
        ann = self.run(ANN)
        once_ann_has_begun(ann)
        staff.wait_for(PROMPT.strip())
        ann.wait_for("Waiting for our staff")
        bobs = self.run(BOB).finish()
        assert "We are open from 9:00" in bobs
        assert "can no longer be sent back." in bobs.splitlines()[-1]
        assert ann.process.poll() is None
        staff.process.stdin.write(b"y\n")
        staff.process.stdin.flush()
        anns = ann.finish()
        staff.wait_for("Done.")
        staff.process.send_signal(signal.SIGINT)
        assert staff.finish().count("Approve?") == 1
        assert self.admin.api("/webhooks")["items"] == []
        return anns

    def event_types(self, customer):
        [session] = self.admin.api(f"/sessions?user={customer}")["items"]
        return [event["type"] for event in self.admin.api(f"/sessions/{session['id']}/events")["items"]]


def support_desk(admin):
    return next(team["id"] for team in admin.api("/teams")["items"] if team["slug"] == "support-desk")
