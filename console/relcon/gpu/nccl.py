"""Which toolkits and GPUs each release of NCCL builds for."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from packaging.version import Version

from relcon.config.records import Record, convert
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu


class NcclRelease(Record):
    newest_cuda: int | None = None
    newest_gpu: int | None = None
    oldest_gpu: Version | None = None

    def knows(self, toolkit: Version) -> bool:
        return toolkit.major <= (self.newest_cuda or toolkit.major)

    def targets(self, gpu: Gpu) -> bool:
        capability = Version(gpu.capability)
        too_new = capability.major > (self.newest_gpu or capability.major)
        return not too_new and capability >= (self.oldest_gpu or capability)


@lru_cache(maxsize=8)
def _releases(facts: Facts) -> Mapping[Version, NcclRelease]:
    """Return the known releases, oldest first."""
    rows = facts.table("nccl", NcclRelease).items()
    return dict(sorted((convert(key, Version, "facts.nccl"), row) for key, row in rows))


def nccl_release(facts: Facts, nccl: Version) -> NcclRelease:
    """Return the row that applies to a release. `2.27` means the newest 2.27."""
    depth = len(nccl.release)
    rows = [row for known, row in _releases(facts).items() if known.release[:depth] <= nccl.release]
    return rows[-1] if rows else NcclRelease()


def nearest_nccl(facts: Facts, old: Version, fits: Callable[[NcclRelease], bool]) -> Version | None:
    """Return the last release of the next series that fits, since its first may have no package."""
    later = [known for known, row in _releases(facts).items() if known > old and fits(row)]
    return max((one for one in later if one.release[:2] == later[0].release[:2]), default=None)
