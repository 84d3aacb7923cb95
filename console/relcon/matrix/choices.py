"""Inputs of a workflow or pipeline that offer a choice of values."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import Item, excerpt, items_of, removal
from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import respelled, version_of
from relcon.changes import Splice
from relcon.matrix.columns import names_cuda, toolkit_of
from relcon.matrix.values import all_nodes, quoted_if_needed, text_at


def is_option(source: Source, offset: int) -> bool:
    items = (item for _, _, options in _inputs(source) for item in options.values())
    return any(item.covers(offset, offset) for item in items)


def new_options(source: Source, splices: Sequence[Splice]) -> Iterator[Splice]:
    """Add each default that the splices change to its options. The old one can still be chosen."""
    for _, default, options in _inputs(source):
        offered = {option.text: option for option in options}
        wanted = excerpt(source, default.start, default.end, splices).strip('"')
        if (old := offered.get(default.text)) and wanted not in offered:
            yield _copy(options[old], Splice(old.start, old.end, wanted))


def updated_options(source: Source, old: Version, new: Version | None) -> Iterator[Splice]:
    """Offer a new toolkit wherever the old one is. With no new one, stop offering the old."""
    for name, default, options in _inputs(source):
        versions = {option: version for option in options if (version := version_of(option))}
        by_toolkit = {toolkit_of(version): option for option, version in versions.items()}
        option = by_toolkit.get(str(old))
        if option and (names_cuda(name) or "cu" in option.text):
            if new and f"{new.major}.{new.minor}" not in by_toolkit:
                yield _copy(options[option], respelled(versions[option], new))
            elif not new and option.text != default.text and len(options) > 1:
                yield from removal([options[option]])


def _copy(item: Item, change: Splice) -> Splice:
    return item.followed_by(item.text([quoted_if_needed(item.source, change)]))


def _inputs(source: Source) -> Iterator[tuple[str, Text, dict[Text, Item]]]:
    """Yield the name, the default and the options of each input that has options."""
    for keys, node in all_nodes(source):
        listed, default = node.get("options") or node.get("values"), node.get("default")
        if isinstance(listed, yaml.Sequence) and not listed.is_alias:
            pairs = zip(listed.items, items_of(source, listed), strict=True)
            options = {_text(source, one): item for one, item in pairs}
            name = text_at(node, "name") or "".join(keys[-1:])
            yield name, _text(source, default or node.get("value")), options


def _text(source: Source, node: yaml.Node | None) -> Text:
    return Text.at(source, *node.inside) if isinstance(node, yaml.Scalar) else Text("")
