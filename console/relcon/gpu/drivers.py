"""The oldest driver that a GPU, a toolkit or a piece of device code needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from relcon.config.records import Driver
from relcon.gpu.arch import PTX, Arch
from relcon.gpu.coverage import candidates, runs
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu, GpuFacts
from relcon.gpu.toolkits import ToolkitRelease, known_releases

Storage = Literal["lz4", "zstd", "concat"]
DriverReason = Literal["gpu", "toolkit", "zstd", "concat", "jit"]


@dataclass(frozen=True, slots=True)
class Origin:
    """What the bytes of some device code say of how it was made. An empty field says nothing."""

    cuda: tuple[int, ...] = ()
    """The toolkit that wrote the SASS."""
    ptx: tuple[int, ...] = ()
    """The version of the PTX language."""
    storage: frozenset[Storage] = frozenset()

    @classmethod
    def newest(cls, origins: Iterable["Origin"]) -> "Origin":
        """Combine origins into the one that asks the most of a driver."""
        every = {cls(), *origins}
        storage = frozenset[Storage]().union(*(one.storage for one in every))
        return cls(max(one.cuda for one in every), max(one.ptx for one in every), storage)


@dataclass(frozen=True)
class DriverNeed:
    """A driver that is needed, and why."""

    driver: Driver
    cause: DriverReason
    why: str
    is_exact: bool = True
    """False past the end of the fact tables: some later driver is needed, but not known which."""

    def is_met_by(self, driver: Driver) -> bool:
        """Say whether the driver is new enough, or for a need that is not exact, may be."""
        return driver.meets(self.driver) if self.is_exact else driver.major > self.driver.major

    def __str__(self) -> str:
        return f"driver {self.driver}" if self.is_exact else f"a driver later than {self.driver}"


def strictest(needs: Iterable[DriverNeed]) -> DriverNeed:
    """Return the need for the newest driver; of equals, the first."""
    return max(needs, key=lambda need: (need.driver, not need.is_exact))


def toolkit_for_ptx(facts: Facts, ptx: tuple[int, ...], like: Version | None) -> Version:
    """Return the toolkit that writes this PTX. Where two do, it is `like` or else the newer."""
    writers = [v for v, one in known_releases(facts).items() if one.ptx and one.ptx.release == ptx]
    if like in writers:
        return like
    if not writers and ptx < (7, 0):  # LLVM still writes these. PTX 6.0 to 6.5 is CUDA 9.0 to 10.2.
        return Version(f"{ptx[0] + 3 + ptx[1] // 3}.{ptx[1] % 3}")
    return writers[-1] if writers else Version(f"{ptx[0] + 4}.{ptx[1]}")  # PTX 9.x is CUDA 13.x.


@dataclass(frozen=True)
class Drivers:
    """The drivers of one operating system."""

    facts: Facts
    windows: bool = False

    def for_gpu(self, gpu: Gpu) -> DriverNeed | None:
        """Return the first driver to know the GPU, unless that is older than the tables."""
        releases = known_releases(self.facts)
        first = next((v for v, one in releases.items() if str(gpu.number) in one.archs), None)
        if first in (None, min(releases)):
            return None
        return self._paired(first, "gpu", f"no older driver knows {gpu}")

    def last_for(self, gpu: Gpu) -> Driver | None:
        """Return the last branch that knows the GPU, if its drivers have ended."""
        row = self.facts.table("gpus", GpuFacts).get(gpu.name)
        return row.last_driver if row else None

    def for_list(self, archs: frozenset[Arch], gpu: Gpu, cuda: Version) -> DriverNeed | None:
        """Return what the GPU needs to run a build of an arch list, or None if it has no code."""
        if gpu.is_amd or runs(archs, gpu) not in ("native", "jit"):
            return None
        code = self.for_code(candidates(archs, gpu)[0], Origin(), cuda)
        return strictest(filter(None, [self.for_gpu(gpu), *code]))

    def for_toolkit(self, cuda: Version) -> DriverNeed:
        """Return the oldest driver that runs the toolkit's SASS and its runtime."""
        releases, why = known_releases(self.facts), f"it was built with CUDA {cuda}"
        if cuda.major > max(releases).major:
            return self._paired(cuda, "toolkit", why)
        release = releases[max((v for v in releases if v <= cuda), default=min(releases))]
        driver = release.windows_driver if self.windows else release.driver
        return DriverNeed(driver, "toolkit", why) if driver else self._paired(cuda, "toolkit", why)

    def for_zstd(self) -> DriverNeed:
        first = next(v for v, one in known_releases(self.facts).items() if one.first_with_zstd)
        return self._paired(first, "zstd", "its device code is compressed with zstd")

    def for_code(self, arch: Arch, origin: Origin, cuda: Version) -> Iterator[DriverNeed]:
        """Yield what loading the code needs. `cuda` is its toolkit, unless the origin says."""
        if origin.cuda:
            cuda = Version(".".join(map(str, origin.cuda)))
        if origin.ptx:
            cuda = toolkit_for_ptx(self.facts, origin.ptx, like=cuda)
        yield self.for_toolkit(cuda)
        if "zstd" in origin.storage:
            yield self.for_zstd()
        if "concat" in origin.storage:
            yield self._paired(cuda, "concat", f"CUDA {cuda} packed its cubins with --concat")
        if arch.kind == PTX:
            yield self._paired(cuda, "jit", f"it must JIT {arch}, which CUDA {cuda} wrote")

    def _paired(self, cuda: Version, cause: DriverReason, why: str) -> DriverNeed:
        """Return the driver that came out with a toolkit."""

        def driver(release: ToolkitRelease) -> Driver | None:
            return release.windows_jit_driver if self.windows else release.jit_driver

        known = {v: d for v, one in known_releases(self.facts).items() if (d := driver(one))}
        nearest = max((v for v in known if v <= cuda), default=min(known))
        return DriverNeed(known[nearest], cause, why, is_exact=nearest >= cuda)
