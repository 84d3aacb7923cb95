"""Making an edit in another version of its file, where git would call neighbours a conflict."""

from difflib import SequenceMatcher

from relcon.changes import FileEdit


def transplanted(edit: FileEdit, target: bytes | None) -> bytes | None:
    """`target` with the same lines changed. None unless it has each of them just as they were."""
    if edit.before is None or edit.after is None or target is None:
        return None
    before, after, lines = (text.splitlines(True) for text in (edit.before, edit.after, target))
    places = {
        start + offset: place + offset
        for start, place, size in _matcher(before, lines).get_matching_blocks()
        for offset in range(size)
    }
    for operation, start, stop, first, last in reversed(_matcher(before, after).get_opcodes()):
        if operation == "equal":
            continue
        if operation == "insert":
            place = places[start - 1] + 1 if start - 1 in places else places.get(start)
        else:
            place = places.get(start)
        if place is None or any(places.get(start + n) != place + n for n in range(stop - start)):
            return None
        lines[place : place + stop - start] = after[first:last]
    return b"".join(lines)


def _matcher(old: list[bytes], new: list[bytes]) -> SequenceMatcher[bytes]:
    return SequenceMatcher(None, old, new, autojunk=False)
