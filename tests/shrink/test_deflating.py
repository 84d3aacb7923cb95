"""Blocks that were deflated apart must inflate as one stream."""

import zlib

import pytest

from relcon.shrink import deflating
from support.fatbins import noise, text


@pytest.fixture(params=["zlib-ng", "the system's zlib"])
def inflater(request, monkeypatch):
    if request.param != "zlib-ng":
        monkeypatch.setattr(deflating.zlib_ng, "__file__", "libc.so.6")  # It exports no inflate.
    deflating._inflate_functions.cache_clear()
    yield
    deflating._inflate_functions.cache_clear()


@pytest.mark.parametrize("level", [deflating.QUICK, deflating.HIGHEST])
def test_joined_blocks_inflate_to_their_input(inflater, level):
    blocks = [bytes(deflating.BLOCK), noise(600_000), text(700_000), b"", b"x", text(9000)]

    packed = [deflating.deflated(block, level, is_last=False) for block in blocks]
    stream = b"".join(packed) + deflating.deflated(b"end", level)

    assert zlib.decompress(stream, -zlib.MAX_WBITS) == b"".join(blocks) + b"end"
