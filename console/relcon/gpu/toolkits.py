"""What each release of the CUDA toolkit accepts, needs and no longer ships."""

import re
from collections.abc import Mapping
from functools import lru_cache

from packaging.version import Version

from relcon.config.records import Driver, Record
from relcon.errors import RelconError
from relcon.gpu.arch import Arch
from relcon.gpu.facts import Facts
from relcon.gpu.words import MAJOR

_SPELLINGS = (
    r"([4-9]|[1-9]\d)[._-](\d\d?)(?:[._-].*)?",  # 12.8, 12.8.1, 12.8.*, 12-8
    r"(\d\d)(\d\d)\d",  # 12080
    rf"({MAJOR}|9)(\d)",  # 128
)


class ToolkitRelease(Record):
    archs: tuple[str, ...]
    deprecated: tuple[str, ...] = ()
    all_ptx: str | None = None
    """The PTX that `all` and `all-major` embed."""
    driver: Driver | None = None
    """The oldest Linux driver that runs this release's SASS."""
    jit_driver: Driver | None = None
    """The oldest Linux driver that is sure to compile this release's PTX."""
    windows_driver: Driver | None = None
    windows_jit_driver: Driver | None = None
    ptx: Version | None = None
    """The version of the PTX language that it writes."""
    first_with_zstd: bool = False
    """The driver that came with it is the first to read device code compressed with zstd."""

    def accepts(self, arch: Arch) -> bool:
        return arch.name in self.archs

    def deprecates(self, arch: Arch) -> bool:
        return arch.name in self.deprecated


class Removal(Record):
    removed_in: Version
    replacement: str | None = None
    advice: str = ""


@lru_cache(maxsize=1024)
def cuda_version(text: str) -> Version:
    """Parse the major and minor version from any of `12.8`, `12.8.1`, `cu128` and `12080`."""
    number = re.sub(r"^(cuda|cu|v)[-_ ]?", "", text.strip().lower())
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, number):
            return Version(f"{int(match[1])}.{int(match[2])}")
    raise RelconError(f"'{text}' is not a CUDA version", "Write it as 12.8.")


@lru_cache(maxsize=8)
def known_releases(facts: Facts) -> Mapping[Version, ToolkitRelease]:
    """Return the known releases, oldest first."""
    rows = {cuda_version(key): row for key, row in facts.table("toolkits", ToolkitRelease).items()}
    return dict(sorted(rows.items()))


def find_release(facts: Facts, version: Version) -> ToolkitRelease | None:
    """Return a toolkit's facts, or None if it is unknown, which is not the project's fault."""
    return known_releases(facts).get(cuda_version(str(version)))


def rejects(facts: Facts, version: Version | None, arch: Arch) -> bool:
    """Tell whether a toolkit surely cannot build an arch. One before the tables knows no newer."""
    if version and (release := find_release(facts, version)):
        return not release.accepts(arch)
    first, oldest = next(iter(known_releases(facts).items()))
    is_newer = all(arch.number > int(name.rstrip("af")) for name in oldest.archs)
    return bool(version and version < first and is_newer)


def removed_libraries(facts: Facts) -> Mapping[str, Removal]:
    """Return the libraries that newer toolkits lack, by name without `lib`: `nvToolsExt`."""
    return facts.table("removed-libraries", Removal)
