"""Which toolkits and GPUs each release of cuDNN supports."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

from packaging.version import Version

from relcon.config.records import Record, convert
from relcon.gpu.facts import Facts

CudnnSupport = Literal["supported", "outside-range", "no-build", "unknown"]


class CudnnRelease(Record):
    cuda: tuple[tuple[Version, Version], ...]
    """For each build, the oldest and the newest toolkit."""
    partial: bool = False
    oldest_gpu: Version | None = None

    def build_for(self, toolkit: Version) -> tuple[Version, Version] | None:
        return next((span for span in self.cuda if span[0].major == toolkit.major), None)

    def supports(self, toolkit: Version) -> bool:
        return any(oldest <= toolkit <= newest for oldest, newest in self.cuda)


@lru_cache(maxsize=8)
def cudnn_releases(facts: Facts) -> Mapping[Version, CudnnRelease]:
    """Return the known releases, oldest first."""
    rows = facts.table("cudnn", CudnnRelease).items()
    return dict(sorted((convert(key, Version, "facts.cudnn"), row) for key, row in rows))


def resolve(facts: Facts, cudnn: Version) -> Version:
    """Return the release that a pin installs: `8.9.3.28` is 8.9.3, and `8.9` the newest 8.9."""
    wanted = cudnn.release[:3]
    matches = [known for known in cudnn_releases(facts) if known.release[: len(wanted)] == wanted]
    return max(matches, default=Version(".".join(map(str, wanted))))


def support(facts: Facts, cudnn: Version, toolkit: Version) -> CudnnSupport:
    """Tell whether a release supports a toolkit. An unlisted one is judged by its neighbours."""
    releases = cudnn_releases(facts)
    older = [row for known, row in releases.items() if known <= cudnn]
    newer = [row for known, row in releases.items() if known >= cudnn]
    if older and all(row.supports(toolkit) for row in [older[-1], *newer[:1]]):
        return "supported"
    if not newer or newer[0].partial:
        return "unknown"
    if cudnn in releases or toolkit > max(newest for _, newest in newer[0].cuda):
        return "outside-range" if newer[0].build_for(toolkit) else "no-build"
    return "unknown"


def oldest_gpu(facts: Facts, cudnn: Version) -> int:
    """Return the lowest compute capability that the release runs on, as a number like 75."""
    floors = [row.oldest_gpu for known, row in cudnn_releases(facts).items() if known <= cudnn]
    return max((floor.major * 10 + floor.minor for floor in floors if floor), default=0)


def nearest_fit(
    facts: Facts, cudnn: Version, toolkit: Version, gpu: int | None = None
) -> Version | None:
    """Return the newest release of the nearest series that supports the toolkit and the GPU."""
    fits = [
        known
        for known, row in cudnn_releases(facts).items()
        if row.supports(toolkit) and (gpu is None or oldest_gpu(facts, known) <= gpu)
    ]
    series = min((known.release[:2] for known in fits if known >= cudnn), default=None)
    return max((known for known in fits if series in (None, known.release[:2])), default=None)
