"""This package holds the distributions of profiles. `base.py` says what each must offer, and the others are families.

A *class* is a profile known by its number: class c has attribute k where bit k of c is set. There are C = 2^K classes.
"""
