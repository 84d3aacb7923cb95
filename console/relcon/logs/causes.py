"""Reduces the messages in a log to its root causes, and words them."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from relcon.config.model import Config
from relcon.logs.inputs import CHUNK_BYTES, logs_in
from relcon.logs.lines import joined
from relcon.logs.model import INFRASTRUCTURE, UNKNOWN, Cause
from relcon.logs.scanner import Hit, LogScan
from relcon.logs.signatures import Signature, Signatures
from relcon.text import listing, printable, shortened

MOST_CULPRITS = 50  # For each named group.

_EVIDENCE_LINES = _MOST_LISTED = 3
_LONGEST_VALUE = 300
_FIELD = re.compile(r"\{(\w+)([*+]?)(?:\|([^}]*))?\}")
_OPTIONAL = re.compile(r"\[([^\[\]]*\{\w[^\[\]]*)\]")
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
    """Return the root causes in what a command printed, which is a log whatever it starts with."""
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
    status = scan.status
    hits = [
        hit
        for hit in _roots(scan.hits)
        if hit.diagnosis.role != "last-resort" or not status.outlived(hit.line, scan.end)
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
    """Fold each hit into the one that it follows from, and promote context that explains one."""
    links = dict.fromkeys(hit.diagnosis.same for hit in hits)
    explainers = {
        (follower, *_key(hit, hit.diagnosis.same)): hit
        for hit in hits
        for follower in hit.diagnosis.replaces
        if hit.diagnosis.role != "warning"
    }

    def root_of(hit: Hit) -> Hit | None:
        found = (explainers.get((hit.diagnosis.id, *_key(hit, same))) for same in links)
        return next(filter(None, found), None)

    roots = list(map(root_of, hits))
    proven = {(root.diagnosis.id, _key(root, root.diagnosis.same)) for root in roots if root}
    for hit, root in zip(hits, roots, strict=True):
        if root:
            kept = {name: text for name, text in hit.fields.items() if name in ("_line", "symbol")}
            yield Hit(hit.line, Signature(root.diagnosis.id, (), (), "", role="context"), kept)
        elif hit.diagnosis.role != "context" or not hit.diagnosis.replaces:
            yield hit
        elif (hit.diagnosis.id, _key(hit, hit.diagnosis.same)) in proven:
            yield hit.in_role("cause")


def _key(hit: Hit, name: str | None) -> tuple[str | None, str]:
    """Return a field and its value, without the folder and version, on which tools differ."""
    value = ({"target": hit.target} | hit.fields).get(name or "", "")
    return name, re.split(r"[/\\]", value)[-1].partition(".so.")[0].removesuffix(".so")


def _merged(hits: Sequence[Hit], scan: LogScan) -> Cause:
    """Make one cause of all the hits that share an id."""
    if any(hit.diagnosis.role == "cause" for hit in hits):
        hits = [hit for hit in hits if hit.diagnosis.role != "last-resort" and not hit.survived]
    diagnoses: dict[Signature, list[Hit]] = defaultdict(list)
    for hit in sorted(hits, key=lambda hit: hit.diagnosis.role != "cause"):
        diagnoses[hit.diagnosis].append(hit)
    shared = _values(hits)
    hints = _values(hit for hit in hits if hit.diagnosis.role != "cause")
    values = {diagnosis: hints | _values(own) for diagnosis, own in diagnoses.items()}
    summaries = dict.fromkeys(_filled(each.summary, values[each]) for each in diagnoses)
    fixes = dict.fromkeys(_filled(each.fix, values[each], brief=True) for each in diagnoses)
    first = next(iter(diagnoses.values()))[0]
    row = first.fields.get("_row", "")
    return Cause(
        id=first.diagnosis.id,
        line=first.line,
        summary="; ".join(filter(None, summaries)) or first.fields["_line"],
        fix=" ".join(filter(None, fixes)),
        details={key: some[:MOST_CULPRITS] for key, some in shared.items() if key[0] != "_"},
        evidence=tuple(map(_brief, shared["_line"][:_EVIDENCE_LINES])),
        count=len(hits) + sum(scan.repeats[diagnosis] for diagnosis in diagnoses),
        source_line=int(row) if row.isdecimal() and "source" in first.fields else None,
        remedy=next((each.remedy for each in diagnoses if each.remedy), None),
    )


def _values(hits: Iterable[Hit]) -> dict[str, tuple[str, ...]]:
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for hit in hits:
        fields = dict(hit.fields)
        if hit.target and "{target" in hit.diagnosis.summary:
            fields.setdefault("target", hit.target)
        for name, value in fields.items():
            values[name] |= dict.fromkeys(map(printable, value.split("\n")))
    return {name: tuple(some) for name, some in values.items()}


def _unknown(scan: LogScan) -> Cause:
    if shown := scan.status.innermost_error():
        line, summary = shown[0], f"The cause is unknown. The first error: {joined(shown)}"
    else:
        shown = scan.status.last_words(scan.end)[-_EVIDENCE_LINES:]
        line, summary = shown[-1], f"The cause is unknown. It stops at: {joined(shown[-1:])}"
    return Cause(
        UNKNOWN,
        line.number,
        _brief(summary),
        "Read the log from that line. If the cause recurs, add a signature for it.",
        evidence=tuple(dict.fromkeys(_brief(joined([one])) for one in shown)),
    )


def _filled(template: str, values: Mapping[str, Sequence[str]], *, brief: bool = False) -> str:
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


def _brief(text: str) -> str:
    return shortened(printable(text), _LONGEST_VALUE)
