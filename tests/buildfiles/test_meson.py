"""What Meson makes of a list. The expected values are those that Meson printed."""

import pytest

from relcon.errors import RelconError
from support.lists import Tree


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("cuda_archs += [\n  '89', # Ada\n  '90',\n]", "70 80 89 90 /?"),
        ("cuda_archs = [cuda_archs[0], '90']", "70 90 /?"),
        ("foreach a : ['89', '90']\n  cuda_archs += a\nendforeach", "70 80 89 90 /?"),
        ("foreach a : []\n  cuda_archs += '90'\nendforeach", "70 80 /?"),
        ("if cuda_version.startswith('13') or false\n  cuda_archs += '90'\nendif", "70 80 /?"),
        (
            "if not cuda_version.version_compare('<12.0')\n  cuda_archs += '90'\nendif",
            "70 80 90 /?",
        ),
        ("cuda_archs = big ? ['90'] : cuda_archs", "meson.build:2 computes it"),
    ],
)
def test_a_list_is_what_meson_makes_it(tmp_path, lines, expected):
    tree = Tree(tmp_path, {"meson.build": f"cuda_archs = ['70', '80']\n{lines}\n"})
    assert tree.effective("12.8") == [expected]


def test_flags_among_keyword_arguments_are_edited(tmp_path):
    script = "library('k', 'k.cu',\n  cuda_args: ['-O3', {}],\n  install : true)\n".format
    flag = "'-gencode=arch=compute_{0},code=sm_{0}'".format
    tree = Tree(tmp_path, {"meson.build": script(flag(80))})
    tree.edit(add="90")
    assert tree.read("meson.build") == script(f"{flag(80)}, {flag(90)}")


def test_two_flags_are_not_put_into_one_argument(tmp_path):
    script = "cuda_args = ['-O3']\ncuda_args += '-gencode=arch=compute_80,code=sm_80'\n"
    with pytest.raises(RelconError, match="cannot be edited safely"):
        Tree(tmp_path, {"meson.build": script}).plan(add="90")
