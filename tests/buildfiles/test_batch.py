from support.lists import Tree

LADDER = """
    if "%CUDA_VERSION%" == "118" goto {0}
    goto {1}
    :{0}
    set TORCH_CUDA_ARCH_LIST=7.0;8.0
    goto common
    :{1}
    set TORCH_CUDA_ARCH_LIST=8.0;9.0
    :common
    set Torch_Cuda_Arch_List=%torch_cuda_arch_list%+PTX
"""


def test_a_section_is_for_the_toolkit_that_its_label_names(tmp_path):
    tree = Tree(tmp_path, {"a.bat": LADDER.format("cuda118", "cuda128")})
    assert tree.effective("11.8") == ["70 80 /80"]
    assert tree.effective("12.8") == ["80 90 /90"]


def test_a_section_that_a_jump_may_lead_to_is_undecided(tmp_path):
    tree = Tree(tmp_path, {"a.bat": LADDER.format("old", "new")})
    assert tree.effective("11.8") == ["it depends on `new runs`"]
