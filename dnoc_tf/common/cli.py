"""What all commands share: absl start-up, short errors and exit statuses."""

import errno
import functools
import gc
import io
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

from absl import app, flags, logging

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import say, silence

FAILED, MISUSED, INCOMPLETE = 1, 2, 3
"""Exit statuses. INCOMPLETE: the work is done, but some photos were skipped."""
_BREAKS = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")


def _calling_command() -> str:
    module = sys._getframe(2).f_globals["__name__"]
    return str(sys.argv[0] if module == "__main__" else module)


def things_flags(owner: str | None = None) -> tuple[flags.FlagHolder, flags.FlagHolder]:
    """Defines --objects and --examples for the calling command."""
    owner = owner or _calling_command()
    objects = "Things to look for, in place of the built-in list: a file, or names between commas."
    examples = "A folder with a subfolder of photos for each thing, named as it is said."
    return (
        flags.DEFINE_string("objects", None, objects, module_name=owner),
        flags.DEFINE_string("examples", None, examples, module_name=owner),
    )


class CaptionerFlags(NamedTuple):
    """A flag for each argument of `Captioner`."""

    objects: flags.FlagHolder
    examples: flags.FlagHolder
    model: flags.FlagHolder
    detector: flags.FlagHolder
    labels: flags.FlagHolder
    subject: flags.FlagHolder
    exclude: flags.FlagHolder
    prefix: flags.FlagHolder
    sentence: flags.FlagHolder
    detail: flags.FlagHolder
    only_listed: flags.FlagHolder
    min_score: flags.FlagHolder

    def values(self) -> dict[str, Any]:
        return {flag.name: flag.value for flag in self}


def captioner_flags() -> CaptionerFlags:
    """Defines them for the calling command."""
    owner = _calling_command()
    text, switch, number = (
        functools.partial(define, module_name=owner)
        for define in [flags.DEFINE_string, flags.DEFINE_bool, flags.DEFINE_float]
    )
    weakest = "Weaker detections are not named. By default 0.2; with --detector 0.3."
    return CaptionerFlags(
        *things_flags(owner),
        text("model", None, "A preset or an export. By default fluent; without photos, open."),
        text("detector", None, "An Object Detection API or Model Garden export."),
        text("labels", None, "Names the classes, and may give spoken names, plurals and kinds."),
        text("subject", "", "The name of every photo's main subject: sks dog."),
        text("exclude", None, "Words never to say: man,woman, or a file."),
        text("prefix", "", "Text before each caption, such as a trigger word."),
        switch("sentence", False, "Gives a capital letter and a full stop."),
        switch("detail", False, "Writes two to four sentences about each photo."),
        switch(
            "only_listed", False, "Names only what --objects, --examples and --detections have."
        ),
        number("min_score", None, weakest, 0, 1),
    )


def gin_flags(required: bool) -> tuple[flags.FlagHolder, flags.FlagHolder]:
    """Defines --gin_file and --gin_param for the calling command."""
    owner = _calling_command()
    what = "The experiment, such as gin/demo.gin." if required else "Changes to the run's config."
    return (
        flags.DEFINE_multi_string(
            "gin_file",
            None if required else [],
            f"{what} Later files win.",
            required=required,
            module_name=owner,
        ),
        flags.DEFINE_multi_string(
            "gin_param", [], "A binding, such as 'Training.epochs = 5'.", module_name=owner
        ),
    )


def no_arguments(arguments: Sequence[str]) -> None:
    if arguments:
        raise DnocError(f"Unexpected argument '{arguments[0]}'. Flags look like --name=value.")


def _identity(path: str) -> object:
    """The same for all paths that reach one file, through links too."""
    if files.is_remote(path):
        return files.absolute(path)
    if not os.path.exists(path):
        return os.path.realpath(path)
    return (stat := os.stat(path)).st_dev, stat.st_ino


def check_outputs(outputs: Sequence[str | None], inputs: Iterable[str | None]) -> None:
    """Refuses, before the work, output files that cannot be written or would replace an input."""
    paths = list(filter(None, outputs))
    taken = {_identity(path): path for path in inputs if path} if paths else {}
    for path in paths:
        if files.is_dir(path):
            raise DnocError(f"{path} is a folder. Give the name of a file to write.")
        if other := taken.get(_identity(path)):
            also = "is named twice" if other == path else f"is the same file as {other}"
            raise DnocError(f"{path} {also}, and writing it would lose its content.")
        taken[_identity(path)] = path
    for path in paths:
        check_writable(os.path.dirname(path) or ".")


def check_writable(folder: str) -> None:
    """Makes the folder and tries it, since permissions alone do not tell."""
    try:
        files.make_dirs(folder)
        if not files.is_remote(folder):
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise DnocError(f"Nothing can be written in {folder}: {error.strerror}.") from None


def print_row(*cells: str) -> None:
    """Prints one line of tab-separated cells. A tab or a line break within one is escaped."""
    escaped = (_BREAKS.sub(lambda found: ascii(found[0])[1:-1], cell) for cell in cells)
    print("\t".join(escaped), flush=True)


def skipped_status(skipped: Sequence[str]) -> int:
    """Sums up the photos that were left out, and returns the exit status."""
    if skipped:
        more = f" and {len(skipped) - 3:,} more" if len(skipped) > 3 else ""
        say(f"Skipped {len(skipped):,} unreadable photo(s): {', '.join(skipped[:3])}{more}.")
    return INCOMPLETE if skipped else 0


def _parse(argv: list[str]) -> list[str]:
    if {"--help", "-h", "--helpshort"} & set(argv[1:]):
        print(
            f"{(sys.modules['__main__'].__doc__ or '').strip()}\n{flags.FLAGS.main_module_help()}"
        )
        sys.exit(0)
    try:
        return list(flags.FLAGS(argv))
    except flags.Error as error:
        say(f"error: {str(error).rstrip('.')}. See --help.")
        sys.exit(MISUSED)


def _explain(error: Exception) -> str | None:
    """The message for a failure that is not a bug, such as a full disk."""
    if isinstance(error, DnocError):
        return str(error.args[0])  # Gin adds its call stack to `str(error)`.
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    if "tensorflow" in sys.modules:
        errors = sys.modules["tensorflow"].errors
        outside = (
            errors.ResourceExhaustedError,
            errors.PermissionDeniedError,
            errors.UnavailableError,
            errors.UnimplementedError,
        )
        message = str(getattr(error, "message", ""))
        full = isinstance(error, errors.OpError) and os.strerror(errno.EFBIG) in message
        if full or isinstance(error, outside):
            return " ".join(message.split("}}")[-1].split())[:400]
    if isinstance(
        error, TypeError | ValueError | AttributeError
    ) and "In call to configurable" in str(error):
        name = str(error).split("In call to configurable '")[1].split("'")[0]
        return (
            f"A gin binding of {name} has a value that it cannot use: {str(error).splitlines()[0]}"
        )
    return None


def run(
    main: Callable[[list[str]], int | None], resumes: Callable[[], object] = lambda: True
) -> NoReturn:
    """Runs a command's `main` with the arguments that are not flags.

    Args:
      resumes: Tells whether the command, with its flags, can go on from where it is stopped.
    """

    def stop(number: int, _: object) -> NoReturn:
        say("Stopped. Run the same command again to go on." if resumes() else "Stopped.")
        signal.signal(number, signal.SIG_DFL)
        raise SystemExit(128 + number)

    def guarded(argv: list[str]) -> int | None:
        logging.set_verbosity(logging.ERROR)
        if isinstance(sys.stdout, io.TextIOWrapper):  # Any word and any file name, in any locale.
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        try:
            return main(argv[1:])
        except BrokenPipeError:
            silence(sys.stdout)
            return 128 + signal.SIGPIPE
        except Exception as error:
            message = _explain(error)
            if message is None or os.environ.get("DNOC_TRACEBACK"):
                raise
            say(f"error: {message}")
            return FAILED

    gc.set_threshold(200_000)  # Importing and tracing make millions of objects that all stay.
    app.run(guarded, flags_parser=_parse)
    raise AssertionError("absl.app.run always exits")
