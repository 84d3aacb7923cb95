"""An inspection as rows of sizes that add up, each of which opens into finer rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import starmap
from operator import attrgetter
from typing import Literal, NamedTuple

from relcon.artifacts.model import (
    Code,
    File,
    Inspection,
    Kernel,
    Section,
    Tally,
    grouped,
    packed_sum,
)
from relcon.artifacts.symbols import family_name
from relcon.gpu.arch import Arch
from relcon.text import counted

By = Literal["arch", "file", "section", "kernel"]

HOST = "[not device code]"
OVERHEAD = "[archive overhead]"
OTHER_FILES = "[files that are not binaries]"
SHARED = "[in no kernel]"
"""Headers, symbol tables, debug data, and LTO-IR, which cannot be read."""

_LEVELS: dict[By, tuple[By, ...]] = {
    "arch": ("arch", "file", "kernel"),
    "file": ("file", "section", "arch", "kernel"),
    "section": ("section", "file", "arch", "kernel"),
    "kernel": ("kernel",),
}


@dataclass(frozen=True, slots=True)
class SizeRow:
    name: str
    size: int
    packed_size: int | None
    entries: int = 0
    """The number of fatbin entries and bare cubins; for a kernel, of its copies in them."""
    expand: Callable[[], tuple["SizeRow", ...]] | None = field(
        default=None, compare=False, repr=False
    )
    """Makes the finer rows. None if there are none."""
    repeated: int = 0
    """For a kernel that several sources of one file compile, the size of all copies but one."""

    @property
    def children(self) -> tuple["SizeRow", ...]:
        """The finer rows, which add up to this one. They are computed anew on each call."""
        return self.expand() if self.expand else ()


class _Piece(NamedTuple):
    """The bytes of one arch, or of the host, in one section of one file."""

    file: str
    section: str
    arch: str
    size: int
    packed_size: int | None
    entries: int = 0
    code: Arch | None = None
    kernels: Sequence[Kernel] = ()
    """All kernels of the section, whatever their arch."""


def breakdown(inspection: Inspection, by: By) -> tuple[SizeRow, ...]:
    """Return the rows of one level. Archs are in their own order, and other rows largest first.

    Sizes add up to the files, and packed sizes to the artifact. Kernels add up to the device code.
    Rows open into kernels only if the inspection has them.
    """
    pieces = [piece for file in inspection.files for piece in _pieces(file)]
    levels = [level for level in _LEVELS[by] if level != "kernel" or inspection.has_kernels]
    rows = _rows(pieces, levels or ["kernel"])
    if by != "kernel" and inspection.overhead:
        rows += (SizeRow(OVERHEAD, 0, inspection.overhead),)
    return rows


def fold(rows: Sequence[SizeRow], most: int) -> tuple[SizeRow, ...]:
    """Return the first `most` rows, and one more that opens into all the others."""
    if len(rows) <= most + 1:
        return tuple(rows)
    tail = tuple(rows[most:])
    return (*rows[:most], _sum(f"[{counted(len(tail), 'other')}]", tail, lambda: tail))


def _pieces(file: File) -> Iterator[_Piece]:
    for section in file.sections or [Section(OTHER_FILES, file.size, file.packed_size)]:
        place = file.path, section.name
        device = [
            *(_piece(place, "", code, section.kernels) for code in section.codes),
            *(_piece(place, "bare ", code, section.bare_kernels) for code in section.bare_cubins),
            *(_Piece(*place, u.name, u.size, u.packed_size, u.entries) for u in section.unknown),
        ]
        yield from device
        rest = _rest(HOST, section, device)
        if rest.size or not device:
            yield _Piece(*place, HOST, rest.size, rest.packed_size)


def _piece(place: tuple[str, str], prefix: str, code: Code, kernels: Sequence[Kernel]) -> _Piece:
    name = f"{prefix}{code.arch}"
    return _Piece(*place, name, code.size, code.packed_size, code.entries, code.arch, kernels)


def _rows(pieces: Sequence[_Piece], levels: Sequence[By]) -> tuple[SizeRow, ...]:
    level, *finer = levels
    if level == "kernel":
        return _templates([piece for piece in pieces if piece.entries])
    ordered = sorted(pieces, key=_arch_order) if level == "arch" else pieces
    rows = (_row(name, group, finer) for name, group in grouped(ordered, attrgetter(level)).items())
    return tuple(rows) if level == "arch" else _largest_first(rows)


def _row(name: str, pieces: list[_Piece], finer: Sequence[By]) -> SizeRow:
    opens = finer and any(_shows_at(piece, finer[0]) for piece in pieces)
    return _sum(name, pieces, partial(_rows, pieces, finer) if opens else None)


def _shows_at(piece: _Piece, level: By) -> bool:
    """Say whether the piece has anything to show at that level."""
    if level == "section":
        return piece.section != OTHER_FILES
    return level == "file" or piece.entries > 0


def _arch_order(piece: _Piece) -> tuple[object, ...]:
    """Sort entries first, then bare cubins, then unknown kinds, then host code."""
    if piece.code:
        return piece.arch.startswith("bare"), piece.code
    return 2 if piece.entries else 3, piece.arch


def _templates(pieces: Sequence[_Piece]) -> tuple[SizeRow, ...]:
    """Return a row for each kernel template, which opens into its instances."""
    instances = defaultdict[str, list[SizeRow]](list)
    for piece in pieces:
        # A kernel in an anonymous namespace comes once for each source, under the same name.
        copies, arch = defaultdict[str, list[Tally]](list), str(piece.code)
        for kernel in piece.kernels:
            for tally in (tally for tally in kernel.archs if tally.name == arch):
                copies[kernel.name].append(tally)
        for name, tallies in copies.items():
            row = _sum(name, tallies)
            repeated = row.size - row.size // max(row.entries, 1)
            instances[name].append(replace(row, repeated=repeated) if repeated else row)
    families = grouped(starmap(_sum, instances.items()), lambda row: family_name(row.name))
    rows = [_sum(name, group, partial(_largest_first, group)) for name, group in families.items()]
    shared = _rest(SHARED, _sum("", pieces), rows)
    return _largest_first([*rows, shared] if shared.size else rows)


def _sum(
    name: str,
    parts: Sequence[SizeRow | _Piece | Tally],
    expand: Callable[[], tuple[SizeRow, ...]] | None = None,
) -> SizeRow:
    packed = packed_sum(part.packed_size for part in parts)
    size, entries = sum(part.size for part in parts), sum(part.entries for part in parts)
    repeated = sum(part.repeated for part in parts if isinstance(part, SizeRow))
    return SizeRow(name, size, packed, entries, expand, repeated)


def _rest(name: str, whole: SizeRow | Section, parts: Sequence[SizeRow | _Piece]) -> SizeRow:
    """Return a row for what is left of `whole` without `parts`."""
    taken = _sum(name, parts)
    if whole.packed_size is None or taken.packed_size is None:
        return SizeRow(name, whole.size - taken.size, None)
    return SizeRow(name, whole.size - taken.size, whole.packed_size - taken.packed_size)


def _largest_first(rows: Iterable[SizeRow]) -> tuple[SizeRow, ...]:
    return tuple(sorted(rows, key=lambda row: (-row.size, row.name)))
