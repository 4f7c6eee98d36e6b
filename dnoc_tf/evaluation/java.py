"""The two Java programs that pycocoevalcap ships: the PTB tokenizer and METEOR 1.5.

Its own wrappers write into its install folder, follow the machine's locale, lose their place at a
line break and wait for ever. So the same jars are run from here, with the same options.
"""

import atexit
import contextlib
import functools
import os
import queue
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence

import numpy as np
from pycocoevalcap.meteor import meteor
from pycocoevalcap.tokenizer import ptbtokenizer

from dnoc_tf.common.errors import DnocError

REMEDY = "Install Java, for example with `apt install default-jre-headless`."
_OPTIONS = (
    "-Duser.language=en",
    "-Duser.country=US",
    "-Dfile.encoding=UTF-8",
    "-Dstdout.encoding=UTF-8",
)


class JavaError(DnocError):
    """Java is missing, failed or did not answer."""


def one_line(text: str) -> str:
    """Removes what either program would take for the end of a sentence."""
    return " ".join(text.replace("|||", " ").replace("\0", " ").split())


class _Program:
    """A Java process that answers lines with lines.

    It may be silent for `$DNOC_JAVA_TIMEOUT` seconds, 120 by default.
    """

    def __init__(self, name: str, arguments: Sequence[str], folder: str) -> None:
        java = shutil.which("java")
        if java is None:
            raise JavaError(f"Java was not found. {REMEDY}")
        self._name = name
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._answers: queue.Queue[bytes] = queue.Queue()
        self._process = subprocess.Popen(
            [java, *_OPTIONS, *arguments],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        threading.Thread(target=self._listen, daemon=True).start()
        atexit.register(self.close)

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            self._answers.put(line)
        self._answers.put(b"")

    def _send(self, lines: Sequence[str], last: bool) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError, ValueError):  # `ask` reports a process that has ended.
            self._process.stdin.write(
                "".join(f"{line}\n" for line in lines).encode(errors="replace")
            )
            self._process.stdin.close() if last else self._process.stdin.flush()

    def ask(self, lines: Sequence[str], answers: int, last: bool = False) -> list[str]:
        threading.Thread(target=self._send, args=(lines, last), daemon=True).start()
        timeout, found = float(os.environ.get("DNOC_JAVA_TIMEOUT", 120)), []
        for _ in range(answers):
            try:
                line = self._answers.get(timeout=timeout)
            except queue.Empty:
                self.close()
                raise JavaError(
                    f"{self._name} did not answer within {timeout:g} seconds."
                ) from None
            if not line:
                self._errors.seek(0)
                said = self._errors.read().decode(errors="replace").strip().partition("\n")[0]
                raise JavaError(f"{self._name} stopped: {said or 'no message'}.")
            found.append(line.decode(errors="replace").strip())
        return found

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


def ptb_tokenize(sentences: Sequence[str]) -> list[str]:
    """Lower-cased Penn Treebank tokens without punctuation, joined by spaces."""
    arguments = [
        "-cp",
        ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR,
        "edu.stanford.nlp.process.PTBTokenizer",
    ]
    folder = os.path.dirname(ptbtokenizer.__file__)
    program = _Program("The PTB tokenizer", [*arguments, "-preserveLines", "-lowerCase"], folder)
    with contextlib.closing(program):
        lines = program.ask([one_line(s) or "." for s in sentences], len(sentences), last=True)
    dropped = {"", *ptbtokenizer.PUNCTUATIONS}
    return [" ".join(word for word in line.split(" ") if word not in dropped) for line in lines]


@functools.cache
def _meteor() -> _Program:
    """One process for all scores, since it takes seconds to read its paraphrases."""
    arguments = ["-Xmx2G", "-jar", meteor.METEOR_JAR, "-", "-", "-stdio", "-l", "en", "-norm"]
    # It would find its paraphrases by its own URL, in which a space or an accent is escaped.
    arguments += ["-a", os.path.join("data", "paraphrase-en.gz")]
    return _Program("METEOR", arguments, os.path.dirname(meteor.__file__))


def _ask_meteor(lines: Sequence[str], answers: int) -> list[list[float]]:
    try:
        return [[float(v) for v in line.split()] for line in _meteor().ask(lines, answers)]
    except (JavaError, ValueError) as error:
        _meteor.cache_clear()
        raise JavaError(str(error)) from None


def meteor_statistics(captions: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """Each tokenized caption's counts of matches, which add up to those of a corpus."""
    lines = [
        " ||| ".join(["SCORE", *map(one_line, given), one_line(caption)])
        for caption, given in zip(captions, references, strict=True)
    ]
    counts = np.array(_ask_meteor(lines, len(lines)))
    # The columns are two lengths, two counts of function words, the matches of each stage, the
    # chunks, and the matched words of each side. A perfect match adds no chunk to a corpus.
    perfect = (counts[:, :2] == counts[:, -2:]).all(1) & (counts[:, -3] == 1)
    counts[perfect, -3] = 0
    return counts


def meteor_scores(totals: np.ndarray) -> list[float]:
    """The score of each corpus, given as a row of summed `meteor_statistics`."""
    line = " ||| ".join(["EVAL", *(" ".join(f"{v:.1f}" for v in row) for row in totals)])
    return [score for (score,) in _ask_meteor([line], len(totals) + 1)[:-1]]
