"""From the messages in a log to its root causes."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import IO

from relcon.config.model import Config
from relcon.diagnose.lines import Line, joined
from relcon.diagnose.logs import logs_in
from relcon.diagnose.model import UNKNOWN, Cause
from relcon.diagnose.reading import Hit, Reading
from relcon.diagnose.signatures import Kind, Signatures
from relcon.diagnose.wording import shortened, worded
from relcon.text import printable

MOST_CULPRITS = 50
"""For each part that they play."""

_EVIDENCE_LINES = 3
_STOPPED = "infrastructure"


def explain(
    log: Path | bytes | IO[bytes],
    config: Config = Config(),  # noqa: B008 (frozen)
    *,
    name: str = "the log",
    failed: bool = False,
) -> list[Cause]:
    """The root causes in a log, a gzip of one or a zip of several, in the order they appear.

    `failed` says that the job is known to have failed, so that there is always a cause.
    """
    if isinstance(log, Path):
        with log.open("rb") as stream:
            return explain(stream, config, name=str(log), failed=failed)
    signatures = Signatures(config)
    return distinct(
        replace(cause, log=member)
        for member, chunks in logs_in(io.BytesIO(log) if isinstance(log, bytes) else log, name)
        for cause in _causes(Reading(signatures, chunks), known_to_fail=failed)
    )


def distinct(causes: Iterable[Cause]) -> list[Cause]:
    """Of the logs of one run: what they have in common is said once."""
    first: dict[tuple[str, str], Cause] = {}
    for cause in causes:
        first.setdefault((cause.id, cause.summary), cause)
    # One job's failure cancels the others.
    return [cause for cause in first.values() if cause.id != _STOPPED] or list(first.values())


def _causes(reading: Reading, *, known_to_fail: bool) -> list[Cause]:
    outcome, hits = reading.outcome, list(_roots(reading.hits))
    last = max((hit.line for hit in hits if hit.kind.role != "warning"), default=0)
    if not known_to_fail and outcome.recovered(reading.end, last):
        return []
    failed = known_to_fail or outcome.failed(reading.end)

    def ids(role: str) -> list[str]:
        return list(dict.fromkeys(hit.kind.id for hit in hits if hit.kind.role == role))

    # Of the last resorts, being stopped says least.
    last_resort = sorted(ids("last-resort"), key=_STOPPED.__eq__)[:1]
    if reported := ids("cause") or last_resort or (ids("warning")[:1] if failed else []):
        return [_merged([hit for hit in hits if hit.kind.id == one], reading) for one in reported]
    return [_unknown(reading)] if failed else []


def _roots(hits: Sequence[Hit]) -> Iterator[Hit]:
    """Without what merely follows from another hit. A warning that explains an error is a cause."""
    explainers: dict[tuple[str, str | None], dict[str, Hit]] = defaultdict(dict)
    for hit in hits:
        for follower in hit.kind.replaces if hit.kind.role != "warning" else ():
            explainers[follower, hit.kind.same].setdefault(_value(hit, hit.kind.same), hit)
    proven, roots = set(), []
    for hit in hits:
        found = (
            by.get(_value(hit, same))
            for (one, same), by in explainers.items()
            if one == hit.kind.id
        )
        if root := next(filter(None, found), None):
            proven.add((root.kind.id, _value(root, root.kind.same)))
            symbol = {"symbol": hit.fields["symbol"]} if "symbol" in hit.fields else {}
            roots.append(
                Hit(
                    hit.line,
                    Kind(root.kind.id, "", "", "context"),
                    symbol | {"_line": hit.fields["_line"]},
                )
            )
        else:
            roots.append(hit)
    for hit in roots:
        if hit.kind.role != "context" or not hit.kind.replaces:
            yield hit
        elif (hit.kind.id, _value(hit, hit.kind.same)) in proven:
            yield replace(hit, kind=replace(hit.kind, role="cause"))


def _value(hit: Hit, name: str | None) -> str:
    """Without its folder, which tools spell in several ways."""
    return PureWindowsPath(({"target": hit.target} | hit.fields).get(name or "", "")).name


def _merged(hits: Sequence[Hit], reading: Reading) -> Cause:
    if any(hit.kind.role == "cause" for hit in hits):
        hits = [hit for hit in hits if hit.kind.role != "last-resort"]
    kinds: dict[Kind, list[Hit]] = defaultdict(list)
    for hit in sorted(hits, key=lambda hit: hit.kind.role != "cause"):
        kinds[hit.kind].append(hit)
    shared = _values(hits)
    values = {kind: shared | _values(own) for kind, own in kinds.items()}
    summaries = dict.fromkeys(worded(kind.summary, values[kind]) for kind in kinds)
    fixes = dict.fromkeys(worded(kind.fix, values[kind], brief=True) for kind in kinds)
    first = next(iter(kinds.values()))[0]
    row = first.fields.get("_row", "")
    return Cause(
        id=first.kind.id,
        line=first.line,
        summary="; ".join(filter(None, summaries)) or first.fields["_line"],
        fix=" ".join(filter(None, fixes)),
        details={key: some[:MOST_CULPRITS] for key, some in shared.items() if key[0] != "_"},
        evidence=tuple(map(shortened, shared["_line"][:_EVIDENCE_LINES])),
        count=len(hits) + sum(reading.repeats[kind] for kind in kinds),
        source_line=int(row) if row.isdecimal() and "source" in first.fields else None,
    )


def _values(hits: Iterable[Hit]) -> dict[str, tuple[str, ...]]:
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for hit in hits:
        target = {"target": hit.target} if hit.target and "{target" in hit.kind.summary else {}
        for name, value in (hit.fields | target | hit.fields).items():
            values[name][printable(value)] = None
    return {name: tuple(some) for name, some in values.items()}


def _unknown(reading: Reading) -> Cause:
    if line := reading.outcome.first_error:
        # CMake gives the place first, and the message on the lines after it.
        shown = [line, *line.below(_EVIDENCE_LINES)] if line.text.endswith(":") else [line]
        summary = f"The cause is unknown. The first error: {joined(shown)}"
    else:
        line = reading.outcome.first_failure or [Line(1, ""), *reading.end.above(1)][-1]
        shown = [*(line if line.page else reading.end).above(_EVIDENCE_LINES), line]
        summary = f"The cause is unknown. It ends with: {joined([line]) or 'no output'}"
    return Cause(
        UNKNOWN,
        line.number,
        shortened(printable(summary)),
        "Read the log from that line. If the cause recurs, add a signature for it.",
        evidence=tuple(dict.fromkeys(shortened(printable(joined([one]))) for one in shown)),
    )
