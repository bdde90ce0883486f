"""Indexing and searching a skill's documents.

python -m tests.benchmarks.documents [PAGES]
"""

import os
import random
import string
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from statistics import median

from tests.support.documents import pdf
from tests.support.server import RETINUE, Server
from tests.support.skills import files, write_tree

PAGES, PAGES_PER_FILE, BYTES_PER_PAGE = 5000, 50, 3000
VOCABULARY, QUESTIONS = 30_000, 200
CHARACTERS = [chr(0x4E00 + number) for number in range(3000)]


def zipf(count):
    return list(accumulate(1 / rank for rank in range(1, count + 1)))


class Language:
    def __init__(self, name):
        self.name, self.random, self.weights = name, random.Random(1), zipf(VOCABULARY)
        choose, between = self.random.choices, self.random.randint
        if name == "english":
            self.space, self.words = (
                " ",
                [choose(string.ascii_lowercase, k=between(3, 9)) for _ in self.weights],
            )
        else:
            weights = zipf(len(CHARACTERS))
            self.space, self.words = "", [choose(CHARACTERS, cum_weights=weights, k=2) for _ in self.weights]

    def sentence(self, length):
        return self.space.join(
            map("".join, self.random.choices(self.words, cum_weights=self.weights, k=length))
        )

    def page(self):
        text = ""
        while len(text.encode()) < BYTES_PER_PAGE:
            text += f"{self.sentence(12)}.\n"
        return text


def write_skill(folder, language, pages):
    documents = {}
    for number in range(max(pages // PAGES_PER_FILE, 1)):
        texts = [language.page() for _ in range(PAGES_PER_FILE)]
        documents |= {f"{number}.txt": "\f".join(texts)} if number % 2 else {f"{number}.pdf": pdf(*texts)}
    return write_tree(folder / language.name, files(language.name, {"search": True}, documents))


def timed_import(server, folder):
    """The seconds, and the peak memory in MB of the command or of its parser, whichever is larger."""
    started = time.monotonic()
    process = subprocess.Popen([RETINUE, "import", folder], env=server.env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - started, usage.ru_maxrss / 1000


def measure(folder, language, pages):
    server, skill = Server(folder), write_skill(folder, language, pages)
    seconds, memory = timed_import(server, skill)
    print(f"{language.name}: imported and indexed in {seconds:.1f} s, with a peak of {memory:.0f} MB")
    (skill / "0.pdf").write_bytes(pdf(*(language.page() for _ in range(PAGES_PER_FILE))))
    print(f"{language.name}: with one file changed, {timed_import(server, skill)[0]:.1f} s")
    with server:
        time.sleep(10)  # A server that has just started is importing LiteLLM.
        times = []
        for _ in range(QUESTIONS + 1):
            question, started = language.sentence(language.random.randint(2, 8)), time.monotonic()
            response = server.http.get(f"/api/v1/skills/{language.name}/search", params={"q": question})
            times.append((time.monotonic() - started) * 1000)
            response.raise_for_status()
        indexed = server.api(f"/skills/{language.name}/index")["pages"]
    first, *rest = times  # The first also reads the skill from the database.
    print(f"{language.name}: searching {indexed:,} pages: {median(rest):.1f} ms, at worst {max(rest):.1f} ms")
    print(f"{language.name}: the server's first search took {first:.0f} ms", flush=True)


if __name__ == "__main__":
    for name in ("english", "chinese"):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), Language(name), int(sys.argv[1]) if sys.argv[1:] else PAGES)
