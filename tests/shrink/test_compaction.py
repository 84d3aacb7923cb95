"""Shrunk libraries are smaller on the disk, and still load. The loader is the judge."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from relcon.shrink import compaction, rewriting
from support.cli import run_relcon
from support.fatbins import compiled, container, entry
from support.linking import run
from support.loadable import PREFIXES, link, loaded

EXAMPLES = int(os.environ.get("RELCON_LAYOUTS", "4"))
PAGE = 4096
# Only GNU ld tells glibc that it packed them, so the others must not link against that.
PACKED = {
    "bfd": ["-Wl,-zpack-relative-relocs"],
    "lld": ["-Wl,--pack-dyn-relocs=relr", "-nostdlib"],
    "mold": ["-Wl,-zpack-relative-relocs", "-nostdlib"],
}


def unit(size, *, whole=True):
    """A container, with or without `size` bytes of PTX that no GPU is given."""
    return container("sm_90", *[entry("compute_90", size)] * whole, "sm_100,compute_100")


def shrink(path, *flags):
    output = path.with_name(f"small-{path.name}")
    return output, run_relcon.json("-C", path.parent, "shrink", path, "-o", output, *flags)


def after_later_tools(path, cpu="x86_64"):
    """Yield the file as each of the usual tools leaves it, alone and after the other."""
    steps = {"strip": [f"{PREFIXES[cpu]}strip"], "patch": ["patchelf", "--set-rpath", "/x" * 200]}
    for order in (["strip", "patch"], ["patch"]):
        copy = shutil.copy(path, path.with_name(f"later-{path.name}"))
        for step in order:
            assert run(path.parent, *steps[step], copy) == ""
            yield copy


@pytest.mark.parametrize(
    ("linker", "cpu"),
    [*((linker, "x86_64") for linker in ("bfd", "gold", "lld", "mold")), ("bfd", "aarch64")],
)
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(
    sizes=st.lists(st.integers(70_000, 99_000), min_size=1, max_size=3),
    page=st.sampled_from([PAGE, 1 << 16, 1 << 21]),
    is_packed=st.booleans(),
    has_inputs=st.booleans(),
    strip=st.booleans(),
)
def test_a_library_loses_the_freed_bytes_and_still_loads(
    linker, cpu, sizes, page, is_packed, has_inputs, strip
):
    flags = [f"-fuse-ld={linker}", "-Wl,--build-id", f"-Wl,-zmax-page-size={page}"]
    flags += PACKED.get(linker, []) if is_packed and cpu == "x86_64" else []
    sizes = [sizes[0] + page, *sizes[1:]]
    linked = [container("sm_90,sm_100")] * has_inputs
    inputs = [unit(sizes[0])] * has_inputs
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "libdemo.so")
        link(path, [*linked, *map(unit, sizes)], *flags, prelink=inputs, cpu=cpu)

        small, result = shrink(path, *["--strip"] * strip)

        kept = [*linked, *(unit(size, whole=False) for size in sizes)]
        kept += [container("compute_100")] * has_inputs
        assert result["warnings"] == []
        assert path.stat().st_size - small.stat().st_size > sum(sizes) - page
        assert (".debug_info" in run(folder, "readelf", "-SW", small)) != strip
        for one in (small, *after_later_tools(small, cpu)):
            assert loaded(one, cpu) == b"".join(kept)


WHOLE, SMALL = [unit(9000), unit(9000)], unit(0, whole=False) * 2


@pytest.mark.parametrize("flags", [["-no-pie"], ["-pie"]], ids=str)
def test_a_program_shrinks_and_still_runs(tmp_path, flags):
    small, _ = shrink(path := link(tmp_path / "demo", WHOLE, *flags))

    assert path.stat().st_size - small.stat().st_size >= 4 * PAGE
    assert loaded(small) == SMALL


@pytest.mark.parametrize("notes", ["--build-id", "--build-id=none"])
def test_with_too_few_spare_headers_the_table_grows(tmp_path, notes):
    linked = container("sm_90,sm_100")
    path = link(tmp_path / "liba.so", [linked, *WHOLE], f"-Wl,{notes}", prelink=WHOLE, apart=True)

    small, result = shrink(path)

    assert result["warnings"] == []
    assert path.stat().st_size - small.stat().st_size >= 8 * PAGE
    for one in (small, *after_later_tools(small)):
        assert loaded(one) == linked + SMALL + container("compute_100") * 2


def test_a_library_that_was_patched_or_pruned_before_shrinks_again(tmp_path):
    path = link(tmp_path / "liba.so", [container(entry("sm_80", 9000), WHOLE[0][16:])] * 2)
    run(tmp_path, "patchelf", "--set-rpath", "/x" * 200, path)
    run_relcon.json("-C", tmp_path, "prune", path, "--drop", "80", "-o", "libb.so")

    small, result = shrink(pruned := tmp_path / "libb.so", "--strip")

    assert (
        path.stat().st_size - 4 * PAGE >= pruned.stat().st_size >= small.stat().st_size + 4 * PAGE
    )
    assert (result["warnings"], loaded(small)) == ([], SMALL)


@pytest.mark.parametrize(
    ("extra", "flags", "tail", "why"),
    [
        (".data; .quad fatbin1 + 24", [], b"", "a pointer leads into the middle of a container"),
        (".globl fatbin1", ["-Wl,-Bsymbolic"], b"", "it exports a symbol inside its device code"),
        (".globl fatbin1", [], b"", "a fatbin wrapper has no relocation that relcon knows"),
        (
            '.section .nv_fatbin; .incbin "fatbin0"',
            [],
            b"",
            "no wrapper names one of its containers",
        ),
        ("", [], b"payload", "data, such as a signature, follows its last section"),
        ("", ["-Wl,--build-id=none,-znoseparate-code"], b"", "it has too few program headers"),
    ],
    ids=["inner pointer", "export", "symbolic relocation", "no wrapper", "tail", "no header"],
)
def test_in_a_layout_that_is_not_understood_the_offsets_stay(tmp_path, extra, flags, tail, why):
    path = link(tmp_path / "liba.so", WHOLE, *flags, extra=extra)
    path.write_bytes(path.read_bytes() + tail)

    small, result = shrink(path)

    [warning] = result["warnings"]
    assert why in warning
    assert (small.stat().st_size, loaded(small)) == (path.stat().st_size, SMALL)


def test_the_unregistered_container_of_an_optimised_nvcc_link_moves_too(tmp_path):
    shipped = compiled("sm_80,sm_86,sm_90", "-O3", "-shared", output="libdemo.so.1")
    path = Path(shutil.copy(shipped, tmp_path))

    small, result = shrink(path, "--drop", "86,90")

    assert result["warnings"] == []
    assert path.stat().st_size - small.stat().st_size >= 2 * PAGE
    run(tmp_path, sys.executable, "-c", f"import ctypes; ctypes.CDLL('{small}')")


def misplace_a_segment(patch):
    patch.setattr(compaction.Compaction, "_removable", lambda self, gap: len(gap) - len(gap) % 8)


def forget_the_wrappers(patch):
    patch.setattr(compaction.Compaction, "_point", lambda *_: None)


def touch_host_code(patch):
    result = compaction.Compaction.result

    def touched(self, others):
        at = self._old.sections[self._old.names.index(".text")].offset
        return result(self, [*others, rewriting.BytePatch(at, at + 4, rewriting.zeros(4))])

    patch.setattr(compaction.Compaction, "result", touched)


def compress_other_bytes(patch):
    compressed = rewriting.entries.compressed
    patch.setattr(rewriting.entries, "compressed", lambda data, n: compressed(data[::-1], n))


@pytest.mark.parametrize(
    ("fault", "caught"),
    [
        (misplace_a_segment, "a segment is amiss"),
        (forget_the_wrappers, "a wrapper does not point at its container"),
        (touch_host_code, ".text changed"),
        (compress_other_bytes, "the sm_80 entry from byte"),
    ],
)
def test_a_fault_in_the_rewriting_is_caught_and_nothing_is_written(
    relcon, tmp_path, monkeypatch, fault, caught
):
    path = link(tmp_path / "liba.so", [*WHOLE, container(entry("sm_80", b"ab" * 500))])
    fault(monkeypatch)

    assert caught in relcon.refuses("shrink", path, "--driver=550", "-o", "libsmall.so")
    assert list(tmp_path.iterdir()) == [path]
