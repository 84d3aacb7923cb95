"""Finding, resolving and editing the arch lists of a worktree.

To find them, `settings` gives each `-DNAME=VALUE` a statement of its own, `terms` reads what each
statement spells, `recognition` picks those that spell archs, and `grouping` joins them into lists.
`resolution` evaluates a list for one build. To edit one, `revising` decides which entries change,
`splitting` gives a build a branch of its own, `splicing` writes the entries, and `editing` keeps
only what evaluates to the list that was asked for, with no new `residue` beside its entries.
"""
