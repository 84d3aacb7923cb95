"""Fresh failures of the real linkers, nvcc, ptxas, nvlink, CMake and the loader."""

import subprocess
import sys

import pytest

from relcon.logs.causes import explain
from support.linking import attempt
from support.logs import ids, said
from support.nvcc import nvcc, nvcc_command
from support.repos import write
from support.tools import need

SOURCES = {
    "codec.c": "int state; int decode(void) { return state; }",
    "user.c": "int decode(void); int use(void) { return decode(); }",
    "main.c": "int use(void); int main(void) { return use(); }",
    "level.c": "int level = 1;",
    "plain.cpp": "namespace ops { int scale(int); } int main() { return ops::scale(1); }",
    "named.cpp": """
        namespace std { inline namespace __cxx11 { struct name {}; } }
        int load(std::name); int main() { return load({}); }
    """,
    "near.c": "extern int far; int main(void) { return far; }",
    "far.s": '.section .big,"aw",@nobits\n.skip 0x90000000\n.globl far\nfar: .long 0\n',
    "caller.cu": "__device__ int weigh(int); __global__ void run(int* p) { *p = weigh(1); }",
    "weigh.cu": "__device__ int weigh(int) { return 1; }",
    "hopper.ptx": ".version 8.0\n.target sm_90\n.entry k() { wgmma.fence.sync.aligned; }\n",
    "future.ptx": ".version 99.0\n.target sm_80\n",
    "warp.cu": "__global__ void sum(int* p) { *p = __reduce_add_sync(~0, *p); }",
    "tile.ptx": """
        .version 8.0
        .target sm_80
        .entry tile() { .shared .b8 rows[50176]; st.volatile.shared.b8 [rows], 1; }
    """,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("toolchains"), SOURCES)
    script = """
        gcc -fno-pic -c codec.c && ar rcs libcodec.a codec.o
        gcc -fPIC -c user.c main.c level.c plain.cpp named.cpp && cp level.o again.o
        gcc -c near.c far.s
    """
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    return folder


def failure(folder, *command):
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode != 0
    return explain(done.stdout)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize(
    ("arguments", "cause", "details"),
    [
        (
            "-shared user.o libcodec.a",
            "not-pic",
            {"library": "libcodec.a", "member": "codec.o", "symbol": "state"},
        ),
        ("-shared codec.o", "not-pic", {"object": "codec.o", "relocation": "R_X86_64_PC32"}),
        ("plain.o", "undefined-symbol", {"symbol": "ops::scale(int)", "referrer": "plain.o"}),
        ("named.o", "cxx-abi-mismatch", {"symbol": "load(std::__cxx11::name)"}),
        ("-shared level.o again.o", "duplicate-symbol", {"symbol": "level"}),
        ("near.o far.o", "relocation-overflow", {}),
        ("plain.o -lnowhere", "library-not-found", {"library": "nowhere"}),
        ("plain.o gone/libq.a", "library-not-found", {"library": "gone/libq.a"}),
    ],
)
def test_every_linker_is_understood(folder, linker, arguments, cause, details):
    need(f"ld.{linker}")
    (found,) = failure(folder, "gcc", f"-fuse-ld={linker}", *arguments.split())
    assert found.id == cause
    assert {name: found.details[name][0] for name in details} == details
    if cause == "duplicate-symbol":
        assert {*found.details["object"], *found.details["other"]} == {"level.o", "again.o"}


def test_the_arm_linker_is_understood(folder):
    compiler = need("aarch64-linux-gnu-g++")
    (found,) = failure(folder, compiler, "-x", "c", "-fno-pic", "-shared", "codec.c")
    assert (found.id, found.details["symbol"]) == ("not-pic", ("state",))


def test_the_loader_is_understood(folder, tmp_path):
    script = f"""
        gcc -shared -fPIC codec.c -o {tmp_path}/libdeep.so
        gcc -shared user.o -L{tmp_path} -ldeep -Wl,-rpath,{tmp_path} -o {tmp_path}/libuser.so
        gcc main.o -L{tmp_path} -luser -Wl,-rpath,{tmp_path} -o {tmp_path}/app
        gcc -shared level.o -o {tmp_path}/libdeep.so
    """
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    (found,) = failure(tmp_path, "./app")
    assert (found.id, found.details["symbol"]) == ("undefined-symbol", ("decode",))
    assert found.details["referrer"] == (f"{tmp_path}/libuser.so",)

    (tmp_path / "libdeep.so").unlink()
    for command in (["./app"], ["gcc", folder / "main.o", "-L.", "-luser"]):
        (found,) = failure(tmp_path, *command)
        assert (found.id, found.details["library"]) == ("missing-needed-library", ("libdeep.so",))


@pytest.fixture(scope="module")
def device_objects(folder):
    nvcc(folder, "-dc", "caller.cu", "weigh.cu")
    (folder / "twice.o").write_bytes((folder / "weigh.o").read_bytes())
    return folder


@pytest.mark.parametrize(
    ("arguments", "cause", "mentions"),
    [
        ("-arch=sm_20 -c weigh.cu", "unsupported-arch", ["sm_20"]),
        ("-cubin caller.cu", "device-undefined-symbol", ["weigh(int)"]),
        ("-dlink caller.o", "device-undefined-symbol", ["weigh(int)", "caller.o"]),
        ("-dlink caller.o weigh.o twice.o", "duplicate-symbol", ["weigh(int)", "twice.o"]),
        ("-nodlink caller.o weigh.o near.o", "missing-device-link", ["caller.cu", "weigh.cu"]),
        ("-arch=sm_90 -cubin hopper.ptx", "arch-feature", ["wgmma.fence", "sm_90"]),
        ("-arch=sm_80 -cubin future.ptx", "ptx-too-new", ["99.0"]),
        ("-arch=sm_75 -ptx warp.cu", "arch-feature", ["warp.cu:1", "__reduce_add_sync"]),
        ("-arch=sm_80 -cubin tile.ptx", "compile-error", ["tile", "1.0 KiB too much"]),
    ],
)
def test_nvcc_and_its_tools_are_understood(device_objects, arguments, cause, mentions):
    arguments = arguments.replace("near.o", "near.o -Xlinker --defsym=far=main")
    causes = failure(device_objects, *nvcc_command(), *arguments.split())
    assert ids(causes) == [cause]
    assert [mention for mention in mentions if mention not in said(causes)] == []


def test_a_missing_cmake_target_is_named(tmp_path):
    project = """
        cmake_minimum_required(VERSION 3.18)
        project(ops C)
        add_library(ops ops.c)
        target_link_libraries(ops CUDA::nvToolsExt)
    """
    write(tmp_path, {"CMakeLists.txt": project, "ops.c": ""})
    (found,) = failure(tmp_path, need("cmake"), "-B", "build")
    assert (found.id, found.culprits) == ("library-not-found", ("ops", "CUDA::nvToolsExt"))


def pip(folder, *arguments):
    options = ["--no-index", "--no-build-isolation", "--target", "site"]
    status, log = attempt(folder, sys.executable, "-m", "pip", "install", *options, *arguments)
    assert status
    return explain(log.encode())


def test_pip_refuses_a_wheel_for_another_system(tmp_path):
    write(tmp_path, {"quartz-2.1-cp312-cp312-win_amd64.whl": b""})
    (cause,) = pip(tmp_path, "quartz-2.1-cp312-cp312-win_amd64.whl")
    assert (cause.id, cause.culprits) == ("wheel-tag", ("quartz-2.1-cp312-cp312-win_amd64.whl",))


def test_the_last_words_of_a_backend_are_quoted_and_not_pips(tmp_path):
    project = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n'
    backend = "def build_wheel(*_, **__):\n    raise SystemExit('no licence for quartz')\n"
    write(tmp_path, {"pyproject.toml": project, "own.py": backend})
    (cause,) = pip(tmp_path, ".")
    assert cause.summary.startswith("no licence for quartz (the last output;")
