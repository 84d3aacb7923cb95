"""What PowerShell makes of a list. The expected values are those that pwsh 7 printed."""

import pytest

from support.lists import Tree

SET = '$CudaArchs = "75;90"'
OLD, NEW = "70 80 /?", "75 90 /?"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ('$cudaarchs = "75;90"', NEW),
        (f"[string]{SET}", NEW),
        ('$Env:Sms = "75"\n$CudaArchs = "$Env:Sms;90"', NEW),
        ('$script:CudaArchs = "75;90"', NEW),
        (f"$x = 1; {SET}", NEW),
        (f"<#\n{SET}\n#>", OLD),
        (f'$text = @"\n{SET}\n"@', OLD),
        (f'if($env:CUDA_VERSION -eq "13.0")\n{{\n  {SET}\n}}', OLD),
        (f'if ($env:CUDA_VERSION -eq "11.8" -and\n  $true) {{\n  {SET}\n}}', OLD),
        (f'if ($false) {{ }}\nelseif ($env:CUDA_VERSION -like "12.*") {{ {SET} }}', NEW),
        (f'if ("$env:CUDA_VERSION" -eq "12.8") {{ {SET} }}', NEW),
        (f'if ("v$env:CUDA_VERSION" -ne "v12.8") {{ {SET} }}', OLD),
        (f"foreach ($a in @()) {{\n  {SET}\n}}", OLD),
        (f'try {{\n  {SET}\n}} catch {{\n  $CudaArchs = "89"\n}}', "it depends on `catch`"),
        (f"$step++\n{SET}", NEW),
        (f"Write-Host Building with C++\n{SET}", NEW),
        (f'cmd /c call `"$vcvars`" x64\n{SET}', NEW),
        (f"""$v = "$($v.Replace("'", ""))"\n{SET}\n$x = 'y'""", NEW),
        ('$CudaArchs = [string[]]("75", "90")', NEW),
        ('$CudaArchs = if ($env:CUDA_VERSION -eq "13.0") { "89" } else { "75;90" }', NEW),
        ('$CudaArchs = @(\n  "75", # Turing\n  "90"\n) -join ";"', NEW),
        ('$Table = @{ "12.8" = "75;90"; "13.0" = "89" }\n$CudaArchs = $Table[$CudaVersion]', NEW),
        ('$CudaArchs = $CudaArchs -replace "70;", ""', "a.ps1:2 computes it"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_list_is_what_powershell_makes_it(tmp_path, lines, expected, line_end):
    script = f'$CudaArchs = "70;80"\n{lines}\n'.replace("\n", line_end)
    assert Tree(tmp_path, {"a.ps1": script.encode()}).effective("12.8") == [expected]


@pytest.mark.parametrize(
    "script",
    [
        'param(\n  [int]$Jobs = 1,\n  [string]$CudaArchs = "70;80"\n)\n',
        '[CmdletBinding()]\nParam\n(\n  $CudaArchs = "70;80"\n)\n',
        '$CudaArchs = @(\n  "70",\n  "80"\n)\n',
        '$time = Measure-Command { $env:CUDAARCHS = "70;80" }\n',
        '$config = [ordered]@{\n  CudaArchs = "70;80"\n}\n',
        'function Build {\n  return (cmake "-DCMAKE_CUDA_ARCHITECTURES=70;80")\n}\n',
        'Invoke-Step {\n  $env:CUDAARCHS = "70;80"\n}\n',
        'echo "CUDAARCHS=70;80" >> $env:GITHUB_ENV\n',
    ],
)
def test_a_list_is_edited_where_it_stands(tmp_path, script):
    tree = Tree(tmp_path, {"a.ps1": script})
    tree.edit(remove="70")
    assert tree.read("a.ps1") == script.replace("70;", "").replace('  "70",\n', "")


def test_an_array_is_left_with_no_comma_at_its_end(tmp_path):
    tree = Tree(tmp_path, {"a.ps1": '$CudaArchs = @(\n  "70",\n  "80"\n)\n'})
    tree.edit(remove="80")
    assert tree.read("a.ps1") == '$CudaArchs = @(\n  "70"\n)\n'


def test_a_variable_and_one_of_the_environment_are_not_the_same(tmp_path):
    script = (
        '$CudaArchs = @("70", "80")\n$CudaArchs += "90"\n$env:CUDAARCHS = $CudaArchs -join ";"\n'
    )
    tree = Tree(tmp_path, {"a.ps1": script})
    tree.edit(add="120", cuda="12.8")
    assert tree.effective("12.8") == ["70 80 90 120 /70 /80 /90"]
    assert '"90 120' not in tree.read("a.ps1")
