"""Packages that are extended by adding a module to them."""

import functools
import pkgutil
from importlib import import_module
from types import ModuleType


@functools.cache
def modules_of(package: str, *, nested: bool = False) -> tuple[ModuleType, ...]:
    """Import and return the modules of a package by name; if `nested`, its subpackages' too."""
    find = pkgutil.walk_packages if nested else pkgutil.iter_modules
    found = find(import_module(package).__path__, f"{package}.")
    return tuple(import_module(module.name) for module in found)
