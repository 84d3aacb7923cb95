"""Finding and reading the configuration."""

from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Float, Item

from relcon.config.model import Config
from relcon.config.records import convert
from relcon.errors import RelconError
from relcon.units import MIB, format_size

FILE_NAME = "relcon.toml"
MAX_BYTES = 1 * MIB


def find_config(folder: Path) -> Path | None:
    """The file in `folder` that configures relcon."""
    if (own := folder / FILE_NAME).is_file():
        return own
    shared = folder / "pyproject.toml"
    # A pyproject.toml that never mentions relcon is not ours to parse or to complain about.
    mentions_us = shared.is_file() and b"relcon" in shared.read_bytes()
    return shared if mentions_us and _table(shared) is not None else None


def load_config(path: Path) -> Config:
    table = _plain(_table(path))
    try:
        if table.get("version", 1) != 1:
            raise RelconError(f"version {table['version']!r} is not 1", "Upgrade relcon.")
        return convert(table, Config, "")
    except RelconError as error:
        raise RelconError(f"{path.name}: {error}") from error


def _table(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise RelconError(f"{path.name} is larger than {format_size(MAX_BYTES)}")
    try:
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise RelconError(f"{path.name} is not UTF-8", "Save it as UTF-8.") from error
    except TOMLKitError as error:
        raise RelconError(f"{path.name} is not valid TOML: {error}") from error
    match document:
        case {"tool": {"relcon": dict(table)}}:
            return table
    return document if path.name == FILE_NAME else None


def _plain(value: Any) -> Any:
    """Built-in types, with floats as they were typed: `cuda = 12.10` is not 12.1."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Float):
        return value.as_string()
    return value.unwrap() if isinstance(value, Item) else value
