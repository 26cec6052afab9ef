"""Each file format is opened here as a `Table` of cells. Nothing here knows what the cells mean.

To add a format, write a function that takes a path and returns the file's tables by name (see `parts.Part`), and list
its extensions in `FORMATS` in `opening.py`. Responses, Q-matrices and keys can then all be read from it. A format that
stores a grid of cells follows `workbooks.py`, and one that stores named columns follows `statistical_packages.py`.
"""
