"""Stages by name: turbgen's own, installed packages', and those of modules that the user names.

A recipe or manifest holds only names. It can choose among these, and can import nothing else.
"""

import os
import re
import sys
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

from turbgen.errors import TurbgenError

if TYPE_CHECKING:
    from turbgen.simulators.stage import Stage

ENTRY_POINTS = "turbgen.stages"
PLUGINS_VARIABLE = "TURBGEN_PLUGINS"

_STAGES: dict[str, type["Stage"]] = {}


def register(name: str, kind: type["Stage"]) -> None:
    # Names become folder names.
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or name in ("clean", "all"):
        raise TurbgenError(f"{name!r} cannot name a stage. Use lower-case letters, digits and -.")
    # A notebook defines the same class again and again.
    if (held := _STAGES.get(name, kind)).__qualname__ != kind.__qualname__ or (
        held.__module__ != kind.__module__
    ):
        raise TurbgenError(
            f"{held.__module__} already has a stage called {name!r}. Rename {kind.__name__}'s."
        )
    _STAGES[name] = kind


def stage_class(name: object) -> type["Stage"]:
    if isinstance(name, str) and name not in _STAGES:
        for plugin in _named_plugins():
            load_plugin(plugin)
        for entry in entry_points(group=ENTRY_POINTS, name=name):
            _import(entry.module)
    if not isinstance(name, str) or name not in _STAGES:
        known = dict.fromkeys([*_STAGES, *entry_points(group=ENTRY_POINTS).names])
        raise TurbgenError(
            f"There is no simulator or stage called {name!r}. There are {', '.join(known)}. If "
            "it is a plugin that you trust, install it, or give its file as --plugin."
        )
    return _STAGES[name]


def load_plugin(module_or_file: str) -> None:
    """Import a module that defines stages, here and in the processes that this one starts."""
    if module_or_file.endswith(".py"):
        path = Path(module_or_file).resolve()
        if not path.is_file():
            raise TurbgenError(f"There is no plugin file {module_or_file}.")
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        if Path(getattr(_import(path.stem), "__file__", "")).resolve() != path:
            raise TurbgenError(f"Another module is called {path.stem}. Rename {module_or_file}.")
        module_or_file = str(path)
    else:
        _import(module_or_file)
    os.environ[PLUGINS_VARIABLE] = os.pathsep.join(
        dict.fromkeys([*_named_plugins(), module_or_file])
    )


def _named_plugins() -> list[str]:
    return [name for name in os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep) if name]


def _import(module: str) -> object:
    try:
        return import_module(module)
    except (ImportError, SyntaxError) as error:
        raise TurbgenError(f"The plugin {module} cannot be imported: {error}.") from error
