"""Build files: reading them into one kind of syntax tree, and evaluating it without running them.

A module in `languages` turns a file into the statements of `syntax`. `flow` finds those that feed
a variable, and `evaluator` runs them in an `Environment`, giving `values` that know their place.
`editing` writes changes back as text.
"""
