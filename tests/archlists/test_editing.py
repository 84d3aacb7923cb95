import pytest
from hypothesis import given
from hypothesis import strategies as st

from relcon.errors import RelconError
from support.lists import Tree, text

G = "-gencode=arch=compute_{0},code=sm_{0}".format

# A file, the codes of one entry, and the file without that entry.
ROUND_TRIPS = [
    ("a.cmake", "set(CUDAARCHS 70 75 80)", "sm_75,compute_75", "set(CUDAARCHS 70 80)"),
    ("a.cmake", 'set(CUDAARCHS "70-real;80") # 70', "sm_70", 'set(CUDAARCHS "80") # 70'),
    ("a.cmake", "set(CUDAARCHS 90 80 75)", "sm_80,compute_80", "set(CUDAARCHS 90 75)"),
    ("a.cmake", "set(CUDAARCHS 75 80)", "compute_80", "set(CUDAARCHS 75 80-real)"),
    ("a.cmake", "set(CUDAARCHS 75 80)", "sm_75", "set(CUDAARCHS 75-virtual 80)"),
    (
        "a.cmake",
        "set(CUDAARCHS\r\n\t70-real\r\n\t80-real\r\n)",
        "sm_80",
        "set(CUDAARCHS\r\n\t70-real\r\n)",
    ),
    ("a.sh", "export MY_SMS='7.5 8.0 9.0'\n", "90", "export MY_SMS='7.5 8.0'\n"),
    ("a.sh", "TORCH_CUDA_ARCH_LIST=9.0+PTX", "compute_90", "TORCH_CUDA_ARCH_LIST=9.0"),
    ("a.sh", r"cmake -DCUDAARCHS=70-real\;75-real\;80", "sm_75", r"cmake -DCUDAARCHS=70-real\;80"),
    ("a.sh", f"nvcc -O3 {G(75)} {G(80)} k.cu", "sm_75", f"nvcc -O3 {G(80)} k.cu"),
    (
        "a.sh",
        "clang++ --offload-arch=sm_75 --offload-arch=sm_80 --offload-arch=gfx90a k.cu",
        "sm_75",
        "clang++ --offload-arch=sm_80 --offload-arch=gfx90a k.cu",
    ),
    (
        "a.py",
        'cc = ["--cuda-gpu-arch=sm_75", "--cuda-gpu-arch=sm_80"]',
        "sm_80",
        'cc = ["--cuda-gpu-arch=sm_75"]',
    ),
    ("a.bat", "set MY_SMS=7.5;8.0;8.6\r\n", "sm_86", "set MY_SMS=7.5;8.0\r\n"),
    (
        "Makefile",
        f"GEN = {G(70)} \\\n\t{G(75)} \\\n\t{G(80)}\n",
        "sm_80",
        f"GEN = {G(70)} \\\n\t{G(75)}\n",
    ),
    ("setup.py", "CUDA_ARCHS = ['7.5', '8.0']", "sm_75", "CUDA_ARCHS = ['8.0']"),
    (
        "setup.py",
        'nv = [\n    "-O3",\n    "-gencode", "arch=compute_75,code=sm_75",\n'
        '    "-gencode", "arch=compute_80,code=sm_80",\n]',
        "sm_80",
        'nv = [\n    "-O3",\n    "-gencode", "arch=compute_75,code=sm_75",\n]',
    ),
    (
        "setup.py",
        'nv.append("-gencode")\nnv.append("arch=compute_75,code=sm_75")\n'
        'nv.append("-gencode")\nnv.append("arch=compute_80,code=sm_80")\n',
        "sm_80",
        'nv.append("-gencode")\nnv.append("arch=compute_75,code=sm_75")\n',
    ),
    (
        "setup.py",
        'sms = [("compute_80", "sm_80"), ("compute_86", "sm_86"), "compute_89"]',
        "sm_86",
        'sms = [("compute_80", "sm_80"), "compute_89"]',
    ),
    ("Dockerfile", 'ARG sm_list="7.5 8.0 8.9"\n', "sm_75", 'ARG sm_list="8.0 8.9"\n'),
    ("a.yml", "\ufeffcuda_archs: 75;80;90 # 80", "sm_80", "\ufeffcuda_archs: 75;90 # 80"),
    ("a.yml", "cuda_archs:\n  - '7.5'\n  - '8.0'\n", "sm_80", "cuda_archs:\n  - '7.5'\n"),
    ("a.toml", 'cuda-archs = ["75", "80", "90"]', "sm_80", 'cuda-archs = ["75", "90"]'),
    (
        ".bazelrc",
        "build --repo_env=TF_CUDA_COMPUTE_CAPABILITIES=sm_75,compute_90",
        "compute_90",
        "build --repo_env=TF_CUDA_COMPUTE_CAPABILITIES=sm_75,sm_90",
    ),
]


@pytest.mark.parametrize(("path", "before", "codes", "after"), ROUND_TRIPS)
def test_removing_an_entry_then_adding_it_restores_the_bytes(tmp_path, path, before, codes, after):
    tree = Tree(tmp_path, {path: before.encode()})
    tree.edit(remove=codes)
    assert tree.read(path) == after
    tree.edit(add=codes)
    assert tree.read(path) == before


@given(
    st.sets(st.sampled_from(["5.0", "6.1", "7.5", "8.6", "9.0a", "12.0"]), min_size=3), st.data()
)
def test_any_entry_of_a_sorted_list_comes_back_where_it_was(tmp_path_factory, entries, data):
    words = sorted(entries, key=lambda word: float(word.rstrip("a")))
    joint = data.draw(st.sampled_from([";", " ", "; "]))
    before = f'export TORCH_CUDA_ARCH_LIST="{joint.join(words)}"  # caf\udce9\r\n'
    content = before.encode(errors="surrogateescape")
    tree, word = (
        Tree(tmp_path_factory.mktemp("t"), {"a.sh": content}),
        data.draw(st.sampled_from(words)),
    )
    tree.edit(remove=word)
    assert tree.read("a.sh") == before.replace(
        joint.join(words), joint.join(w for w in words if w != word)
    )
    tree.edit(add=word)
    assert tree.read("a.sh") == before


@pytest.mark.parametrize(
    ("path", "before", "edit", "after"),
    [
        ("a.sh", "CUDAARCHS=80 make", {"add": "90"}, 'CUDAARCHS="80;90-real" make'),
        (
            "a.yml",
            'run: "CUDAARCHS=80 make"',
            {"add": "90"},
            "run: \"CUDAARCHS='80;90-real' make\"",
        ),
        (
            ".bazelrc",
            "build --repo_env=TF_CUDA_COMPUTE_CAPABILITIES=sm_90,compute_90",
            {"remove": "compute_90"},
            "build --repo_env=TF_CUDA_COMPUTE_CAPABILITIES=sm_90",
        ),
        ("a.sh", 'A="-DCUDAARCHS=80"', {"add": "90"}, 'A="-DCUDAARCHS=80;90-real"'),
        ("a.sh", "nvcc -arch=sm_80 k.cu", {"add": "90"}, f"nvcc -arch=sm_80 {G(90)} k.cu"),
        ("a.sh", "nvcc -arch=sm_80 k.cu", {"remove": "compute_80"}, f"nvcc {G(80)} k.cu"),
        (
            "a.cmake",
            "set_target_properties(k PROPERTIES CUDA_ARCHITECTURES 80)",
            {"add": "90"},
            'set_target_properties(k PROPERTIES CUDA_ARCHITECTURES "80;90-real")',
        ),
        (
            "a.cmake",
            "set(CUDAARCHS\n  70 # Volta\n  75 # Turing\n  80)",
            {"remove": "75"},
            "set(CUDAARCHS\n  70 # Volta\n  80)",
        ),
        (
            "a.py",
            'CUDA_ARCHS = [\n    "7.0",  # Volta\n    "7.5",\n]',
            {"remove": "75"},
            'CUDA_ARCHS = [\n    "7.0",  # Volta\n]',
        ),
        (
            "a.py",
            'CUDA_ARCHS = [\n    "7.0",\n    "7.5",  # Turing\n]',
            {"add": "80"},
            'CUDA_ARCHS = [\n    "7.0",\n    "7.5",  # Turing\n    "8.0",\n]',
        ),
        (
            "a.py",
            f'nv = ["{G(80)}"]\nif cuda >= V("11.8"):\n    nv.append("{G(90)}")\nbuild(nv)\n',
            {"remove": "90"},
            f'nv = ["{G(80)}"]\nbuild(nv)\n',
        ),
        (
            "a.py",
            f'nv = ["-O3", "{G(70)}"]\nnv += ["{G(80)}"]\n',
            {"remove": "70"},
            f'nv = ["-O3"]\nnv += ["{G(80)}"]\n',
        ),
        (
            "a.sh",
            'TORCH_CUDA_ARCH_LIST="Pascal;7.5"',
            {"remove": "60"},
            'TORCH_CUDA_ARCH_LIST="6.1+PTX;7.5"',
        ),
    ],
)
def test_an_edit_keeps_the_file_valid(tmp_path, path, before, edit, after):
    tree = Tree(tmp_path, {path: before.encode()})
    tree.edit(**edit)
    assert tree.read(path) == after


CASE = """
    TORCH_CUDA_ARCH_LIST="5.0;7.5"
    case $CUDA_VERSION in
      12.6) TORCH_CUDA_ARCH_LIST="$TORCH_CUDA_ARCH_LIST;9.0+PTX" ;;
      12.8) TORCH_CUDA_ARCH_LIST+=";9.0;12.0+PTX" ;;
      12.9|13.0) TORCH_CUDA_ARCH_LIST="7.5;12.0+PTX" ;;
    esac
"""


def changed_lines(planned):
    return [
        line[1:].strip() for line in planned.change.diff.splitlines() if line[:2] in ("+ ", "+T")
    ]


def test_a_branch_gets_its_own_list_when_the_base_is_shared(tmp_path):
    tree = Tree(tmp_path, {"build.sh": CASE})
    assert changed_lines(tree.plan(remove="50", cuda="12.8")) == [
        '12.8) TORCH_CUDA_ARCH_LIST="7.5;9.0;12.0+PTX" ;;'
    ]
    assert changed_lines(tree.plan(add="60", cuda="12.6")) == [
        '12.6) TORCH_CUDA_ARCH_LIST="$TORCH_CUDA_ARCH_LIST;6.0;9.0+PTX" ;;'
    ]


def test_a_cmake_append_becomes_a_list_of_its_own(tmp_path):
    lists = """
        set(CUDAARCHS 50 75)
        if(CUDA_VERSION VERSION_EQUAL 12.8)
          list(APPEND CUDAARCHS 120)
        endif()
    """
    planned = Tree(tmp_path, {"a.cmake": lists}).plan(remove="50", cuda="12.8")
    assert changed_lines(planned) == ["set(CUDAARCHS 75 120)"]


def test_a_make_branch_lets_go_of_a_shared_fragment(tmp_path):
    makefile = f"OLD = {G(50)}\nNEW = {G(90)}\nifeq ($(CUDA),12.8)\n  GEN = $(OLD) $(NEW)\nelse\n"
    tree = Tree(tmp_path, {"Makefile": makefile + "  GEN = $(OLD) $(NEW)\nendif\n"})
    assert changed_lines(tree.plan(remove="50", cuda="12.8")) == ["GEN = $(NEW)"]


def test_a_list_for_every_toolkit_is_left_alone_with_a_warning(tmp_path):
    tree = Tree(tmp_path, {"build.sh": CASE, "a.cmake": "set(CUDAARCHS 50 75)"})
    planned = tree.plan(remove="50", cuda="12.8")
    assert planned.change.paths == {"build.sh"}
    assert "also serves CUDA 12.6, 12.9, 13.0" in planned.findings[-1].message


def test_a_cpu_can_be_edited_alone(tmp_path):
    script = (
        'CUDAARCHS="70;80"\nif [ $(uname -m) = aarch64 ]; then\n  CUDAARCHS="$CUDAARCHS;90"\nfi'
    )
    planned = Tree(tmp_path, {"a.sh": script}).plan(remove="70", cpu="aarch64")
    assert changed_lines(planned) == ['CUDAARCHS="80;90"']


def test_an_arch_is_added_only_where_the_toolkit_can_build_it(tmp_path):
    tree = Tree(tmp_path, {"build.sh": CASE})
    assert changed_lines(tree.plan(add="121")) == [
        '12.9|13.0) TORCH_CUDA_ARCH_LIST="7.5;12.0+PTX;12.1" ;;'
    ]
    assert changed_lines(tree.plan(add="80")) == [
        'TORCH_CUDA_ARCH_LIST="5.0;7.5;8.0"',
        '12.9|13.0) TORCH_CUDA_ARCH_LIST="7.5;8.0;12.0+PTX" ;;',
    ]


def test_a_default_that_branches_override_takes_an_added_arch_too(tmp_path):
    script = 'MY_SMS="75 90"\n[[ $CUDA == 13.* ]] && MY_SMS="90"'
    tree = Tree(tmp_path, {"a.sh": script})
    tree.edit(add="80")
    assert tree.read("a.sh") == 'MY_SMS="75 80 90"\n[[ $CUDA == 13.* ]] && MY_SMS="80 90"'


def test_a_named_line_is_edited_whatever_the_other_branches_hold(tmp_path):
    script = 'if [[ $CUDA == 10.2 ]]; then\n  MY_SMS="35 90"\nelse\n  MY_SMS=90\nfi'
    planned = Tree(tmp_path, {"a.sh": script}).plan(add="50", remove="90", sites=["a.sh:2"])
    assert changed_lines(planned) == ['MY_SMS="35 50"']


def test_the_forward_ptx_moves_when_only_its_sass_goes_and_is_missed_when_it_goes(tmp_path):
    tree = Tree(tmp_path, {"a.sh": 'TORCH_CUDA_ARCH_LIST="7.5;8.6;9.0+PTX"'})
    moved = tree.plan(remove="sm_90")
    assert changed_lines(moved) == ['TORCH_CUDA_ARCH_LIST="7.5;8.6+PTX"']
    assert "now run only by JIT: H100" in moved.findings[0].message
    assert "start from compute_86, not compute_90" in moved.findings[1].message
    lost = tree.plan(remove="90").findings[-1]
    assert (lost.rule, lost.severity) == ("no-forward-ptx", "warning")
    assert "arch add compute_86" in lost.fix


def test_subsets_and_other_peoples_files_change_only_when_named(tmp_path):
    files = {
        "CMakeLists.txt": 'set(CUDAARCHS 75 80)\npick_archs(FAST_SMS "7.5;8.0" "${CUDAARCHS}")',
        "third_party/k/build.sh": 'CUDAARCHS="75;80"',
        "generated-ci.yml": "CUDAARCHS: 75;80",
    }
    tree = Tree(tmp_path, files)
    assert tree.plan(remove="75").change.paths == {"CMakeLists.txt"}
    assert '"7.5;8.0"' in tree.plan(remove="75", sites=["*"]).change.edits[0].after.decode()
    tree.edit(
        remove="75", sites=["CMakeLists.txt:2", "third_party/k/build.sh", "generated-ci.yml:1"]
    )
    assert tree.sites() == ["1 list 75 80 /75 /80", "2 subset 80 /?", *["1 list 80 /80"] * 2]


def test_a_named_line_is_the_only_one_to_change(tmp_path):
    planned = Tree(tmp_path, {"build.sh": CASE}).plan(remove="90", sites=["build.sh:4"])
    assert changed_lines(planned) == ['12.8) TORCH_CUDA_ARCH_LIST+=";12.0+PTX" ;;']


def test_a_computed_list_is_edited_only_in_its_literal_part(tmp_path):
    files = {"a.sh": 'CUDAARCHS="75;$(extra)"', "b.sh": "CUDAARCHS=native"}
    tree = Tree(tmp_path, files)
    assert b'"75;80-real;$(extra)"' in tree.plan(add="80").change.edits[0].after
    with pytest.raises(RelconError, match=r"no entry to edit: `native` at b.sh:1"):
        tree.plan(remove="80", sites=["b.sh"])


FILTERED = """
    foreach(each IN LISTS WANTED)
      if(each LESS 100)
        list(APPEND OLDER_CUDA_ARCHS "${each}")
      endif()
    endforeach()
    list(APPEND OLDER_CUDA_ARCHS 86-real 89-virtual)
    set_target_properties(k PROPERTIES CUDA_ARCHITECTURES "${OLDER_CUDA_ARCHS}")
"""


@pytest.mark.parametrize("edit", [{"add": "120"}, {"remove": "89"}])
def test_a_fragment_of_a_computed_list_changes_only_when_named(tmp_path, edit):
    tree = Tree(tmp_path, {"k.cmake": FILTERED})
    with pytest.raises(RelconError, match=r"k.cmake:6 only adds to a list that code computes"):
        tree.plan(**edit)
    assert tree.plan(**edit, sites=["k.cmake:6"]).change


@pytest.mark.parametrize(
    ("edit", "after"), [({"add": "120"}, "80 89 120-real"), ({"remove": "89"}, "80")]
)
def test_the_list_that_a_loop_filters_changes_and_its_patch_does_not(tmp_path, edit, after):
    tree = Tree(tmp_path, {"k.cmake": "set(WANTED 80 89)\n" + text(FILTERED)})
    findings = tree.plan(**edit).findings
    tree.edit(**edit)
    assert tree.read("k.cmake") == f"set(WANTED {after})\n" + text(FILTERED)
    warned = "Add `--site k.cmake:7` to change it." in (finding.fix for finding in findings)
    assert warned == ("remove" in edit)


def test_flags_that_another_list_asks_for_take_no_other_arch(tmp_path):
    flags = f'if "80" in archs:\n    nv += ["{G(80)}"]\nif "90" in archs:\n    nv += ["{G(90)}"]\n'
    tree = Tree(tmp_path, {"setup.py": f'CUDA_ARCHS = "80;90"\n{flags}'})
    (missed,) = tree.plan(add="86").findings
    tree.edit(add="86")
    assert tree.read("setup.py") == f'CUDA_ARCHS = "80;86;90"\n{flags}'
    assert (missed.line, missed.severity) == (3, "error")


HALF_A_FLAG = """
    nv.append("-gencode")
    if family:
        nv.append("arch=compute_100f,code=sm_100")
    else:
        nv.append("arch=compute_100,code=sm_100")
"""


@pytest.mark.parametrize(
    ("path", "script", "line"),
    [
        ("setup.py", HALF_A_FLAG, 5),
        ("a.sh", 'NV="-gencode"\nNV="$NV arch=compute_100,code=sm_100"', 2),
    ],
)
def test_an_entry_whose_gencode_stands_apart_stays_one_entry(tmp_path, path, script, line):
    tree = Tree(tmp_path, {path: script})
    for edit in ({"add": "86"}, {"remove": "100", "sites": [f"{path}:{line}"]}):
        with pytest.raises(RelconError, match="is a single arch"):
            tree.plan(**edit)


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("Makefile", "GPU_ARCH ?= sm_80\nk:\n\tnvcc -arch=$(GPU_ARCH) k.cu"),
        ("a.sh", "GPU_ARCH=80\nnvcc -gencode arch=compute_$GPU_ARCH,code=sm_$GPU_ARCH k.cu"),
    ],
)
def test_a_variable_that_fills_one_flag_takes_no_second_arch(tmp_path, path, script):
    with pytest.raises(RelconError, match=f"{path}:1 is a single arch"):
        Tree(tmp_path, {path: script}).plan(add="90")


def test_half_a_flag_does_not_hold_up_the_other_lists(tmp_path):
    planned = Tree(tmp_path, {"setup.py": HALF_A_FLAG, "a.sh": "CUDAARCHS=80"}).plan(add="86")
    assert planned.change.paths == {"a.sh"}
    assert "is a single arch" in planned.findings[0].message


def test_lists_that_a_function_returns_together_are_each_edited(tmp_path):
    script = f"""
        def flags():
            nvcc = ["{G(80)}"]
            clang = ["--cuda-gpu-arch=sm_80"]
            return nvcc, clang
    """
    assert changed_lines(Tree(tmp_path, {"a.py": script}).plan(add="90")) == [
        f'nvcc = ["{G(80)}", "{G(90)}"]',
        'clang = ["--cuda-gpu-arch=sm_80", "--cuda-gpu-arch=sm_90"]',
    ]


def test_a_new_flag_goes_beside_a_whole_one(tmp_path):
    tree = Tree(tmp_path, {"setup.py": f'nv = ["{G(80)}"]\n' + text(HALF_A_FLAG)})
    tree.edit(add="120")
    assert tree.read("setup.py") == f'nv = ["{G(80)}", "{G(120)}"]\n' + text(HALF_A_FLAG)


def test_values_that_each_get_their_gencode_later_are_edited(tmp_path):
    code = "arch=compute_{0},code=sm_{0}".format
    tree = Tree(tmp_path, {"setup.py": f'codes = ["{code(75)}", "{code(80)}"]'})
    tree.edit(add="90", remove="75")
    assert tree.read("setup.py") == f'codes = ["{code(80)}", "{code(90)}"]'


def test_a_keyword_is_spelled_out_to_take_another_arch(tmp_path):
    tree = Tree(tmp_path, {"a.cmake": "set(CUDAARCHS all-major)"})
    tree.edit(add="75", remove="50,60,70", cuda="12.6")
    assert tree.read("a.cmake") == "set(CUDAARCHS 75-real 80-real 90)"


def test_a_list_is_never_left_empty(tmp_path):
    with pytest.raises(RelconError, match=r"would leave the list at a.sh:1 empty"):
        Tree(tmp_path, {"a.sh": "CUDAARCHS=80"}).plan(remove="80")


def test_an_edit_that_would_break_a_cut_by_position_is_refused(tmp_path):
    script = 'CUDAARCHS="61;89"\nCUDAARCHS="75;${CUDAARCHS/61;/}"'
    with pytest.raises(RelconError, match="did not say what was asked"):
        Tree(tmp_path, {"a.sh": script}).plan(remove="89")


@pytest.mark.parametrize("test", ["[ $CUDA_VERSION = $OLDEST ]", "have_cuda_12", "newer_than 12.4"])
def test_an_edit_for_one_toolkit_keeps_out_of_a_branch_that_may_be_anothers(tmp_path, test):
    script = f'if {test}; then CUDAARCHS="70;80"; else CUDAARCHS="80;90"; fi'
    tree = Tree(tmp_path, {"a.sh": script})
    with pytest.raises(RelconError, match="cannot tell which toolkits meet"):
        tree.plan(add="120", cuda="13.0")
    assert tree.plan(remove="70").change

    planned = Tree(tmp_path, {"b.sh": "CUDAARCHS=80"}).plan(add="120", cuda="13.0")
    assert planned.change.paths == {"b.sh"}
    assert "left as it is" in planned.findings[0].message


def test_an_entry_that_stands_for_another_lists_arch_takes_no_neighbour(tmp_path):
    script = """
        foreach(a ${WANTED})
          if(a STREQUAL "80")
            list(APPEND TORCH_CUDA_ARCH_LIST "8.0")
          elseif(a STREQUAL "90")
            list(APPEND TORCH_CUDA_ARCH_LIST "9.0")
          endif()
        endforeach()
    """
    with pytest.raises(RelconError, match="only for builds that ask for its GPUs"):
        Tree(tmp_path, {"a.cmake": script}).plan(add="120")


def test_a_path_with_a_keyword_does_not_keep_the_others_from_an_edit(tmp_path):
    script = "if(MINE)\n  set(CUDA_ARCHS Auto)\nelse()\n  set(CUDA_ARCHS 75 80)\nendif()\n"
    tree = Tree(tmp_path, {"a.cmake": script})
    tree.edit(add="90")
    assert tree.read("a.cmake") == script.replace("80", "80 90")


def test_an_entry_is_not_quoted_together_with_its_neighbours_to_get_past_a_filter(tmp_path):
    script = """
        set(CUDA_ARCHS 75 86 90)
        foreach(a ${CUDA_ARCHS})
          if(a LESS 80)
            list(REMOVE_ITEM CUDA_ARCHS ${a})
          endif()
        endforeach()
    """
    with pytest.raises(RelconError, match="cannot be edited safely"):
        Tree(tmp_path, {"a.cmake": script}).plan(add="70", cuda="12.8")


def test_a_family_is_not_added_beside_its_own_arch(tmp_path):
    with pytest.raises(RelconError, match="nvcc rejects sm_120f beside that"):
        Tree(tmp_path, {"a.cmake": "set(CUDAARCHS 90 120)"}).plan(add="120f")


def test_numbers_that_two_loops_make_ptx_of_get_one_new_entry(tmp_path):
    script = text("""
        set(MY_CUDA_ARCHS 75 86)
        foreach(a IN LISTS MY_CUDA_ARCHS)
          list(APPEND VIRTUAL "${a}-virtual")
          target_compile_options(old PRIVATE -gencode "arch=compute_${a},code=compute_${a}")
        endforeach()
        set_target_properties(new PROPERTIES CUDA_ARCHITECTURES "${VIRTUAL}")
    """)
    tree = Tree(tmp_path, {"CMakeLists.txt": script})
    assert tree.effective("12.8") == ["/75 /86"] * 2
    assert not tree.edit(add="90").change.omissions
    assert tree.read("CMakeLists.txt") == script.replace("86", "86 90")


def test_a_new_arch_goes_to_the_rows_that_can_build_it(tmp_path):
    workflow = text("""
        jobs:
          a:
            strategy:
              matrix:
                torch-cuda: [{cuda: "12.6", short: cu126}, {cuda: "13.0", short: cu130}]
            steps:
              - run: |
                  if [ "${{ matrix.torch-cuda.short }}" = cu130 ]; then
                    export TORCH_CUDA_ARCH_LIST="8.0;9.0"
                  else
                    export TORCH_CUDA_ARCH_LIST="7.0;8.0"
                  fi
    """)
    tree = Tree(tmp_path, {".github/workflows/a.yml": workflow})
    assert not tree.edit(add="120").change.omissions
    assert tree.read(".github/workflows/a.yml") == workflow.replace("9.0", "9.0;12.0")


def test_a_list_with_too_many_paths_is_not_said_to_lack_an_arch(tmp_path):
    cuts = "".join(f'if [ -n "$A{n}" ]; then F="${{F% *}}"; fi\n' for n in range(7))
    script = f'F=""\nif [ -n "$B" ]; then F="-arch=sm_$(detect)"; fi\n{cuts}'
    with pytest.raises(RelconError, match="more than 64 paths"):
        Tree(tmp_path, {"a.sh": script}).plan(remove="70")


def test_a_variable_that_is_named_after_its_arch_takes_no_other(tmp_path):
    offers = "".join(f"GENCODE_SM{n} := {G(n)}\n" for n in (35, 80, 90))
    script = offers + "GENCODE_FLAGS := $(GENCODE_SM80) $(GENCODE_SM90)"
    tree = Tree(tmp_path, {"Makefile": script})
    assert tree.effective() == ["80 90"]
    tree.edit(add="120")
    assert tree.read("Makefile") == f"{script} {G(120)}"


def test_numbers_that_go_both_to_cmake_and_into_flags_stay_bare(tmp_path):
    script = text("""
        set(MY_CUDA_CC_DEFAULTS "80;90")
        set(MY_CUDA_CC ${MY_CUDA_CC_DEFAULTS} CACHE STRING "")
        foreach(cc ${MY_CUDA_CC})
          list(APPEND CUDA_CC_FLAGS -gencode=arch=compute_${cc},code=sm_${cc})
        endforeach()
        set_target_properties(a PROPERTIES CUDA_ARCHITECTURES "${MY_CUDA_CC}")
    """)
    tree = Tree(tmp_path, {"CMakeLists.txt": script})
    assert not tree.edit(add="120").change.omissions
    assert tree.read("CMakeLists.txt") == script.replace("90", "90;120")


def test_a_list_that_is_named_after_its_one_arch_is_passed_over(tmp_path):
    script = "set(CUDAARCHS 80 90)\nset(GEMM_SM90_ARCHS 90)\nadd(${GEMM_SM90_ARCHS})\n"
    tree = Tree(tmp_path, {"CMakeLists.txt": script})
    assert all(each.is_doubtful for each in tree.edit(add="120").change.omissions)
    assert tree.read("CMakeLists.txt") == script.replace("80 90", "80 90 120-real")


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("Makefile", f"SM75 := {G(75)}\nSM80 := {G(80)}\nNVCCFLAGS := -O3 $(SM75) $(SM80)"),
        ("setup.py", f"SM75 = ['{G(75)}']\nSM80 = ['{G(80)}']\nnvcc_flags = SM75 + SM80"),
    ],
)
def test_with_no_other_home_a_named_variable_takes_the_new_arch(tmp_path, path, script):
    tree = Tree(tmp_path, {path: script})
    tree.edit(add="86")
    assert tree.effective() == ["75 80 86"]


def test_named_variables_that_another_file_may_read_are_still_judged(tmp_path):
    script = f"GENCODE_SM35 := {G(35)}\nGENCODE_SM80 := {G(80)}\n"
    assert Tree(tmp_path, {"a.mk": script}).effective() == ["35", "80"]


def test_a_list_under_a_switch_for_its_own_gpus_takes_no_other(tmp_path):
    script = f"""
        list(APPEND GENCODE {G(75)})
        if(COMPILE_VOLTA)
          list(APPEND GENCODE {G(70)})
        endif()
        if(COMPILE_AMPERE)
          list(APPEND GENCODE {G(80)} {G(86)})
        endif()
    """
    tree = Tree(tmp_path, {"a.cmake": script})
    assert [(each.rule, each.line) for each in tree.plan(remove="70").findings] == [("gpu-lost", 3)]
    tree.edit(add="89")
    assert tree.read("a.cmake") == text(script).replace(G(75), f"{G(75)} {G(89)}")
    tree = Tree(tmp_path, {"a.cmake": script.replace(G(75), "")})
    with pytest.raises(RelconError, match="only for builds that ask for its GPUs"):
        tree.plan(add="89")
    with pytest.raises(RelconError, match="empty"):
        tree.plan(remove="70")


def test_a_list_that_changes_with_another_is_not_said_to_be_left(tmp_path):
    script = f"""
        set(CUDA_ARCHS 70 80)
        foreach(a ${{CUDA_ARCHS}})
          list(APPEND CLANG_FLAGS --cuda-gpu-arch=sm_${{a}})
          if(a STREQUAL "21")
            list(APPEND NVCC_FLAGS -gencode=arch=compute_20,code=sm_21)
          else()
            list(APPEND NVCC_FLAGS {G("${a}")})
          endif()
        endforeach()
    """
    tree = Tree(tmp_path, {"a.cmake": script})
    assert not tree.edit(add="90").change.omissions
    assert [each[:8] for each in tree.effective()] == ["70 80 90"] * 2


def test_a_branch_that_computes_its_list_is_named(tmp_path):
    script = 'if [ -n "$CI" ]; then\n  CUDAARCHS=$(detect)\nelse\n  CUDAARCHS="70;80"\nfi'
    (left,) = Tree(tmp_path, {"a.sh": script}).plan(add="90").change.omissions
    assert (left.line, "only a run tells" in left.message) == (2, True)


def test_an_arch_is_not_added_to_just_the_values_within_the_limit_of_paths(tmp_path):
    older = (50, 52, 53, 60, 61, 62, 70, 72)
    script = "".join(f"if [ -n \"$V{n}\" ]; then CUDAARCHS='{n};80'; fi\n" for n in older)
    with pytest.raises(RelconError, match="more than 64 paths"):
        Tree(tmp_path, {"a.sh": script}).plan(add="90")


def test_fragments_that_stand_in_for_a_computed_list_are_edited(tmp_path):
    script = f"""
        if(COMPUTE)
          list(APPEND CUDA_NVCC_FLAGS {G("${COMPUTE}")})
        else()
          list(APPEND CUDA_NVCC_FLAGS {G(70)})
          list(APPEND CUDA_NVCC_FLAGS {G(80)})
        endif()
    """
    tree = Tree(tmp_path, {"a.cmake": script})
    tree.edit(add="90", remove="70")
    assert tree.sites() == ["2 unresolved /?", "4 fragment 80 90"]


def test_a_toolkit_older_than_the_tables_gets_no_new_arch(tmp_path):
    old, new = "ci/cu102-env.sh", "ci/cu128-env.sh"
    script = 'export TORCH_CUDA_ARCH_LIST="6.0;7.0"'
    with pytest.raises(RelconError, match="no arch list is set for a toolkit that builds sm_120"):
        Tree(tmp_path, {old: script}).plan(add="120")
    tree = Tree(tmp_path, {new: script})
    assert tree.plan(add="120").change.paths == {new}
    assert tree.plan(add="75").change.paths == {old, new}
    assert tree.plan(remove="60").change.paths == {old, new}


def test_a_value_for_an_old_toolkit_does_not_hide_the_others(tmp_path):
    script = 'export CUDAARCHS="70;80"\nbuild_cuda102() {\n  export CUDAARCHS="60;70"\n}'
    tree = Tree(tmp_path, {"a.sh": script})
    tree.edit(add="90", remove="80")
    assert tree.effective("12.8") == ["70 90 /70"]


def test_a_branch_with_nothing_that_a_toolkit_builds_is_not_that_toolkits(tmp_path):
    script = f"""
        ifeq ($(CUDAVER),00)
          GENCODE := {G(30)}
        endif
        ifeq ($(CUDAVER),13)
          GENCODE := {G(80)}
        endif
    """
    tree = Tree(tmp_path, {"Makefile": script})
    tree.edit(add="120")
    assert tree.sites() == ["2 list 30", "5 list 80 120"]


def test_a_list_is_not_emptied_by_what_a_filter_may_hold_back(tmp_path):
    script = f"""
        set(CUDA_ARCHS 70 80)
        foreach(a ${{CUDA_ARCHS}})
          if(SUPPORTED MATCHES "sm_${{a}}")
            list(APPEND NVCC_FLAGS {G("${a}")})
          endif()
        endforeach()
    """
    tree = Tree(tmp_path, {"a.cmake": script})
    tree.edit(remove="70")
    assert tree.read("a.cmake").startswith("set(CUDA_ARCHS 80)")


def test_a_list_is_not_emptied_for_the_toolkits_that_cut_it(tmp_path):
    script = """
        set(CMAKE_CUDA_ARCHITECTURES 70 120)
        if(CUDAToolkit_VERSION VERSION_LESS 12.8)
          list(REMOVE_ITEM CMAKE_CUDA_ARCHITECTURES 120)
        endif()
    """
    with pytest.raises(RelconError, match="empty"):
        Tree(tmp_path, {"a.cmake": script}).plan(remove="70")


@pytest.mark.parametrize(
    ("script", "sites"),
    [
        (f"ifndef NO_AMPERE\nF = {G(80)}\nelse\nF = {G(75)}\nendif", ["80 87", "75 87"]),
        (f"ifdef VOLTA\nF += {G(70)}\nendif\nifdef AMPERE\nF += {G(80)}\nendif", ["70", "80 87"]),
    ],
)
def test_a_switch_lets_in_its_own_generation_and_leaves_no_branch_out(tmp_path, script, sites):
    tree = Tree(tmp_path, {"Makefile": script})
    tree.edit(add="87")
    assert [site.split(maxsplit=2)[2] for site in tree.sites()] == sites


def test_a_list_that_its_new_toolkit_wholly_rejects_takes_an_arch(tmp_path):
    tree = Tree(tmp_path, {"Dockerfile": "FROM nvidia/cuda:13.0.0-devel\nENV CUDAARCHS=70-real"})
    tree.edit(add="90")
    assert tree.effective("13.0") == ["70 90"]


def test_a_single_arch_beside_other_flags_is_replaced_in_its_place(tmp_path):
    tree = Tree(
        tmp_path, {"Makefile": f"CUDA_ARCH ?= sm_70\nNVCCFLAGS = -arch=$(CUDA_ARCH) {G(80)}"}
    )
    tree.edit(add="75,compute_90", remove="70")
    assert tree.effective() == ["75 80 /75 /90"]


@pytest.mark.parametrize("option", ["-ptx", "--cubin"])
def test_nvcc_gets_no_second_arch_for_bare_ptx_or_a_cubin(tmp_path, option):
    makefile = f"ARCH = -arch=sm_80\nall:\n\tnvcc $(ARCH) b.cu\n\tnvcc {option} $(ARCH) a.cu\n"
    with pytest.raises(RelconError, match="for one arch only"):
        Tree(tmp_path, {"Makefile": makefile}).plan(add="90")
    dumping = "ARCH = -arch=sm_80\nall:\n\tnvcc $(ARCH) a.cu && cuobjdump -ptx a.out\n"
    assert Tree(tmp_path, {"Makefile": dumping}).plan(add="90").change


def test_a_statement_that_is_edited_by_itself_gets_the_quotes_that_it_needs(tmp_path):
    line = "set_target_properties(app PROPERTIES CUDA_ARCHITECTURES {})\n".format
    tree = Tree(tmp_path, {"a.cmake": line("80")})
    tree.edit(add="90", sites=["a.cmake:1"])
    assert tree.read("a.cmake") == line('"80;90-real"')


def test_a_plain_arch_stays_out_of_a_list_of_arch_specific_code(tmp_path):
    tree = Tree(tmp_path, {"a.cmake": "set(CUDAARCHS 80)\n", "b.cmake": "set(CUDAARCHS 120a)\n"})
    assert tree.plan(add="120").change.paths == {"a.cmake"}
    assert tree.plan(add="120f").change.paths == {"a.cmake", "b.cmake"}
