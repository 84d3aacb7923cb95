"""Rules on bytes that no user needs, and on uploads that an index will refuse."""

from collections.abc import Iterator

from relcon.artifacts.indexes import find_index, indexes_for, refusals
from relcon.artifacts.model import File, cost_of
from relcon.artifacts.ownership import own_files, unusable_archs
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity
from relcon.text import capped, listing
from relcon.units import MIB, format_size


@rule("debug-info", reads="artifacts")
def debug_info(scope: Scope) -> Iterator[Finding]:
    """Debug information is over half of a package: a warning. Over a tenth and 1 MiB is a note.

    It counts the `.debug_*` sections of libraries and programs, and `.pdb` files. Build folders,
    and packages that hold nothing but debug information, are not judged.
    """
    for package in (one for one in scope.packages if one.is_archive or one.path.suffix == ".whl"):
        sizes = {file.path: size for file in package.files if (size := _debug_size(file))}
        total = sum(sizes.values())
        share = total / (cost_of(package.files) or 1)
        if (share > 0.5 or (share > 0.1 and total > MIB)) and any(f.linking for f in package.files):
            largest = sorted(sizes, key=lambda path: -sizes[path])
            yield Finding(
                "warning" if share > 0.5 else "note",
                f"debug information is {share:.0%} of the package",
                scope.project.relative(package.path),
                fix=f"`strip --strip-debug`, or leaving out -g and any .pdb file, "
                f"saves {format_size(total, estimate=True)}.",
                evidence=capped([f"{format_size(sizes[p]):>10}  {p}" for p in largest], 5),
                cause="debug",
            )


def _debug_size(file: File) -> int:
    if file.path.lower().endswith(".pdb") and "/data/" not in file.path:
        return cost_of([file])
    is_linked = file.linking and file.linking.kind in ("library", "program")
    return cost_of(
        s for s in file.sections if is_linked and s.name.startswith((".debug_", ".zdebug_"))
    )


@rule("unusable-arch", reads="artifacts")
def unusable_arch(scope: Scope) -> Iterator[Finding]:
    """An artifact for x86-64 ships SASS for GPUs that exist only in Arm systems, such as a Jetson.

    It is a warning from 1% of the artifact, and a note below. Bundled libraries are not judged.
    """
    facts = scope.project.facts
    for package in scope.packages:
        unusable = unusable_archs(facts, package)
        files = own_files(facts, package) if unusable else ()
        codes = [code for file in files for arch, code in file.archs.items() if arch in unusable]
        if codes:
            archs, cost = listing(sorted({code.arch for code in codes})), cost_of(codes)
            share = cost / (cost_of(package.files) or 1)
            yield Finding(
                "warning" if share >= 0.01 else "note",
                f"no GPU in an x86-64 machine can run {archs}",
                scope.project.relative(package.path),
                fix=f"Leave {archs} out of the list for x86-64.",
                evidence=(f"That is {format_size(cost, estimate=True)}, or {share:.0%} of it.",),
                cause=archs,
            )


@rule("index-refuses", reads="artifacts")
def index_refuses(scope: Scope) -> Iterator[Finding]:
    """An index will refuse the upload: an error if it is the target's `index`, and else a note.

    PyPI refuses a `linux_x86_64` tag, a local version such as `+cu128`, a requirement by URL, and a
    wheel that unpacks to over 50 times its size. The default size limit of the target's index also
    applies, unless the target sets its own.
    """
    facts, target = scope.project.facts, scope.target
    chosen = find_index(facts, target.index) if target.index else None
    for one in scope.packages:
        name, path, size = one.path.name, scope.project.relative(one.path), cost_of(one.files)
        size = one.size if one.path.is_file() else size  # It may lie inside another artifact.
        for refusal in refusals(facts, name, size, one.expanded_size, one.requires):
            if chosen in (None, refusal.index):
                severity: Severity = "error" if chosen else "note"
                yield Finding(severity, str(refusal), path, fix=refusal.fix, cause=refusal.fix)
        for index_name, index in indexes_for(facts, name):
            if index_name == chosen and target.limit is None and size > index.limit:
                limit = format_size(index.limit)
                message = f"{chosen} will refuse {format_size(size)}: it takes {limit} by default"
                fix = "`relcon fit` finds a way. If the project was granted more, set `limit`."
                yield Finding("error", message, path, fix=fix, cause="size")
