import pytest

from relcon.checks.runner import CheckRequest, check
from relcon.project import Project
from relcon.release.model import Release
from support.repos import write

OLD = "cufft_static_nocallback"
LINK = f"target_link_libraries(lib CUDA::{OLD})"


@pytest.mark.parametrize(
    ("path", "text", "severity"),
    [
        ("CMakeLists.txt", LINK, "error"),
        ("CMakeLists.txt", f"if(STATIC)\n{LINK}\nendif()", "warning"),
        ("CMakeLists.txt", f"if(CUDAToolkit_VERSION VERSION_LESS 13.0)\n{LINK}\nendif()", None),
        ("CMakeLists.txt", f"if(CUDA_VERSION VERSION_LESS 12.0)\nelse()\n{LINK}\nendif()", "error"),
        ("CMakeLists.txt", f"if(TARGET CUDA::{OLD})\n{LINK}\nendif()", None),
        ("CMakeLists.txt", f'# {LINK}\nmessage("{OLD}")', None),
        ("CMakeLists.txt", "find_library(NVTX nvToolsExt)", "warning"),
        ("Makefile", "LDLIBS += -lnvToolsExt\n", "error"),
        ("Makefile", "lib.so: a.o\n\t$(CXX) -o $@ a.o -lnvToolsExt\n", "error"),
        ("Makefile", "HEADERS = nvtx3/nvToolsExt.h\n", None),
        ("build.sh", f"g++ a.o $CUDA_HOME/lib64/lib{OLD}.a\n", "error"),
        ("Dockerfile", f"FROM builder\nRUN g++ a.o -l{OLD}\n", "error"),
        ("build.sh", "DEPS=(libcudart.so.12)\n", "warning"),
        ("build.sh", "case $CUDA_VERSION in\n12.*) cp libcudart.so.12 out;;\nesac\n", None),
        ("pack.bat", "copy %CUDA_PATH%\\bin\\cublas64_12.dll out\n", "warning"),
        ("pack.py", 'names = ["cublas64_12.dll", "cublas64_13.dll"]\n', None),
        ("build_cu128.sh", "cp /usr/lib/libcudart.so.12 out\n", None),
        ("load.py", 'NAMES = ["libcudart.so.13", "libcudart.so.12"]\n', None),
        ("setup.py", 'setup(ext_modules=[Extension("a", libraries=["nvToolsExt"])])\n', "warning"),
        ("a.py", 'path = "/usr/local/cuda/lib64/libcudart.so.12"\n', "warning"),
        ("README.md", f"Link -l{OLD}\n", None),
    ],
)
def test_a_removed_library_is_flagged_where_the_toolkit_would_meet_it(
    relcon, tmp_path, path, text, severity
):
    write(tmp_path, {path: text})
    arguments = ("check", "--select", "removed-library", "--cuda")
    findings = relcon.json(*arguments, "13.0", status=int(severity == "error"))["findings"]
    assert [finding["severity"] for finding in findings] == [severity] * bool(severity)
    assert relcon.json(*arguments, "12.8")["findings"] == []


def test_with_no_toolkit_known_it_is_skipped(relcon, tmp_path):
    write(tmp_path, {"CMakeLists.txt": LINK})
    (skipped,) = relcon.json("check", "--select", "removed-library", status=2)["skipped"]
    assert "no toolkit is known" in skipped["why"]


def test_the_remedy_renames_the_library_and_the_fix_names_the_device_link(tmp_path):
    write(tmp_path, {"CMakeLists.txt": LINK, "relcon.toml": '[targets.wheel]\ncuda = "13.0"'})
    (finding,) = check(
        Release.of(Project.open(tmp_path)), CheckRequest(select=["removed-library"])
    ).findings
    assert "device link" in finding.fix
    assert finding.remedy().edits[0].after == b"target_link_libraries(lib CUDA::cufft_static)"
