"""Captions for objects that no training sentence names.

usage: dnoc <command> [flags]     (the same as python -m dnoc_tf.<command>)

  caption    describe photos, or a detector's boxes
  serve      answer HTTP requests with captions
  prepare    turn photos and captions into records
  train      train a captioner, preparing records if they are missing
  evaluate   score a run, or a file of captions
  export     write a run's best model as a SavedModel

`dnoc <command> --help` lists a command's flags.
"""

import runpy
import sys

from dnoc_tf import __version__
from dnoc_tf.common.errors import did_you_mean

COMMANDS = ("caption", "serve", "prepare", "train", "evaluate", "export")


def main() -> int:
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in ("--help", "-h", "help", "--version"):
        print(__version__ if command == "--version" else __doc__.strip())
        return 0
    if command not in COMMANDS:
        print(
            f"error: there is no command '{command}'.{did_you_mean(command, COMMANDS)}",
            file=sys.stderr,
        )
        return 2
    del sys.argv[1]
    runpy.run_module(f"dnoc_tf.{command}", run_name="__main__", alter_sys=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
