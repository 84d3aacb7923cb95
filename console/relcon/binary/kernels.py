"""Device code by kernel."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from relcon import activity
from relcon.binary.archives.member import Member
from relcon.binary.blob import Blob, naming
from relcon.binary.fatbin import Entry
from relcon.binary.model import Code, Kernel
from relcon.binary.payloads import function_sizes, payload
from relcon.binary.symbols import demangle
from relcon.cuda.arch import Arch


@dataclass(slots=True)
class _Tally:
    entries: int = 0
    size: int = 0
    packed_size: int | None = 0


def kernels_in(member: Member, blob: Blob, entries: Sequence[Entry]) -> tuple[Kernel, ...]:
    """Each kernel and device function, with its share of the entries as they are stored.

    A compressed entry is shared out in proportion to its decompressed bytes, so that kernels and
    what they have in common add up to the device code.
    """
    tallies = defaultdict[str, dict[Arch, _Tally]](lambda: defaultdict(_Tally))
    label = f"Reading the kernels of {member.name.rpartition('/')[2]}"
    for done, entry in enumerate(entries):
        activity.progress(label, done, len(entries), "entries")
        if not entry.arch:
            continue
        packed = member.cost(entry.offset, entry.end)
        for symbol, share in _shares(blob, entry).items():
            tally = tallies[symbol][entry.arch]
            tally.entries += 1
            tally.size += share
            if packed is None or tally.packed_size is None:
                tally.packed_size = None
            else:
                tally.packed_size += packed * share // entry.size
    return tuple(_kernel(symbol, tallies.pop(symbol)) for symbol in list(tallies))


def _shares(blob: Blob, entry: Entry) -> dict[str, int]:
    with naming(f"the {entry.name} entry at byte {entry.offset:,}"):
        data = payload(blob, entry) or b""
        sizes = function_sizes(entry, data)
    stored = entry.size - entry.header_size
    return {symbol: size * stored // len(data) for symbol, size in sizes.items()}


def _kernel(symbol: str, tallies: dict[Arch, _Tally]) -> Kernel:
    codes = (Code(arch, t.entries, t.size, t.packed_size) for arch, t in tallies.items())
    return Kernel(demangle(symbol), tuple(codes))
