"""PTX that a program hands to the driver as text."""

import pytest

from relcon.artifacts.inspection import inspect
from support.fatbins import compiled, elf, library, noise, pe, wheel
from support.packages import built, verdicts


def module(target="sm_80", version="7.0", kind="entry", lines=1):
    body = "\tst.global.u32 [%rd1], %r1;\n" * lines
    head = f".version {version}\n.target {target}\n.address_size 64\n"
    return f"{head}.visible .{kind} fill()\n{{\n{body}}}".encode()


def embedding(folder, text, members=(), **options):
    return wheel(folder, {"demo/_core.so": elf({".rodata": text}), **dict(members)}, **options)


def bare(path):
    return {str(a): (code.entries, code.size) for a, code in inspect(path).bare_cubins.items()}


@pytest.mark.parametrize("between", [b"\0", b"\nno value in {}"], ids=["C", "Rust"])
@pytest.mark.parametrize("lines", [1, 30_000])
def test_each_module_is_measured_from_its_version_to_its_last_brace(tmp_path, between, lines):
    first, second = module(lines=lines), module("sm_90a")
    path = embedding(tmp_path, between.join([noise(999), first, first, second, noise(999)]))
    assert bare(path) == {"compute_80": (2, 2 * len(first)), "compute_90a": (1, len(second))}


@pytest.mark.parametrize("text", [module(kind="func"), module("sm_%d"), b".version 7.0"])
def test_a_compilers_templates_and_helpers_are_not_device_code(tmp_path, text):
    assert bare(embedding(tmp_path, text + b"\0.entry x\n}")) == {}


def test_a_ptx_file_from_nvcc_gives_its_arch_and_kernels(relcon):
    path = compiled("compute_80", "-ptx", output="demo.ptx")
    assert list(bare(path)) == ["compute_80"]
    assert "fill" in [row["name"] for row in relcon.json("inspect", path, "--by", "kernel")["rows"]]


@pytest.mark.parametrize("bundled", [{}, {"demo/libcublas.so.12": library("sm_75,sm_80")}])
def test_gpus_are_judged_by_it_and_not_by_a_bundled_library(relcon, tmp_path, bundled):
    path = embedding(tmp_path, module(version="8.4"), bundled)
    check = ("check", path, "--select", "no-device-code,gpu-unsupported,driver-unsupported")

    assert relcon(*check, "--gpu", "A100", "--driver", "550").status == 0
    assert relcon(*check, "--gpu", "A100", "--driver", "535").status == 1
    [finding] = relcon.json(*check, "--gpu", "T4", status=1)["findings"]
    assert finding["message"] == "T4 (7.5) has no code to run"


def test_a_newer_target_loses_gpus(relcon, tmp_path):
    old = embedding(tmp_path, module("sm_75"))
    new = embedding(tmp_path, module("sm_80"), version="1.1")
    assert relcon.json("diff", old, new)["gpus_lost"] == ["T4", "RTX 2080"]


def test_an_old_version_of_ptx_names_its_toolkit_and_contradicts_no_wheel_name(relcon, tmp_path):
    text = module("sm_75", "6.3").decode().replace("\n", "\\n")
    members = {"demo/libdemo.so": built(f'const char *ptx = "{text}";')}
    path = wheel(tmp_path, members, name="demo_cu12")
    assert relcon.json("gpus", path)["cuda"] == "10.0"
    assert verdicts(relcon, path, rule="mixed-cuda-majors") == []


def test_a_sample_among_the_tests_is_not_the_wheels_code(tmp_path):
    assert bare(wheel(tmp_path, {"demo/tests/data/sample.ptx": module()})) == {}


def test_text_in_a_dll_needs_a_windows_driver(relcon, tmp_path):
    path = wheel(tmp_path, {"demo/core.dll": pe({".rdata": module(version="8.0")})})
    assert "527.41" in relcon("gpus", path, "--gpu", "A100").out
