"""Ways to a smaller artifact other than dropping an arch, and what holds the bytes that stay."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import msgspec

from relcon.artifacts.model import Code, File, Inspection, cost_of, grouped
from relcon.gpu.arch import GFX, SASS, Arch
from relcon.text import counted, listing

_WORTH_NAMING = 0.01
_DEBUG_SECTIONS = (".debug", ".zdebug", ".symtab", ".strtab")


class Lever(msgspec.Struct, frozen=True):
    what: str
    size: int = msgspec.field(name="bytes")
    """The room that it takes in the artifact now, and so the most that can be saved."""
    how: str
    price: str


def levers(inspection: Inspection, own: Sequence[File]) -> list[Lever]:
    """Return the levers that concern over 1% of the artifact, largest first."""
    floor = cost_of(inspection.files) * _WORTH_NAMING
    found = [lever for lever in _levers(inspection, own) if lever.size > floor]
    return sorted(found, key=lambda lever: -lever.size)


def remainder(
    inspection: Inspection, own: Sequence[File], drop: Collection[Arch] = ()
) -> list[tuple[str, int]]:
    """Return what holds the bytes, and how many, once the project's own code is without `drop`."""
    sizes = Counter({f"code bundled in {p}": size for p, size in _bundled(inspection, own).items()})
    for code in (code for code in _codes(own) if code.arch not in drop):
        sizes[str(code.arch)] += cost_of([code])
    for file in inspection.files:
        bare = cost_of(file.bare_cubins.values())
        amd = cost_of(code for code in file.archs.values() if code.arch.kind == GFX)
        sizes.update({"bare cubins": bare, "AMD's code": amd})
        # Sum the sections, since they may lack a packed size where the file has one.
        rest = cost_of(file.sections or [file]) - bare - amd - cost_of(_codes([file]))
        sizes["host code and data" if file.sections else "files that are not binaries"] += rest
    return (+sizes).most_common()


def _levers(inspection: Inspection, own: Sequence[File]) -> Iterator[Lever]:
    codes = _codes(own)
    yield Lever(
        "uncompressed cubins",
        sum(_share(code, code.uncompressed_size) for code in codes if code.arch.kind == SASS),
        "pass --compress-mode=size to nvcc, or before CUDA 12.8 -Xfatbin=-compress-all",
        "the first needs driver 550; the second can make a zip larger, so measure",
    )
    yield Lever(
        "device code with line info or debug info",
        sum(_share(code, code.debug_size) for code in codes),
        "build without -lineinfo and -G",
        "profilers and debuggers no longer show the source lines of kernels",
    )
    sections = [section for file in inspection.files for section in file.sections]
    yield Lever(
        "debug sections and symbol tables",
        cost_of(section for section in sections if section.name.startswith(_DEBUG_SECTIONS)),
        "strip the binaries, and publish the symbols separately",
        "a user's backtrace has no names or lines",
    )
    for first, *copies in _duplicates(inspection):
        yield Lever(
            f"{counted(len(copies), 'duplicate')} of {first.path}",
            cost_of(copies),
            f"leave out {listing((copy.path for copy in copies), 3)}",
            "only one name is left; for a library, keep the one that is its SONAME",
        )
    bundled = _bundled(inspection, own)
    yield Lever(
        f"code bundled in {listing(bundled, 2)}",
        sum(bundled.values()),
        "depend on the vendor's package, or cut unused archs with `relcon prune --only`",
        "a larger install; or, pruned, a library that its vendor has not tested",
    )


def _bundled(inspection: Inspection, own: Sequence[File]) -> Counter[str]:
    """Return, by path, the room that the containers of other projects take."""
    everything = Counter({file.path: cost_of(_codes([file])) for file in inspection.files})
    return everything - Counter({file.path: cost_of(_codes([file])) for file in own})


def _duplicates(inspection: Inspection) -> list[list[File]]:
    files = (f for f in inspection.files if f.checksum is not None and f.link_target is None)
    return [same for same in grouped(files, lambda f: (f.size, f.checksum)).values() if same[1:]]


def _codes(files: Iterable[File]) -> list[Code]:
    return [code for file in files for group in file.container_groups for code in group.codes]


def _share(code: Code, part: int) -> int:
    return cost_of([code]) * part // max(code.size, 1)
