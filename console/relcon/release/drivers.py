"""Which toolkit built an artifact, and which driver each GPU needs to run it."""

from collections.abc import Iterable, Iterator, Sequence

from packaging.version import Version

from relcon.artifacts.model import File, Inspection
from relcon.artifacts.ownership import own_files, variants
from relcon.gpu.arch import GFX, Arch
from relcon.gpu.coverage import candidates, judge, runs
from relcon.gpu.drivers import DriverNeed, Drivers, Origin, strictest, toolkit_for_ptx
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu, known_gpus
from relcon.gpu.impact import Cut
from relcon.gpu.toolkits import known_releases


def drivers_for(facts: Facts, package: Inspection) -> Drivers:
    return Drivers(
        facts, any(f.kind == "dll" for f in package.binaries if f.loadable or f.bare_cubins)
    )


def toolkit_of(facts: Facts, package: Inspection) -> Version | None:
    """Return the newest toolkit that built the package's own code, if its bytes say."""
    files = own_files(facts, package) or package.binaries
    return max(filter(None, (toolkit_of_file(facts, file) for file in files)), default=None)


def oldest_toolkit(facts: Facts, archs: Iterable[Arch]) -> Version | None:
    """Return the oldest toolkit that has every arch of NVIDIA's, or None if all are AMD's."""
    every, releases = list(archs), known_releases(facts).items()
    if not (wanted := [arch for arch in every if arch.kind != GFX]) and every:
        return None
    return next((cuda for cuda, release in releases if all(map(release.accepts, wanted))), None)


def need_of(
    facts: Facts,
    package: Inspection,
    gpu: Gpu,
    *,
    cuda: Version | None = None,
    cut: Cut = lambda archs: frozenset(),
) -> DriverNeed | None:
    """Return the oldest driver on which the GPU runs the package, or what a `cut` leaves of it.

    It is None where the GPU has no code. `cuda` is the toolkit to assume if the bytes name none.
    """
    drivers, own = drivers_for(facts, package), {f.path: f for f in own_files(facts, package)}
    cuda = toolkit_of(facts, package) or cuda or oldest_toolkit(facts, package.archs)
    if not cuda or gpu.is_amd:
        return None

    def way(variant: Inspection) -> tuple[bool, DriverNeed] | None:
        """Return whether the GPU runs only a part of the variant, and what it needs for that."""
        verdict = judge(variant.device_code().after(cut).containers, gpu)
        # Without device code, a package still needs the driver of the libraries that it links.
        if variant.containers and verdict.runs not in ("native", "jit", "partial"):
            return None
        needs = list(filter(None, [drivers.for_gpu(gpu)]))
        for file in variant.binaries:
            toolkit = toolkit_of_file(facts, file)
            # NVIDIA promises that its own libraries run on any driver of their major.
            if toolkit and (file.cuda_major or file.path not in own):
                needs.append(drivers.for_toolkit(toolkit))
            if file.path in own:
                needs += _code_needs(drivers, own[file.path], gpu, toolkit or cuda, cut)
        if all(need.cause == "gpu" for need in needs):
            needs.append(drivers.for_toolkit(cuda))
        return verdict.runs == "partial", strictest(needs)

    # The GPU's own per-arch folder decides, unless it has no code to run there.
    for meant_for in (gpu, None):
        if ways := list(filter(None, map(way, variants(package, meant_for)))):
            return min(ways, key=lambda one: (one[0], one[1].driver))[1]
    return None


def oldest_driver(
    facts: Facts,
    package: Inspection,
    gpus: Sequence[Gpu] = (),
    cut: Cut = lambda archs: frozenset(),
) -> DriverNeed | None:
    """Return the oldest driver on which all of `gpus` run the package; with none, any GPU."""
    every = (need_of(facts, package, g, cut=cut) for g in gpus or known_gpus(facts, package.cpu))
    if not (needs := list(filter(None, every))):
        return None
    return strictest(needs) if gpus else min(needs, key=lambda need: need.driver)


def raised_drivers(
    facts: Facts, old: Inspection, new: Inspection, gpus: Iterable[Gpu]
) -> dict[Gpu, tuple[DriverNeed, DriverNeed]]:
    """Return the GPUs that need a later branch for `new`, each with its old and its new need."""
    if not (toolkit_of(facts, old) and toolkit_of(facts, new)):
        return {}
    needs = {gpu: (need_of(facts, old, gpu), need_of(facts, new, gpu)) for gpu in gpus}
    return {
        gpu: (was, now)
        for gpu, (was, now) in needs.items()
        if was and now and (now.driver.major, was.is_exact) > (was.driver.major, now.is_exact)
    }


def toolkit_of_file(facts: Facts, file: File) -> Version | None:
    """Return the newest toolkit that the file's cubins, PTX or needed libraries name."""
    origin = Origin.newest(code.origin for code in (file.archs or file.bare_cubins).values())
    found = [Version(".".join(map(str, origin.cuda)))] if origin.cuda else []
    if origin.ptx:
        found.append(toolkit_for_ptx(facts, origin.ptx, like=max(found, default=None)))
    if file.cuda_major:
        found.append(Version(f"{file.cuda_major}.0"))
    return max(found, default=None)


def _code_needs(
    drivers: Drivers, file: File, gpu: Gpu, cuda: Version, cut: Cut
) -> Iterator[DriverNeed]:
    """Yield what the code needs that the driver picks for the GPU from each container."""
    by_container = {group.archs: group.codes for group in file.container_groups}
    for archs, _ in file.loadable:
        if runs(left := archs - cut(archs), gpu) in ("native", "jit"):
            picked = candidates(left, gpu)[0]
            codes = by_container.get(archs) or file.archs.values()
            origin = Origin.newest(code.origin for code in codes if code.arch == picked)
            yield from drivers.for_code(picked, origin, cuda)
