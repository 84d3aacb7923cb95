import base64
import csv
import errno
import hashlib
import io
import os
import stat
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relcon import activity
from relcon.artifacts.inspection import inspect
from relcon.config.model import Config, Target
from relcon.errors import Cancelled
from relcon.gpu.arch import parse_codes, spell
from relcon.gpu.facts import Facts
from relcon.project import Project
from relcon.shrink.pruning import plan_pruning
from relcon.shrink.source import InputArtifact
from support.fatbins import (
    ar,
    compiled,
    concat,
    container,
    elf,
    entry,
    library,
    noise,
    pe,
    sass,
    tarred,
    wheel,
    zipped,
)
from support.nvcc import nvcc
from support.tools import need

PROJECT = Project(Path(), Config(), Facts())
CODES = "sm_75,sm_80,compute_80,sm_90"
LIBRARY = library(CODES, CODES)


@pytest.fixture
def built(tmp_path):
    return wheel(tmp_path, {"demo/__init__.py": b"", "demo/libdemo.so": LIBRARY})


def archs(path):
    found = inspect(Path(path))
    return {file.path: ",".join(map(str, file.archs)) for file in found.files if file.archs}


def record_of(path, name):
    """A member's header, packed bytes and descriptor."""
    with zipfile.ZipFile(path) as archive:
        start = archive.getinfo(name).header_offset
        later = [i.header_offset for i in archive.infolist() if i.header_offset > start]
        return Path(path).read_bytes()[start : min([*later, archive.start_dir])]


def test_a_pruned_wheel_holds_what_was_kept_and_says_who_is_affected(relcon, built):
    before = built.read_bytes()

    result = relcon.json("prune", built, "--drop", "7.5,sm_90", "-o", "out/")

    assert result["output"] == f"out/{built.name}"
    assert result["size"] == Path(result["output"]).stat().st_size < len(before)
    assert archs(result["output"]) == {"demo/libdemo.so": "sm_80,compute_80"}
    assert (result["gpus_lost"], result["gpus_to_jit"]) == (["T4", "RTX 2080"], ["H100", "H200"])
    assert result["files"] == [
        {"path": "demo/libdemo.so", "bytes_cut": 4 * 264, "containers_emptied": 0}
    ]
    assert built.read_bytes() == before


def test_in_an_unknown_layout_kept_entries_move_to_the_front_and_nothing_else_moves(
    relcon, tmp_path
):
    (tmp_path / "libdemo.so").write_bytes(LIBRARY)
    (tmp_path / "libdemo.so").chmod(0o751)

    [warning] = relcon.json("prune", "libdemo.so", "--keep", "80", "-o", "libsmall.so")["warnings"]

    assert warning.startswith("In libdemo.so freed bytes stay as zeros, since no wrapper names")
    kept = container("sm_80,compute_80").ljust(len(container(CODES)), b"\0")
    assert (tmp_path / "libsmall.so").read_bytes() == library(kept, kept)
    assert stat.S_IMODE((tmp_path / "libsmall.so").stat().st_mode) == 0o751


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_record_follows_the_new_content_wherever_it_stands(relcon, tmp_path, line_end):
    lines = ['"demo/lib,1.so",sha256=old,9', "", "x.py,sha256=same,0", "d-1.dist-info/RECORD,,", ""]
    members = {"d-1.dist-info/RECORD": line_end.join(lines), "demo/lib,1.so": LIBRARY, "x.py": b""}
    (tmp_path / "in.whl").write_bytes(zipped(members))

    relcon.json("prune", "in.whl", "--drop", "75", "-o", "out.whl")

    with zipfile.ZipFile(tmp_path / "out.whl") as archive:
        digest = hashlib.sha256(archive.read("demo/lib,1.so")).digest()
        record = archive.read("d-1.dist-info/RECORD").decode()
    written = base64.urlsafe_b64encode(digest).decode().rstrip("=")
    assert record == line_end.join(lines).replace("old,9", f"{written},{len(LIBRARY)}")


def with_zip64_fields(path):
    """Write the zip again with the fields that its members would need past 4 GiB."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 100)
        path.write_bytes(zipped(members))


@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_pruned_wheel_installs(relcon, tmp_path, installer, zip64):
    if installer == "uv":
        install = [need("uv"), "--no-config", "--no-cache", "pip", "install", "-p", sys.executable]
    else:
        pytest.importorskip("pip")
        install = [sys.executable, "-m", "pip", "--isolated", "install", "--no-compile"]
    built = wheel(tmp_path, {"demo/libdemo.so": LIBRARY, "demo/a.bin": noise(300)}, platform="any")
    if zip64:
        with_zip64_fields(built)
    output = relcon.json("prune", built, "--drop", "75", "-o", "out/")["output"]

    subprocess.run([*install, "--quiet", "--no-index", "--target", "site", output], check=True)

    assert archs("site") == {"demo/libdemo.so": "sm_80,compute_80,sm_90"}
    with Path("site/demo-1.0.dist-info/RECORD").open() as record:
        assert ["demo/libdemo.so", str(len(LIBRARY))] in [row[::2] for row in csv.reader(record)]
    with zipfile.ZipFile(output) as archive:
        assert not any(info.extra for info in archive.infolist())


def stored(path):
    [file] = [file for file in inspect(Path(path)).files if file.container_groups]
    return [spell(group.archs) for group in file.container_groups]


@pytest.mark.parametrize(
    ("keep", "held", "left"),
    [
        ("90", ["sm_80,compute_80,sm_90", "sm_80,compute_80"], ["sm_90", "compute_80"]),
        ("sm_90", ["sm_80,sm_90,sm_90a,compute_90"], ["sm_90,sm_90a"]),
        ("89", ["sm_75,sm_80,sm_86,compute_86"], ["sm_86"]),
        ("compute_80", ["sm_75,sm_80,compute_80"], ["compute_80"]),
        ("90", ["lto_75,lto_80,lto_100", "sm_90"], ["lto_80", "sm_90"]),
    ],
)
def test_keep_leaves_what_the_kept_gpus_are_given_in_each_container(relcon, keep, held, left):
    Path("liba.so").write_bytes(library(*held))

    relcon.json("prune", "liba.so", "--keep", keep, "-o", "libsmall.so")

    assert stored("libsmall.so") == left


@pytest.mark.parametrize("needed", ["compute_75", "lto_75"])
def test_a_gpu_needs_every_container_of_a_stock_that_serves_it(relcon, needed):
    stock = container("sm_80") + container("sm_90") + container(needed) * 9
    Path("liba.so").write_bytes(elf({".ldata": stock}))

    dropped = relcon.json("prune", "liba.so", "--drop", needed, "-o", "libdropped.so")
    kept = relcon.json("prune", "liba.so", "--keep", "90", "-o", "libkept.so")

    assert "H100" in dropped["gpus_lost"]
    assert "H100" in relcon.json("diff", "liba.so", "libdropped.so")["gpus_lost"]
    assert "H100" not in kept["gpus_lost"]
    assert stored("libkept.so") == ["sm_90", needed]


@pytest.mark.parametrize(
    ("promise", "flags", "why"),
    [
        ('gpus = ["T4"]', ["--drop=75"], "it loses T4, which was promised"),
        ("", ["--keep=90", "--gpu=A100"], "it loses A100, which was promised"),
        ("", ["--drop=75,80,90"], "it leaves no device code in demo/libdemo.so"),
    ],
)
def test_losing_a_promised_gpu_or_all_code_takes_force(relcon, tmp_path, promise, flags, why):
    members = {"demo/libdemo.so": LIBRARY, "demo/libcublas.so.12": library("sm_70")}
    built = wheel(tmp_path / "dist", members)
    Path("relcon.toml").write_text(f'[targets.t]\nartifacts = ["dist/*.whl"]\n{promise}\n')

    refused = relcon.json("prune", built, *flags, "-o", "out.whl", status=1)

    assert (refused["written"], refused["refusal"], Path("out.whl").exists()) == (False, why, False)
    assert relcon("prune", built, *flags, "-o", "out.whl", "--dry-run").status == 1
    assert relcon.json("prune", built, *flags, "-o", "out.whl", "--force")["written"]


def test_so_many_zeros_that_the_index_would_refuse_them_take_force(relcon, tmp_path):
    Path("relcon.toml").write_text('[facts.indexes.PyPI]\nexpansion-above = "100kB"\n')
    codes = entry("sm_75", 1000), entry("sm_80", 200_000), entry("sm_90", 1000)
    built = wheel(tmp_path, {"demo/libdemo.so": library(container(*codes))})

    refused = relcon.json("prune", built, "--drop", "80", "-o", "out/", status=1)

    assert refused["refusal"].startswith("PyPI will refuse it as a zip bomb")
    assert list(Path("out").iterdir()) == []
    forced = relcon.json("prune", built, "--drop", "80", "-o", "out/", "--force")
    assert f"{refused['refusal']}." in forced["warnings"]
    assert relcon.json("prune", built, "--drop", "75", "-o", "out/")["written"]


def test_cubins_that_nvcc_concatenated_are_read_and_cut(relcon):
    cubins = {f"sm_{n}": sass(int(n[:2]), k=n != "80") for n in ("80", "86", "90a")}
    Path("liba.so").write_bytes(library(content := container(concat(cubins), "compute_90")))

    found = inspect(Path("liba.so"), kernels=True)
    result = relcon.json("prune", "liba.so", "--drop", "86", "-o", "libsmall.so")

    assert (spell(found.archs), found.unknown) == ("sm_80,sm_86,compute_90,sm_90a", [])
    assert sum(code.size for code in found.archs.values()) == len(content) - 16
    assert "A10G" in result["gpus_lost"]
    [group] = inspect(Path("libsmall.so"), stubs=True).files[0].kernel_groups
    assert spell(group.archs - group.lacking) == "sm_90a"


def test_an_entry_of_an_unknown_kind_is_kept_and_makes_verdicts_unknown(relcon):
    Path("libold.so").write_bytes(library("sm_80,sm_90"))
    Path("liba.so").write_bytes(library(container("sm_75,sm_80", entry("sm_90", kind=16))))

    relcon.json("prune", "liba.so", "--keep", "80", "-o", "libsmall.so")

    runs = {gpu["name"]: gpu["runs"] for gpu in relcon.json("gpus", "libsmall.so")["gpus"]}
    assert (runs["A100"], runs["H100"]) == ("native", "unknown")
    Path("small.json").write_text(relcon("inspect", "libsmall.so", "--format=json").out)
    moved = relcon.json("diff", "libold.so", "small.json")
    assert (moved["gpus_lost"], moved["gpus_unknown"]) == ([], ["H100", "H200"])


class Pipe(io.BytesIO):
    """A zip written to it gets data descriptors."""

    def seek(self, *_):
        raise OSError


def test_order_modes_times_and_untouched_bytes_survive_and_the_output_repeats(relcon, tmp_path):
    members = [
        ("z/", b"", 0o40755, zipfile.ZIP_STORED),
        ("z/libdemo.so", LIBRARY, 0o100755, zipfile.ZIP_DEFLATED),
        ("z/libdemo.so.1", b"libdemo.so", 0o120777, zipfile.ZIP_STORED),
        ("libstored.so", LIBRARY, 0o100400, zipfile.ZIP_STORED),
        ("a/größe.txt", b"fast " * 999, 0o100600, zipfile.ZIP_DEFLATED),
        ("a/old?.txt", b"older", 0o100644, zipfile.ZIP_BZIP2),
    ]
    with zipfile.ZipFile(pipe := Pipe(), "w") as archive:
        archive.comment = b"release candidate"
        for day, (name, content, mode, method) in enumerate(members, 1):
            info = zipfile.ZipInfo(name, (2020, 1, day, 3, 4, 6))
            info.external_attr, info.extra = mode << 16, b"UT\x05\0\x01\0\0\0\x60"
            archive.writestr(info, content, method, compresslevel=1)
    (tmp_path / "in.zip").write_bytes(pipe.getvalue().replace(b"old?", b"old\x82"))

    relcon.json("prune", "in.zip", "--drop", "75", "-o", "out.zip")
    relcon.json("prune", "in.zip", "--drop", "75", "-o", "again.zip")

    def listing(path):
        with zipfile.ZipFile(path) as archive:
            assert archive.testzip() is None
            return archive.comment, [
                (i.filename, i.date_time, i.external_attr, i.compress_type, i.file_size, i.extra)
                for i in archive.infolist()
            ]

    assert listing("out.zip") == listing("in.zip")
    for name in ("z/", "z/libdemo.so.1", "a/größe.txt", "a/oldé.txt"):
        assert record_of("out.zip", name) == record_of("in.zip", name)
    assert Path("out.zip").read_bytes().count(b"old\x82") == 2
    assert Path("out.zip").read_bytes() == Path("again.zip").read_bytes()


def test_zip64_sizes_and_offsets_are_written_anew(relcon, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    members = {"first.bin": noise(500), "libdemo.so": LIBRARY, "last.bin": noise(600)}
    (tmp_path / "in.zip").write_bytes(zipped(members))

    relcon.json("prune", "in.zip", "--keep", "sm_90", "-o", "out.zip")

    assert b"PK\x06\x06" in Path("out.zip").read_bytes()
    assert archs("out.zip") == {"libdemo.so": "sm_90"}
    assert record_of("out.zip", "libdemo.so").count(b"\x01\0\x10\0") >= 1
    with zipfile.ZipFile("out.zip") as archive:
        assert archive.read("last.bin") == members["last.bin"]
        assert len(archive.getinfo("libdemo.so").extra) == 4 + 3 * 8


def test_only_some_members(relcon, tmp_path):
    built = wheel(
        tmp_path, {"demo/libdemo.so": LIBRARY, "demo.libs/libcublas-0a1b2c3d.so": LIBRARY}
    )

    relcon.json("prune", built, "--keep", "sm_90", "--only", "libcublas*", "-o", "out.whl")

    assert archs("out.whl") == {
        "demo/libdemo.so": CODES,
        "demo.libs/libcublas-0a1b2c3d.so": "sm_90",
    }


def test_containers_left_without_code_are_reported_and_judged_so(relcon, tmp_path):
    (tmp_path / "libdemo.so").write_bytes(library("sm_80,sm_90", "sm_90a", "sm_90a"))

    result = relcon("prune", "libdemo.so", "--drop", "90a", "-o", "libsmall.so")

    assert "2 containers are left with no code" in result.out
    assert "loses H100, H200" in result.out
    verdicts = {gpu["name"]: gpu["runs"] for gpu in relcon.json("gpus", "libsmall.so")["gpus"]}
    assert verdicts["H100"] == "partial"


@pytest.mark.parametrize("flags", [[], ["--cudart=static"], ["--cudart=static", "-O3"]])
def test_the_hollow_container_of_a_device_link_is_not_missed(relcon, flags):
    built = compiled("sm_80,compute_80", *flags)

    result = relcon.json("prune", built, "--drop", "sm_80", "-o", "libjit.so")

    assert (result["containers_emptied"], result["gpus_lost"]) == (0, [])
    assert relcon.json("gpus", "libjit.so", "--gpu", "A100")["gpus"][0]["runs"] == "jit"


def test_signed_and_nested_files_are_left_alone_with_a_reason(relcon, tmp_path):
    sections = {".nv_fatbin": container(CODES)}
    members = {
        "plain.dll": pe(sections),
        "signed.dll": pe(sections, signature=noise(64)),
        "libdetached.so": LIBRARY,
        "libdetached.so.asc": b"signature",
        "inner.zip": zipped({"libinner.so": LIBRARY}),
    }
    built = wheel(tmp_path, members)

    result = relcon.json("prune", built, "--keep", "sm_90", "-o", "out.whl")

    assert [file["path"] for file in result["files"]] == ["plain.dll"]
    assert {file["path"]: file["why"] for file in result["left_alone"]} == {
        "signed.dll": "it is signed, and a change would break its Authenticode signature",
        "libdetached.so": "it is signed, and a change would break libdetached.so.asc",
        "inner.zip!libinner.so": "it lies in an archive inside the artifact",
    }
    assert record_of("out.whl", "signed.dll") == record_of(built, "signed.dll")


def test_a_dry_run_predicts_and_writes_nothing(relcon, built):
    result = relcon.json("prune", built, "--drop", "75", "-o", "out/", "--dry-run")

    assert (result["written"], result["estimate"]) == (False, True)
    assert not Path("out").exists()
    written = relcon.json("prune", built, "--drop", "75", "-o", "out/")
    assert result["size"] == pytest.approx(written["size"], rel=0.02)


def test_keeping_all_that_is_there_copies_it(relcon, built):
    assert relcon.json("prune", built, "--keep", CODES, "-o", "out.whl")["files"] == []
    assert Path("out.whl").read_bytes() == built.read_bytes()


SIGNED = pe({".nv_fatbin": container(CODES)}, signature=noise(64))


@pytest.mark.parametrize(
    ("name", "content", "flags", "cause"),
    [
        ("libdemo.so", LIBRARY, [], "Give either --drop or --keep"),
        ("libdemo.so", LIBRARY, ["--drop=75", "--keep=80"], "Give either --drop or --keep"),
        ("libdemo.so", LIBRARY, ["--drop=hopper"], "'hopper' is not an arch"),
        ("libdemo.so", LIBRARY, ["--drop=sm_86"], "holds none of sm_86. It holds sm_75,"),
        ("libdemo.so", LIBRARY, ["--keep=sm_70"], "holds none of sm_70"),
        ("libdemo.so", LIBRARY, ["--drop=75", "--only=libx*"], "libx* matches no member"),
        ("libdemo.so", LIBRARY[:900], ["--drop=75"], "truncated"),
        ("libhost.so", elf({".text": b"x"}), ["--drop=75"], "holds no fatbin container"),
        ("signed.dll", SIGNED, ["--drop=75"], "cannot prune signed.dll: it is signed"),
        ("a.tar.gz", tarred({"liba.so": LIBRARY}, "gz"), ["--drop=75"], "is a tar.gz"),
        (
            "a.whl",
            zipped({"liba.so": LIBRARY, "a-1.dist-info/RECORD.jws": b"{}"}),
            ["--drop=75"],
            "is signed (a-1.dist-info/RECORD.jws)",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_pruned_is_refused(relcon, tmp_path, name, content, flags, cause):
    (tmp_path / name).write_bytes(content)

    assert cause in relcon.refuses("prune", name, *flags, "-o", "out")
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("output", [".", "symlink.whl", "hardlink.whl"])
def test_the_input_is_never_the_output(relcon, built, output):
    Path("symlink.whl").symlink_to(built)
    Path("hardlink.whl").hardlink_to(built)

    assert "is the input" in relcon.refuses("prune", built, "--drop", "75", "-o", output)


def test_a_full_disk_leaves_the_earlier_output(relcon, built, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    inspect(built)
    Path("out.whl").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)

    assert "No space left" in relcon.refuses("prune", built, "--drop", "75", "-o", "out.whl")
    assert sorted(tmp_path.iterdir()) == [built, tmp_path / "out.whl"]
    assert Path("out.whl").read_text() == "earlier"


def test_an_interrupt_leaves_no_output(built, tmp_path):
    pruning = plan_pruning(PROJECT, Target(), inspect(built), parse_codes("sm_75"))
    watcher = activity.Watcher(lambda step: "Packing" in step.label and watcher.cancelled.set())

    with InputArtifact(built) as source, activity.watched_by(watcher), pytest.raises(Cancelled):
        pruning.write(source, tmp_path / "out.whl")

    assert list(tmp_path.iterdir()) == [built]


def test_the_device_linker_takes_a_pruned_static_library(relcon, tmp_path):
    need("ar")
    source = compiled("sm_80,sm_90", "-dc", output="demo.o")
    subprocess.run(["ar", "rcs", "libdemo.a", source], check=True)

    relcon.json("prune", "libdemo.a", "--drop", "80", "-o", "libsmall.a")
    whole = ["-Xlinker=--whole-archive,libsmall.a,--no-whole-archive", "libsmall.a"]
    nvcc(tmp_path, "-arch=sm_90", "-shared", "--cudart=none", *whole, "-o", "liblinked.so")

    assert archs("libsmall.a") == {"libsmall.a": "sm_90"}
    assert "sm_80" not in archs("liblinked.so")["liblinked.so"]


NAMES = ["sm_75", "compute_75", "sm_90", "sm_90a", "sm_100f", "compute_120", "lto_90"]
code_lists = st.lists(st.sampled_from(NAMES), min_size=1, max_size=5)
hosts = {
    "libdemo.so": lambda code: elf({".nv_fatbin": code, ".data": noise(99)}),
    "libstock.so": lambda code: elf({".ldata": noise(33) + code + noise(7)}),
    "demo.dll": lambda code: pe({".text": noise(99), ".nv_fatbin": code}),
    "libdemo.a": lambda code: ar({"a.o": elf({".nv_fatbin": code}, file_type=1)}),
    "demo.fatbin": lambda code: code,
}


@given(st.lists(code_lists, min_size=1, max_size=4), code_lists, st.sampled_from(list(hosts)))
def test_inspecting_a_pruned_file_gives_what_was_kept(containers, others, name):
    drop = parse_codes(",".join([containers[0][0], *others]))
    content = hosts[name](b"".join(container(",".join(codes)) for codes in containers))
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.zip"), Path(folder, "out.zip")
        source.write_bytes(zipped({name: content}))

        pruning = plan_pruning(PROJECT, Target(), before := inspect(source), drop)
        with InputArtifact(source) as opened:
            pruning.write(opened, output, force=True)
        after = inspect(output)

    assert {arch: (code.entries, code.size) for arch, code in after.archs.items()} == {
        arch: (code.entries, code.size) for arch, code in before.archs.items() if arch not in drop
    }
