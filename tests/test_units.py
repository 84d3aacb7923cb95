import pytest

from relcon.errors import RelconError
from relcon.units import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("300MiB", 314_572_800),
        ("300 MB", 300_000_000),
        (" 300mib ", 314_572_800),
        ("1.5GiB", 1_610_612_736),
        ("0.1kB", 100),
        ("104_857_600", 104_857_600),
        ("12 B", 12),
    ],
)
def test_a_size_is_read_exactly(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "MiB", "-1", "1.5", "1,5GiB", "3 bananas", "1e9"])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(RelconError, match="not a size"):
        parse_size(text)


def test_a_prefix_alone_is_ambiguous():
    with pytest.raises(RelconError, match="Write 300MiB or 300MB"):
        parse_size("300M")


def test_a_size_is_shown_with_its_unit():
    assert format_size(270_493_313) == "258.0 MiB"
    assert format_size(1536, estimate=True) == "~1.5 KiB"
    assert format_size(12, signed=True) == "+12 B"
    assert format_size(-(2**31)) == "-2.00 GiB"
