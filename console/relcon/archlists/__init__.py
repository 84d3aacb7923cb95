"""Finding, resolving and editing the arch lists of a worktree.

A host turns one kind of file into `Assignment`s. `recognition` picks those that make up lists,
`resolution` plays them for a toolkit, and `editing` changes them. Only the hosts know any syntax.
"""
