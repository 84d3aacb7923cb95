from support.nvcc import nvcc_command


def demo(relcon, folder, github, incident):
    """The incident's repository, whose pull requests arrive at the fake GitHub."""
    nvcc_command()
    root = folder / "warpkit"
    relcon.json("demo", root, "--incident", incident, "--no-console")
    github.origin = root / ".git/origin.git"
    return root
