"""Finding, resolving and editing the arch lists of a worktree.

A host turns one kind of file into `Assignment`s. `recognition` picks those that spell archs,
`grouping` joins them into lists, `resolution` plays a list for one build, and `editing` changes it.
"""
