"""This package reads users' files, frames and arrays into the checked values of `dcm.data`.

`table_reader` lists the stages of reading responses, `formats` says how to add a file format, and `reading_keywords`
lists the options.
"""
