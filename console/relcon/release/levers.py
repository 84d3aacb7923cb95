"""Ways to a smaller artifact other than dropping an arch, and what holds the bytes that stay."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from relcon.binary.model import Code, File, Inspection, Section
from relcon.cuda.arch import SASS, Arch
from relcon.text import counted, listing

_WORTH_NAMING = 0.01
_DEBUG_SECTIONS = (".debug", ".zdebug", ".symtab", ".strtab")


@dataclass(frozen=True)
class Lever:
    what: str
    size: int
    """What that costs in the artifact today, which bounds the saving. Raw if there is no figure."""
    how: str
    price: str


@dataclass(frozen=True)
class Remainder:
    what: str
    size: int


def levers(inspection: Inspection, own: Sequence[File]) -> tuple[Lever, ...]:
    """Those that apply and that touch a hundredth of the size, largest first."""
    floor = sum(map(cost, inspection.files)) * _WORTH_NAMING
    found = [lever for lever in _levers(inspection, own) if lever.size > floor]
    return tuple(sorted(found, key=lambda lever: -lever.size))


def remainder(
    inspection: Inspection, own: Sequence[File], drop: Collection[Arch] = ()
) -> tuple[Remainder, ...]:
    """Where the bytes are once `drop` is gone from the project's own files; largest first."""
    sizes = Counter[str]()
    own_paths = {file.path for file in own}
    for file in inspection.files:
        if _codes([file]) and file.path not in own_paths:
            sizes[f"{file.path} (bundled)"] += cost(file)
            continue
        bare = sum(cost(code) for section in file.sections for code in section.bare_cubins)
        sizes["bare cubins"] += bare
        for code in _codes([file]):
            sizes[str(code.arch)] += cost(code) * (code.arch not in drop)
        rest = cost(file) - bare - sum(map(cost, _codes([file])))
        sizes["host code and data" if file.sections else "other files"] += rest
    return tuple(Remainder(what, size) for what, size in sizes.most_common() if size > 0)


def cost(part: File | Section | Code) -> int:
    return part.size if part.packed_size is None else part.packed_size


def _levers(inspection: Inspection, own: Sequence[File]) -> Iterator[Lever]:
    codes = _codes(own)
    yield Lever(
        "uncompressed cubins",
        sum(_share(code, code.uncompressed_size) for code in codes if code.arch.kind == SASS),
        "pass --compress-mode=size to nvcc, or before CUDA 12.8 -Xfatbin=-compress-all",
        "the first reportedly needs driver 550; the second can make a zip larger, so measure",
    )
    yield Lever(
        "device code with line or debug information",
        sum(_share(code, code.debug_size) for code in codes),
        "build without -lineinfo and -G",
        "profilers and debuggers no longer show the source lines of kernels",
    )
    sections = [section for file in inspection.files for section in file.sections]
    yield Lever(
        "debug sections and symbol tables",
        sum(cost(section) for section in sections if section.name.startswith(_DEBUG_SECTIONS)),
        "strip the binaries, and publish the symbols apart",
        "a user's backtrace has no names or lines",
    )
    for first, *copies in _duplicates(inspection):
        yield Lever(
            f"{counted(len(copies), 'copy', 'copies')} of {first.path}",
            sum(map(cost, copies)),
            f"leave out {listing((copy.path for copy in copies), 3)}",
            "only the remaining name can be loaded, so keep the one that is the SONAME",
        )
    own_paths = {file.path for file in own}
    if bundled := [f for f in inspection.files if _codes([f]) and f.path not in own_paths]:
        yield Lever(
            f"device code bundled in {listing((file.path for file in bundled), 2)}",
            sum(map(cost, _codes(bundled))),
            "depend on the vendor's package, or cut unused archs with `relcon prune --only`",
            "a larger install; or, pruned, a library that its vendor has not tested",
        )


def _duplicates(inspection: Inspection) -> list[list[File]]:
    groups = defaultdict(list)
    for file in inspection.files:
        if file.checksum is not None and file.link_target is None:
            groups[file.size, file.checksum].append(file)
    return [group for group in groups.values() if len(group) > 1]


def _codes(files: Sequence[File]) -> list[Code]:
    return [code for file in files for section in file.sections for code in section.codes]


def _share(code: Code, part: int) -> int:
    return cost(code) * part // max(code.size, 1)
