"""A wheel's metadata, from its file name and its `.dist-info` folder."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from relcon.artifacts.blob import Blob
from relcon.artifacts.model import NESTED, File, Inspection, grouped
from relcon.units import MIB

_DIST_INFO = re.compile(r"[^/]+\.dist-info/(METADATA|WHEEL)")
_HEADER = re.compile(r"^([\w-]+):(.*(?:\n[ \t].*)*)", re.MULTILINE)
_KEPT = ("name", "version", "requires-dist", "requires-python", "wheel-version", "tag")
_FILE_NAME = re.compile(r"([\w.]+)-(\d[\w.!+]*)(?:-\d[\w.]*)?-([\w.]+-[\w.]+-[\w.]+)\.whl")
_MANYLINUX = re.compile(r"manylinux(?:_2_(\d{1,3})|(1|2010|2014))_")
_LEGACY_GLIBC = {"1": 5, "2010": 12, "2014": 17}


def read_headers(name: str, content: Blob) -> tuple[tuple[str, str], ...]:
    """Return the headers that matter, in lower case, if the member is METADATA or WHEEL."""
    if not _DIST_INFO.fullmatch(name):
        return ()
    # The `email` package would read these too, but importing it costs more than a small wheel.
    text = content.peek(0, MIB).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    found = _HEADER.findall(text.partition("\n\n")[0])
    return tuple((k.lower(), " ".join(value.split())) for k, value in found if k.lower() in _KEPT)


def normal_name(requirement: str) -> str:
    """Return the distribution that a requirement starts with, as pip spells it."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def expand_tag(tag: str) -> set[tuple[str, str, str]]:
    """Return each Python, ABI and platform that a tag such as `py2.py3-none-any` stands for."""
    pythons, abis, platforms = (part.split(".") for part in tag.lower().split("-"))
    return {(python, abi, platform) for python in pythons for abi in abis for platform in platforms}


@dataclass(frozen=True, eq=False)
class Wheel:
    artifact: Inspection
    holder: str
    """Its path inside the artifact; empty if it is the artifact."""
    files: tuple[File, ...]

    @property
    def path(self) -> Path:
        return self.artifact.path / self.holder

    @cached_property
    def _fields(self) -> tuple[str, ...]:
        match = _FILE_NAME.fullmatch(self.path.name.rpartition(NESTED)[2])
        return match.groups() if match else ("", "", "")

    @property
    def name(self) -> str:
        """The name in the file name. If that is malformed, it is empty, as are version and tag."""
        return normal_name(self._fields[0])

    @property
    def version(self) -> str:
        return self._fields[1]

    @property
    def tag(self) -> str:
        return self._fields[2]

    @property
    def tags(self) -> set[tuple[str, str, str]]:
        return expand_tag(self.tag) if self.tag else set()

    @property
    def glibc(self) -> Version | None:
        """The oldest glibc that a manylinux tag promises."""
        found = _MANYLINUX.findall(self.tag)
        return min((Version(f"2.{new or _LEGACY_GLIBC[old]}") for new, old in found), default=None)

    def header(self, key: str) -> list[str]:
        """Return the values of a header of METADATA or WHEEL."""
        return [value for file in self.files for name, value in file.headers if name == key]


def wheels_in(artifacts: Iterable[Inspection]) -> list[Wheel]:
    """Return the artifacts that are wheels, and the wheels inside folders and archives."""
    wheels = []
    for artifact in artifacts:
        held = grouped(artifact.files, lambda file: file.path.rpartition(NESTED)[0])
        if artifact.format == "zip" and artifact.path.suffix.lower() == ".whl":
            holders = [""]  # Wheels inside a wheel are only its data.
        else:
            holders = [holder for holder in held if holder.endswith(".whl")]
        wheels += [Wheel(artifact, holder, tuple(held.get(holder, ()))) for holder in holders]
    return wheels
