"""Parse a task's Python: a whole file, a notebook, or a fragment of either."""

# No library gives `ast` nodes for new or broken code on Python 3.11. libcst takes no fragment, parso no new f-string,
# and tree-sitter, which has a tree of its own, drops statements from a fragment or moves them out of their `if`.
