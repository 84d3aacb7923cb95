"""Reduces the messages in a log to its root causes, each with a summary and a fix."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO

from relcon.config.model import Config
from relcon.logs.inputs import CHUNK_BYTES, logs_in
from relcon.logs.lines import LogLine, joined
from relcon.logs.model import INFRASTRUCTURE, UNKNOWN, Cause
from relcon.logs.scanner import Hit, LogScan
from relcon.logs.signatures import Signature, Signatures
from relcon.text import listing, printable, shortened

MOST_CULPRITS = 50  # For each named group.

_EVIDENCE_LINES = _MOST_LISTED = 3
_TRACEBACK_LINES = 40
_LONGEST_VALUE = 300
_FIELD = re.compile(r"\{(\w+)([*+]?)(?:\|([^}]*))?\}")
_OPTIONAL = re.compile(r"\[([^\[\]]*\{\w[^\[\]]*)\]")
# The place of an error, as CMake, Rust, make and compilers give it, and as a traceback does.
_PLACE = re.compile(r"(?:^\s*|(?:CMake Error|panicked) at )([\w./\\+-]*[A-Za-z]):(\d{1,9})\b")
_FRAME = re.compile(r'File "(?!<|.*(?:-packages|[/\\][Ll]ib)[/\\])(.+)", line (\d{1,9})')
_FOLDERS = re.compile(r"^(?:/|[A-Za-z]:\\)\S*[/\\]")


def explain(
    log: Path | bytes | IO[bytes],
    config: Config = Config(),  # noqa: B008 (frozen)
    *,
    name: str = "the log",
    failed: bool = False,
) -> list[Cause]:
    """Return the root causes in a log, a gzip of one or a zip of several, in order.

    `failed` says that the job is known to have failed, so that there is always a cause.
    """
    if isinstance(log, Path):
        with log.open("rb") as stream:
            return explain(stream, config, name=str(log), failed=failed)
    signatures = Signatures(config)
    return distinct(
        replace(cause, log=member)
        for member, chunks in logs_in(io.BytesIO(log) if isinstance(log, bytes) else log, name)
        for cause in _causes(LogScan(signatures, chunks), known_to_fail=failed)
    )


def explain_output(log: Path, config: Config, *, failed: bool) -> list[Cause]:
    """Return the root causes in a command's output, which is never unpacked or refused."""
    with log.open("rb") as stream:
        scan = LogScan(Signatures(config), iter(partial(stream.read, CHUNK_BYTES), b""))
    return _causes(scan, known_to_fail=failed)


def distinct(causes: Iterable[Cause]) -> list[Cause]:
    """Drop the causes that repeat among the logs of one run."""
    first: dict[tuple[str, str], Cause] = {}
    for cause in causes:
        first.setdefault((cause.id, cause.summary), cause)
    # Jobs that were only cancelled by another's failure add nothing.
    unique = list(first.values())
    return [cause for cause in unique if not cause.is_infrastructure] or unique


def _causes(scan: LogScan, *, known_to_fail: bool) -> list[Cause]:
    """Choose what to report: all causes, or else one last resort, one warning, or `unknown`."""
    status = scan.status
    hits = [
        hit
        for hit in _roots(scan.hits)
        if hit.diagnosis.role != "last-resort" or not status.went_on_after(hit.line, scan.end)
    ]
    last = max((hit.line for hit in hits if hit.diagnosis.role != "warning"), default=0)
    if not known_to_fail and status.recovered(scan.end, last):
        return []
    failed = known_to_fail or status.failed(scan.end)

    def ids(role: str) -> list[str]:
        return list(dict.fromkeys(hit.diagnosis.id for hit in hits if hit.diagnosis.role == role))

    # Of the last resorts, blaming the infrastructure says least.
    last_resort = sorted(ids("last-resort"), key=lambda one: one == INFRASTRUCTURE)[:1]
    if reported := ids("cause") or last_resort or (ids("warning")[:1] if failed else []):
        return [_merged([hit for hit in hits if hit.diagnosis.id == one], scan) for one in reported]
    return [_unknown(scan)] if failed else []


def _roots(hits: Sequence[Hit]) -> Iterator[Hit]:
    """Apply the signatures' `replaces`.

    A hit that only follows from another becomes context of that one. Context that replaces a hit
    becomes a cause, and context that could have but did not is dropped.
    """
    groups = dict.fromkeys(hit.diagnosis.same for hit in hits)
    replacers = {
        (replaced, _key(hit, hit.diagnosis.same)): hit
        for hit in hits
        for replaced in hit.diagnosis.replaces
        if hit.diagnosis.role != "warning"
    }

    def root_of(hit: Hit) -> Hit | None:
        found = (replacers.get((hit.diagnosis.id, _key(hit, group))) for group in groups)
        return next(filter(None, found), None)

    roots = list(map(root_of, hits))
    in_use = {(root.diagnosis.id, _key(root, root.diagnosis.same)) for root in roots if root}
    for hit, root in zip(hits, roots, strict=True):
        if root:
            kept = {name: text for name, text in hit.fields.items() if name in ("_line", "symbol")}
            yield Hit(hit.line, Signature(root.diagnosis.id, (), (), "", role="context"), kept)
        elif hit.diagnosis.role != "context" or not hit.diagnosis.replaces:
            yield hit
        elif (hit.diagnosis.id, _key(hit, hit.diagnosis.same)) in in_use:
            yield hit.with_role("cause")


def _key(hit: Hit, group: str | None) -> tuple[str | None, str]:
    """Return a group and its value, without the folder and version, on which tools differ."""
    value = ({"target": hit.target} | hit.fields).get(group or "", "")
    return group, re.split(r"[/\\]", value)[-1].partition(".so.")[0].removesuffix(".so")


def _merged(hits: Sequence[Hit], scan: LogScan) -> Cause:
    """Make one cause of all the hits that share an id."""
    if any(hit.diagnosis.role == "cause" for hit in hits):
        hits = [hit for hit in hits if hit.diagnosis.role != "last-resort" and not hit.is_demoted]
    diagnoses: dict[Signature, list[Hit]] = defaultdict(list)
    for hit in sorted(hits, key=lambda hit: hit.diagnosis.role != "cause"):
        diagnoses[hit.diagnosis].append(hit)
    shared = _values(hits)
    context = _values(hit for hit in hits if hit.diagnosis.role != "cause")
    values = {diagnosis: context | _values(own) for diagnosis, own in diagnoses.items()}
    summaries = dict.fromkeys(_render(each.summary, values[each]) for each in diagnoses)
    fixes = dict.fromkeys(_render(each.fix, values[each], brief=True) for each in diagnoses)
    first = next(iter(diagnoses.values()))[0]
    row = first.fields.get("_row", "")
    return Cause(
        id=first.diagnosis.id,
        line=first.line,
        summary="; ".join(filter(None, summaries)) or first.fields["_line"],
        fix=" ".join(filter(None, fixes)),
        details={key: some[:MOST_CULPRITS] for key, some in shared.items() if key[0] != "_"},
        evidence=tuple(map(_clipped, shared["_line"][:_EVIDENCE_LINES])),
        count=len(hits) + sum(scan.repeats[diagnosis] for diagnosis in diagnoses),
        source_line=int(row) if row.isdecimal() and "source" in first.fields else None,
        remedy=next((each.remedy for each in diagnoses if each.remedy), None),
    )


def _values(hits: Iterable[Hit]) -> dict[str, tuple[str, ...]]:
    """Return the distinct values that each group has in the hits, in order."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for hit in hits:
        fields = dict(hit.fields)
        if hit.target and "{target" in hit.diagnosis.summary:
            fields.setdefault("target", hit.target)
        for name, value in fields.items():
            values[name] |= dict.fromkeys(map(printable, value.split("\n")))
    return {name: tuple(some) for name, some in values.items()}


def _unknown(scan: LogScan) -> Cause:
    """Report a failure that no signature explains, in the words of the tool that failed."""
    if evidence := scan.status.first_error():
        quoted, what = evidence, "the first error"
    else:
        evidence = scan.status.last_output(scan.end)[-_EVIDENCE_LINES:]
        quoted, what = evidence[-1:], "the last output"
    place = _place_of(quoted[0])
    return Cause(
        UNKNOWN,
        quoted[0].number,
        f"{_clipped(joined(quoted))} ({what}; not a cause that relcon knows)",
        "Read the log from that line. If the cause recurs, add a signature for it.",
        details={"source": (_clipped(place[1]),)} if place else {},
        evidence=tuple(dict.fromkeys(_clipped(joined([line])) for line in evidence)),
        source_line=int(place[2]) if place else None,
    )


def _place_of(error: LogLine) -> re.Match[str] | None:
    """Match the file and line that an error names, or the project's last frame in its traceback."""
    # Only the frames stand indented right above an exception's message.
    traceback = takewhile(
        lambda line: line.indent > error.indent, reversed(error.above(_TRACEBACK_LINES))
    )
    frames = (_FRAME.search(line.text) for line in traceback)
    return _PLACE.search(error.text) or next(filter(None, frames), None)


def _render(template: str, values: Mapping[str, Sequence[str]], *, brief: bool = False) -> str:
    """Fill in a summary or a fix. `brief` leaves the folders off absolute paths.

    `{name}` is a field's first value, `{name+}` its highest, `{name*}` all of them, and
    `{name|words}` has a default. A `[part]` is left out when a field in it is missing.
    """

    def kept(part: re.Match[str]) -> str:
        needed = (field[1] for field in _FIELD.finditer(part[1]) if field[3] is None)
        return part[1] if all(values.get(name) for name in needed) else ""

    def filled(field: re.Match[str]) -> str:
        known = [
            shortened(_FOLDERS.sub("", value) if brief else value, _LONGEST_VALUE)
            for value in values.get(field[1], ())
        ]
        if field[2] == "+":
            known.sort(key=lambda text: list(map(int, re.findall(r"\d+", text))), reverse=True)
        return listing(known if field[2] == "*" else known[:1], _MOST_LISTED) or field[3] or "?"

    while _OPTIONAL.search(template):
        template = _OPTIONAL.sub(kept, template)
    return _FIELD.sub(filled, template)


def _clipped(text: str) -> str:
    return shortened(printable(text), _LONGEST_VALUE)
