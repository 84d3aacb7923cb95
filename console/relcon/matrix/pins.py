"""Versions of cuDNN and NCCL, as keys, apt packages, wheels and image tags name them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, cast

from packaging.version import Version

from relcon.buildfiles.values import Text
from relcon.changes import Splice
from relcon.gpu.words import MAJOR_SUFFIX

PinnedLibrary = Literal["cudnn", "nccl"]
TITLES: dict[PinnedLibrary, str] = {"cudnn": "cuDNN", "nccl": "NCCL"}

_NUMBER = r"\d{1,2}(?:\.\d{1,3}){0,3}(?!\d)"
_VERSION = rf"(?P<version>{_NUMBER}(?:\.?\*|\.x)?(?:-(?:\d\b|\*))?(?:\+cuda(?P<toolkit>[\d.*?]+))?)"
_PACKAGE = re.compile(
    r"(?<![a-z])(?:lib|nvidia[-_])?(?P<library>cudnn|nccl)(?P<series>\d)?"
    rf"(?:-(?:dev|devel|static|headers|jit))*(?:{MAJOR_SUFFIX})?"
    rf"(?:\s?(?P<operator>==?)\s?|-(?=\d+\.))v?{_VERSION}",
    re.IGNORECASE,
)
_TAG = re.compile(
    rf"(?<![a-z])(?P<library>cudnn|nccl(?=\d+\.))(?P<version>{_NUMBER})", re.IGNORECASE
)
_MAJOR_IN_NAME = re.compile(rf"{MAJOR_SUFFIX}\s?==?\s?$")
_KEYED = re.compile(rf"(?:v|cudnn|nccl)?{_VERSION}")
_MAJORS = {"cudnn": range(7, 20), "nccl": range(2, 10)}


@dataclass(frozen=True)
class Pin:
    library: PinnedLibrary
    cell: Text
    """The version as it is written, with any glob and apt suffix."""
    built_for: tuple[int, ...] = ()
    """The CUDA major, and perhaps the minor, that the package's name or version gives."""
    exact: bool = False
    """An installer compares it with a complete version, as pip's `==` does."""
    series: int | None = None
    """The library's major in the package's name: `libcudnn8`."""

    @property
    def version(self) -> Version:
        return Version(re.split(r"[^\d.]", self.cell.text)[0].rstrip("."))

    @property
    def only_major(self) -> bool:
        return len(self.version.release) == 1

    def __str__(self) -> str:
        return f"{TITLES[self.library]} {self.version}"

    def is_for_another(self, *toolkit: int) -> bool:
        """Tell whether the package names another CUDA major, or another minor if one is given."""
        return any(own != other for own, other in zip(self.built_for, toolkit, strict=False))

    def moved_to(self, wanted: str, cuda_major: int | None) -> str:
        """Return another version, spelled in the form of this one."""
        if self.only_major and not self.exact:
            return wanted.partition(".")[0]
        if not re.fullmatch(r"[\d.]+", wanted):
            return wanted
        tail = re.sub(r"^[\d.]*(\*|x)?", "", self.cell.text)
        whole = wanted.count(".") >= (3 if self.library == "cudnn" else 2)
        if whole or not self.exact:
            return wanted + tail
        # The build number, and the toolkit in the package's version, differ by release.
        any_minor = f"+cuda{cuda_major}.*" if cuda_major else "+cuda*"
        return f"{wanted}.*" + re.sub(r"\+cuda.*", any_minor, tail)

    def packaged_for(self, cuda_major: int) -> Iterator[Splice]:
        """Change the CUDA major that the pin names, in `-cu12==` or in `+cuda12.1`."""
        cell = self.cell
        if name := _MAJOR_IN_NAME.search(cell.source.text, max(cell.start - 20, 0), cell.start):
            yield Splice(*name.span(1), str(cuda_major))
        if cell.literal and (suffix := re.search(r"(?<=\+cuda).+", cell.text)):
            yield Splice(cell.start + suffix.start(), cell.end, f"{cuda_major}.*")


def keyed_pin(library: PinnedLibrary, cell: Text) -> Iterator[Pin]:
    """Yield the pin in the value of a key that names the library, if it holds one."""
    if match := _KEYED.fullmatch(cell.text):
        yield from _pin(library, cell, match, exact=bool(re.search(r"[-+*]", cell.text)))


def named_pins(cell: Text) -> Iterator[Pin]:
    """Yield a pin for each package and image tag in a text."""
    if "cudnn" in cell.text.lower() or "nccl" in cell.text.lower():
        for match in (*_PACKAGE.finditer(cell.text), *_TAG.finditer(cell.text)):
            library = cast(PinnedLibrary, match["library"].lower())
            yield from _pin(library, cell, match, exact=bool(match.groupdict().get("operator")))


def _pin(library: PinnedLibrary, cell: Text, match: re.Match[str], *, exact: bool) -> Iterator[Pin]:
    groups = match.groupdict()
    toolkit = re.match(r"(\d\d)(?:\.(\d+)$)?", groups.get("toolkit") or groups.get("major") or "")
    built_for = tuple(int(number) for number in toolkit.groups() if number) if toolkit else ()
    series = int(groups["series"]) if groups.get("series") else None
    pin = Pin(library, cell.slice(*match.span("version")), built_for, exact, series)
    if pin.version.major in _MAJORS[library]:
        yield pin
