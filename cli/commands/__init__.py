"""One module for each first word of a command. Each has `COMMANDS`.

A command imports only its own module, and so whatever is slow to import is imported with `lazy`.
"""
