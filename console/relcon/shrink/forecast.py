"""Predicting the size that `shrink` or `prune` would write, from samples.

Small files are really rewritten and packed. For large ones, a cheap figure for every part is scaled
by doing the real work on a few parts. The cheap figure for libdeflate is the archive's own packed
size, and for the slow levels of zstd it is a quick level.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

from relcon import activity
from relcon.artifacts.archives.artifact import open_artifact
from relcon.artifacts.archives.member import Member
from relcon.artifacts.archives.spool import Stream
from relcon.artifacts.blob import naming
from relcon.artifacts.device.fatbin import Entry
from relcon.artifacts.model import File, Inspection, cost_of
from relcon.artifacts.parallel import in_threads
from relcon.shrink import deflating, entries
from relcon.shrink.elf_tables import DEBUG_SECTIONS
from relcon.shrink.patching import zeros
from relcon.shrink.rewriting import Recipe, Rewrite, assemble, rewrite, to_recompress
from relcon.shrink.source import InputArtifact, UnpackedBinary, spread_windows
from relcon.units import KIB, MIB

T = TypeVar("T")

_SMALL_FILE = 2 * MIB
_HISTORY = 32 * KIB
"""How far back deflate looks for matches."""
_MEMBERS, _WINDOWS, _SMALL_MEMBER = 24, 48, 256 * KIB
"""How many unchanged members are sampled, in how many ranges, and up to what size whole."""
_QUICK_LEVEL = 3
_SAMPLED_SHARE, _FEWEST_ENTRIES, _MOST_ENTRIES = 1 / 16, 8, 64
_SLICE = 512 * KIB


class Sizes(NamedTuple):
    size: int
    installed_size: int


class Forecast:
    def __init__(self, source: InputArtifact, inspection: Inspection) -> None:
        self._source, self._inspection = source, inspection
        self._binaries: dict[str, _BinaryForecast] = {}
        self._others = cache(self._ratio_of_others)

    def sizes(self, recipe: Recipe, *, rough: bool = False) -> Sizes:
        """Predict the sizes. `rough` is quicker, for a search: it lays out no new file."""
        found, files = self._inspection, recipe.files(self._inspection)
        size, installed_size = found.size, found.expanded_size
        for file, binary in zip(files, self._source.binaries(files), strict=True):
            if file.path not in self._binaries:
                self._binaries[file.path] = _BinaryForecast(self._source, file, binary)
            is_packed = recipe.deflates_everything or file.packed_size != file.size
            level = recipe.deflate_level if found.is_archive and is_packed else 0
            with naming(file.path):
                new = self._binaries[file.path].sizes(recipe.rewrites[file.path], level, rough)
            size += new.size - cost_of([file])
            installed_size += new.installed_size - file.size
        if recipe.deflates_everything:
            others = cost_of(found.files) - cost_of(files)
            ratio = self._others(frozenset(recipe.rewrites), recipe.deflate_level)
            size -= round(others * (1 - ratio))
        return Sizes(size, installed_size)

    def _ratio_of_others(self, changed: frozenset[str], level: int) -> float:
        """Return the unchanged members' new packed size over their old one."""

        def ratio(picked: tuple[Member, float]) -> float:
            member, share = picked
            windows = [range(member.size)]
            if (most := member.size // _SMALL_MEMBER) > 0:
                windows = spread_windows(member.size, min(round(share * _WINDOWS) or 1, most))
            stream, new, old = Stream(member.chunks()), 0, 0
            for window in windows:
                activity.stop_if_cancelled()
                member.want(start := max(window.start - _HISTORY, 0))
                data = b"".join(stream.pieces(start, window.stop))
                new += _deflated_after(data, window.start - start, level)
                old += member.cost(window.start, window.stop) or 0
            return share * (min(new / old, 1) if old else 1)

        costs = {f.path: cost_of([f]) for f in self._inspection.files if f.path not in changed}
        with open_artifact(self._source.path) as archive:
            members = [member for member in archive.members if costs.get(member.name)]
            sample = _spread(members, lambda member: costs[member.name], _MEMBERS)
            return sum(in_threads(ratio, sample.items(), lambda _: deflating.MEMORY)) or 1


class _BinaryForecast:
    def __init__(self, source: InputArtifact, file: File, binary: UnpackedBinary) -> None:
        self._source, self._file, self._binary = source, file, binary
        self._quick: dict[int, int] = {}
        """The size of each entry's payload at the quick level of zstd, by its offset."""
        self._zstd_ratios: dict[int, float] = {}
        self._window_sizes = cache(self._window_size)
        self.sizes = cache(self._sizes)

    def _sizes(self, how: Rewrite, level: int, rough: bool) -> Sizes:
        """Return the member's sizes. It is deflated at `level`, or if that is 0, stored."""
        binary, file = self._binary, self._file
        if file.size <= _SMALL_FILE and not rough:
            data = b"".join(rewrite(self._source, binary, how).blob.chunks())
            return Sizes(len(deflating.deflated(data, level) if level else data), len(data))
        kept = how.kept(binary)
        chosen = to_recompress(binary, kept, how.zstd_level)
        frames = dict(self._recompressed(chosen, how.zstd_level))
        staying = {entry.offset for held in kept.values() for entry in held} - frames.keys()
        replaced = [e for old in kept for e in old.entries if e.offset not in staying]
        debug = [s for s in file.sections if how.strip and s.name.startswith(DEBUG_SECTIONS)]
        if rough:
            freed = sum(entry.size for entry in replaced) + sum(section.size for section in debug)
            size = file.size - freed + sum(frames.values())
        else:
            smaller = {offset: zeros(size) for offset, size in frames.items()}
            size = assemble(binary, kept, smaller, strip=how.strip).blob.size
        if not level:
            return Sizes(size, size)
        regions = [one for section in debug for one in binary.anatomy.parts[section.name].regions]
        gone = [range(e.offset, e.end) for e in replaced] + [range(r.start, r.end) for r in regions]
        rest = cost_of([file]) - cost_of(debug) - sum(self._costs[e.offset] for e in replaced)
        return Sizes(round(rest * self._deflate_ratio(gone, level)) + sum(frames.values()), size)

    @cached_property
    def _costs(self) -> Mapping[int, float]:
        """Each entry's share of the packed size of its arch, by its offset."""
        codes = {(s.name, code.arch): code for s in self._file.sections for code in s.codes}
        return {
            entry.offset: cost_of([code]) * entry.size / code.size
            for container, section in self._binary.containers.items()
            for entry in container.entries
            if entry.arch and (code := codes[section, entry.arch])
        }

    def _deflate_ratio(self, gone: Sequence[range], level: int) -> float:
        """Return the new packed size over the old, for the bytes that stay."""
        middles = {one[len(one) // 2]: one for one, cost in self._binary.windows.items() if cost}
        windows = [one for middle, one in middles.items() if not any(middle in r for r in gone)]
        new = in_threads(partial(self._window_sizes, level), windows, lambda _: deflating.MEMORY)
        return sum(new) / sum(self._binary.windows[one] or 0 for one in windows) if windows else 1

    def _window_size(self, level: int, window: range) -> int:
        start = max(window.start - _HISTORY, 0)
        data = self._binary.blob.peek(start, window.stop - start)
        return _deflated_after(data, window.start - start, level)

    def _recompressed(self, chosen: Sequence[Entry], level: int) -> Iterator[tuple[int, int]]:
        """Yield the offset and the new size of each entry that zstd would make smaller."""
        new = [entry for entry in chosen if entry.offset not in self._quick]
        for done, size in enumerate(self._frames(new, _QUICK_LEVEL)):
            activity.progress(f"Sampling {self._file.path}", done, len(new), "entries")
            self._quick[new[done].offset] = size
        for entry in chosen:
            frame = self._quick[entry.offset] * self._zstd_ratio(chosen, level)
            if (size := entry.header_size + 8 * round(frame / 8 + 0.5)) < entry.size:
                yield entry.offset, size

    def _zstd_ratio(self, chosen: Sequence[Entry], level: int) -> float:
        """Return the entries' size at a level of zstd, over their size at the quick level."""
        if level not in self._zstd_ratios:
            sizes = list(map(entries.plain_size, chosen))
            count = _SAMPLED_SHARE * sum(sizes) ** 2 / (sum(size**2 for size in sizes) or 1)
            count = min(max(round(count), _FEWEST_ENTRIES), _MOST_ENTRIES)
            by_size = sorted(chosen, key=lambda entry: (entry.name[0], entries.plain_size(entry)))
            sample = _spread(by_size, lambda entry: self._quick[entry.offset], count)
            if level == entries.USUAL_LEVEL:
                scale, bases = 1.0, [self._quick[entry.offset] for entry in sample]
                frames = self._frames(list(sample), level)
            else:  # These levels are too slow for whole entries.
                scale = self._zstd_ratio(chosen, entries.USUAL_LEVEL)
                bases = list(self._frames(list(sample), entries.USUAL_LEVEL, _SLICE))
                frames = self._frames(list(sample), level, _SLICE)
            trials = zip(sample.values(), frames, bases, strict=True)
            self._zstd_ratios[level] = scale * sum(share * new / old for share, new, old in trials)
        return self._zstd_ratios[level]

    def _frames(self, chosen: Sequence[Entry], level: int, most: int = 1 << 40) -> Iterator[int]:
        """Yield the size in zstd of each payload, or of `most` bytes from its middle."""

        def size(entry: Entry) -> int:
            data = entries.plain(self._binary.blob, entry)
            start = max(len(data) - most, 0) // 2
            return len(entries.compressed(data[start : start + most], level))

        return in_threads(size, chosen, lambda entry: entries.memory_to_compress(entry, level))


def _deflated_after(data: bytes, history: int, level: int) -> int:
    """Return the deflated size of `data` without its first `history` bytes, which it may match."""
    before = len(deflating.deflated(data[:history], level)) if history else 0
    return len(deflating.deflated(data, level)) - before


def _spread(items: Sequence[T], weight: Callable[[T], int], count: int) -> dict[T, float]:
    """Pick items at even steps through their total weight. Return each with its share of it."""
    ends = list(accumulate(map(weight, items)))
    if len(items) <= count:
        return {item: weight(item) / ends[-1] for item in items}
    picked = dict[T, float]()
    for step in range(count):
        item = items[bisect_right(ends, ends[-1] * (step + 0.5) / count)]
        picked[item] = picked.get(item, 0) + 1 / count
    return picked
