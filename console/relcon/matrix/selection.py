"""Which rows a user means."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from relcon.buildfiles.editing.sequences import Item
from relcon.errors import RelconError, unknown_name
from relcon.gpu.toolkits import cuda_version
from relcon.matrix.row import Row
from relcon.text import listing


def select(rows: Sequence[Row], selectors: Iterable[str]) -> list[Row]:
    """Return the rows that any selector names. Terms joined by commas narrow: `12.8,windows`."""
    if not rows:
        raise RelconError("no matrix row was found", "`relcon matrix list` says what was skipped.")
    chosen = {row for selector in selectors for row in _selected(rows, selector.strip())}
    return [row for row in rows if row in chosen]


def to_edit(rows: Sequence[Row], selectors: Sequence[str]) -> list[Row]:
    """Return the rows to edit. A generated row counts only if its name or place is given."""
    chosen, terms = select(rows, selectors), [*selectors, *",".join(selectors).split(",")]
    named = {row for t in terms for row in (*_named(chosen, t), *_placed(chosen, t))}
    if editable := [row for row in chosen if not row.generated or row in named]:
        return editable
    advice = "Change what generates that file, and generate it again."
    if ".ci_support/" in chosen[0].path:
        advice = (
            "Add a migration to .ci_support/migrations, or edit recipe/conda_build_config.yaml; "
            "then run `conda smithy rerender`."
        )
    raise RelconError(f"these rows are generated, such as that at {chosen[0].place}", advice)


def _selected(rows: Sequence[Row], selector: str) -> Sequence[Row]:
    if named := _named(rows, selector):
        return named
    narrowed = rows
    for term in (term.strip() for term in selector.split(",")):
        # Among several terms, `nightly` is as much a channel as a job of that name.
        by_word = (row for row in narrowed if "," in selector and term.lower() in _words(row))
        found = _matching(narrowed, term)
        if not (found := [*found, *(r for r in by_word if r.kind == "table" and r not in found)]):
            raise _no_row(narrowed, term)
        narrowed = found
    return narrowed


def _matching(rows: Sequence[Row], term: str) -> list[Row]:
    """Return the rows that a term names. A version means generated rows only if no other has it."""
    written = [row for row in rows if not row.generated]
    text = term.lower()
    return (
        _named(rows, term)
        or _placed(rows, term)
        or _of_toolkit(written, text)
        or [row for row in written if text and text in _words(row)]
        or _of_toolkit(rows, text)
    )


def _named(rows: Sequence[Row], name: str) -> list[Row]:
    return [row for row in rows if name.lower() in (row.name.lower(), row.group.lower())]


def _placed(rows: Sequence[Row], place: str) -> list[Row]:
    """Match `PATH`, `PATH:NAME`, or `PATH:LINE` for any line of the row. A path's tail will do."""
    path, _, within = place.removeprefix("./").partition(":")
    in_file = [row for row in rows if f"/{row.path}".endswith(f"/{path}")]
    if not within.isdecimal():
        return _matching(in_file, within) if within and in_file else in_file
    line = int(within)

    def spans(row: Row, entries: Iterable[Item]) -> bool:
        line_of = row.source.line_of
        return any(line_of(entry.start) <= line <= line_of(entry.end) for entry in entries)

    return (
        [row for row in in_file if row.line == line]
        or [row for row in in_file if spans(row, row.layout.entries)]
        or [row for row in in_file if row.layout.job and spans(row, [row.layout.job.entry])]
    )


def _of_toolkit(rows: Sequence[Row], text: str) -> list[Row]:
    with suppress(RelconError):
        toolkit = cuda_version(text)
        exact = [row for row in rows if row.cuda == text and text.count(".") > 1]
        return exact or [row for row in rows if row.toolkit == toolkit]
    return []


def _words(row: Row) -> set[str]:
    """Return the words by which a selector can narrow to this row."""
    columns = [c.lower() for c in (row.os, row.platform, row.runner, row.gpu, row.cpu) if c]
    axes = [*re.split(r"[(), \[\]]+", row.name.lower()), *row.group.lower().split(".")]
    return {*columns, *axes, *(word for text in columns for word in re.split(r"[._-]", text))}


def _no_row(rows: Sequence[Row], term: str) -> RelconError:
    if re.fullmatch(r"[\d.]+", term):
        toolkits = sorted({row.toolkit for row in rows if row.toolkit})
        return RelconError(f"no row has CUDA {term}", f"Rows have: {listing(toolkits) or 'none'}.")
    if ":" in term or len(rows) > 20:
        return RelconError(f"no row matches '{term}'", "`relcon matrix list` shows the rows.")
    return unknown_name("row", term, [row.name for row in rows])
