"""The rule that keeps a build file from dropping out of the check unnoticed."""

from collections.abc import Iterator

from relcon.checks.rule import Scope, rule
from relcon.findings import Finding


@rule("unreadable-source", reads="lists")
def unreadable_source(scope: Scope) -> Iterator[Finding]:
    """A build file names archs or matrix rows, but relcon cannot read, parse or understand it.

    The message gives the cause: bad syntax, a mistyped entry, UTF-16, CR line ends, a size over
    4 MiB, a sparse checkout or a missing permission. Where none of the content can be had, the
    path decides whether it is a build file. Vendored and generated files, tests, docs, data and
    templates are only listed as skipped.
    """
    faults = [*scope.release.matrix.unreadable, *scope.release.lists.unreadable]
    for fault in {each.path: each for each in faults}.values():
        message = f"This build file cannot be {fault.verb}: {fault.problem}"
        fix = "Correct that, or add the file to `exclude` if no build uses it."
        yield Finding("error", message, fault.path, fault.line, fix)
