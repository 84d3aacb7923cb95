"""Inspecting an artifact, through a cache that is keyed on its content."""

import atexit
import functools
import itertools
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
import xxhash

from relcon import activity, cache
from relcon.artifacts.blob import CHUNK, Blob
from relcon.artifacts.model import Inspection
from relcon.artifacts.parallel import WORTH_A_PROCESS, can_fork, forked, in_threads, share_out
from relcon.errors import RelconError
from relcon.units import MIB

_STRIPE = 32 * MIB

_read_ahead: dict[Path, Callable[[], object]] = {}
"""For each file that another process is reading, the function that waits for it."""
_readers = ExitStack()
atexit.register(_readers.close)


def inspect(path: Path, *, kernels: bool = False, stubs: bool = False) -> Inspection:
    """Find where every byte of an archive, a folder or a binary is.

    `stubs` also finds the archs in which each kernel is missing or a stub. `kernels` does that and
    measures each kernel. Both decompress every entry, which can take several times as long.
    """
    stubs |= kernels
    if not path.is_file():
        return _survey(path, kernels, stubs)
    stamp = _stamp(path)
    key = f"inspection {_reader_version()} {kernels} {stubs} {_digest(path)} {path.name}"
    if wait := _read_ahead.get(path.resolve()):
        wait()
    if stored := cache.recall(key):
        # The path is not stored, since the same bytes may lie elsewhere now.
        return msgspec.msgpack.decode(stored, type=Inspection, dec_hook=lambda kind, _: path)
    inspection = _survey(path, kernels, stubs)
    if _stamp(path) != stamp:
        raise RelconError(f"{path} changed while it was being read", "Try again.")
    cache.remember(key, msgspec.msgpack.encode(inspection, enc_hook=lambda path: ""))
    return inspection


def read_ahead(paths: Iterable[Path]) -> None:
    """Start to read the files into the cache, in a process for each core. `inspect` waits."""
    files = {path.resolve(): path for path in paths if path.is_file()}
    sizes = {path: path.stat().st_size for real, path in files.items() if real not in _read_ahead}
    if sum(sizes.values()) < WORTH_A_PROCESS or not (can_fork() and cache.is_usable()):
        return
    with suppress(OSError):  # If no process can start, `inspect` reads the files itself.
        for share in share_out(sizes, most=len(sizes)):
            wait = _readers.enter_context(forked(functools.partial(_fill_cache, share)))
            _read_ahead.update({path.resolve(): wait for path in share})


def _fill_cache(paths: Iterable[Path]) -> None:
    for path in paths:  # An error only ends this process. `inspect` meets it again, and reports it.
        inspect(path)


def with_stubs_found(inspection: Inspection) -> Inspection:
    """Return the inspection with its stubs found, reading the artifact again if that is needed."""
    if inspection.knows_stubs or inspection.is_saved:
        return inspection
    return inspect(inspection.path, stubs=True)


def holds_device_code(path: Path) -> bool:
    """Say whether the path is an artifact that holds device code."""
    try:
        return inspect(path).has_device_code
    except RelconError:
        return False


def _survey(path: Path, kernels: bool, stubs: bool) -> Inspection:
    from relcon.artifacts.survey import Survey  # A cache hit need not import the readers.

    return Survey(path, kernels=kernels, stubs=stubs).run()


def _digest(path: Path) -> str:
    """Hash every byte, since a build can rewrite a file without changing its size or time."""
    hashed = itertools.count(0, CHUNK)

    def digest(stripe: Blob) -> bytes:
        running = xxhash.xxh3_128()
        for chunk in stripe.chunks():
            running.update(chunk)
            activity.progress(f"Hashing {path.name}", next(hashed), blob.size, "B")
        return running.digest()

    with Blob.open(path) as blob:
        starts = range(0, blob.size, _STRIPE)
        stripes = (blob.part(start, min(_STRIPE, blob.size - start), "it") for start in starts)
        return xxhash.xxh3_128_hexdigest(b"".join(in_threads(digest, stripes)))


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


@functools.cache
def _reader_version() -> str:
    """Return a digest of the readers' source, so that another relcon's results are not used."""
    digest, package = xxhash.xxh3_64(), Path(__file__).parent
    for source in sorted([*package.rglob("*.py"), *package.with_name("gpu").glob("*.py")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()
