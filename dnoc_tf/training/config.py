"""Parses gin files and bindings, and compares configurations."""

import importlib
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Sequence

import gin

from dnoc_tf.common import files
from dnoc_tf.common.errors import DnocError, did_you_mean
from dnoc_tf.formats.text_files import read_text
from dnoc_tf.vision.vision import Vision

_CONFIGURABLE_FOLDERS = (
    "datasets vision records modeling.paper modeling.plus modeling.fluent training".split()
)
_MAY_CHANGE = ("Machine.", "Mirrored.", "Tpu.", "NDetSweep.", "HeldOutCoco.authors_test")
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _packaged(name: str) -> str | None:
    """Where `gin/x.gin` is: in an installed package, or beside the package in a checkout."""
    name = os.path.normpath(name).removeprefix(f"gin{os.sep}")
    folders = os.path.join(_PACKAGE, "gin"), os.path.join(_PACKAGE, os.pardir, "gin")
    return next((p for folder in folders if os.path.isfile(p := os.path.join(folder, name))), None)


def _expand(name: str, parents: tuple[str, ...] = ()) -> list[tuple[str, str]]:
    """A file as pieces of (path, text), with its includes in place.

    An include is looked for beside the file, in the working folder, and then in the package.
    """
    beside = os.path.join(os.path.dirname(parents[-1]), name) if parents else name
    path = next((p for p in (beside, name) if files.exists(p)), None) or _packaged(name)
    if path is None:
        shipped = files.list_dir(os.path.dirname(_packaged("paper.gin") or ""))
        hint = did_you_mean(name, [f"gin/{other}" for other in shipped])
        raise DnocError(f"The gin file {name} does not exist.{hint}")
    if files.absolute(path) in parents:
        raise DnocError(f"The gin file {name} includes itself.")
    pieces, text, done = [], read_text(path), 0
    for include in [*re.finditer(r"""^include\s+['"](.+?)['"].*$""", text, re.MULTILINE), None]:
        end = include.start() if include else len(text)
        pieces.append((path, "\n" * text.count("\n", 0, done) + text[done:end]))
        if include:
            pieces += _expand(include[1], (*parents, files.absolute(path)))
            done = include.end()
    return pieces


def configure(gin_files: Sequence[str], bindings: Sequence[str] = (), base: str = "") -> None:
    """Replaces gin's configuration with `base`, then the files, then the bindings.

    Files that name no data set, such as `gin/lrcn.gin`, are variants of `gin/paper.gin`.
    """
    for folder in _CONFIGURABLE_FOLDERS:  # Gin knows a class once its module is imported.
        package = importlib.import_module(f"dnoc_tf.{folder}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    pieces = [("The run's config", base), *(piece for name in gin_files for piece in _expand(name))]
    pieces += [("--gin_param", binding) for binding in bindings]
    if not any(
        re.search(r"^\s*[\w.]*Source\.dataset\s*=", text, re.MULTILINE) for _, text in pieces
    ):
        pieces = _expand("gin/paper.gin") + pieces
    gin.clear_config()
    if "" not in sys.path:  # For gin's `import`, as `python -m dnoc_tf` has it and `dnoc` has not.
        sys.path.append("")
    for origin, text in pieces:
        try:
            gin.parse_config(text)
        except (ValueError, SyntaxError, TypeError, ImportError, EOFError) as error:
            raise DnocError(_explain(origin, text, error)) from None


def configured_vision(gin_text: str) -> Vision:
    """The vision models of a whole configuration, for a worker process."""
    configure([], base=gin_text)
    return Vision()


def _explain(origin: str, text: str, error: Exception) -> str:
    message = str(error).splitlines()[0]
    line = re.search(r"line (\d+)", str(error))
    where = (
        f"{origin} '{text}'"
        if origin == "--gin_param"
        else origin + (f", line {line[1]}" if line else "")
    )
    registry = gin.config._REGISTRY  # Gin has no public list of its configurables.
    if match := re.search(r"No configurable matching (?:reference )?'@?([\w./]+)", message):
        known = [selector.rpartition(".")[2] for selector, _ in registry.items()]
        return f"{where}: nothing is called '{match[1]}'.{did_you_mean(match[1], known)}"
    if match := re.search(r"Configurable '([\w.]+)' (?:doesn't have|has) .*'(\w+)'", message):
        name = match[1].rpartition(".")[2]
        known = [f"{name}.{setting}" for setting in _settings(registry.get_match(match[1]))]
        hint = did_you_mean(f"{name}.{match[2]}", known)
        hint = " Set Training.learning_rate." if match[2] == "learning_rate" else hint
        return f"{where}: {name} has no setting '{match[2]}'.{hint}"
    return f"{where} is not valid gin ({message}). A string needs quotes: Name.setting = 'text'."


def _settings(configurable: object) -> list[str]:
    names = inspect.signature(configurable.wrapped).parameters  # type: ignore[attr-defined]
    allowed, denied = (getattr(configurable, n) for n in ("allowlist", "denylist"))
    return [name for name in allowed or names if name not in (denied or ())]


def bindings_of(config: str) -> dict[str, str]:
    """What a text from `gin.config_str` binds, without what has no bearing on the trained model."""
    found = re.findall(r"^([\w./]+) = (.*(?:\n[ \t].*)*)", config, re.MULTILINE)
    return {
        name: " ".join(value.removeprefix("\\").split())
        for name, value in found
        if not name.startswith(_MAY_CHANGE)
    }
