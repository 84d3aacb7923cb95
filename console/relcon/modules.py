"""Packages that are extended by adding a module to them."""

import functools
import pkgutil
from importlib import import_module
from types import ModuleType


@functools.cache
def modules_of(package: str) -> tuple[ModuleType, ...]:
    """Import and return the modules of a package, in order of name."""
    found = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return tuple(import_module(module.name) for module in found)
