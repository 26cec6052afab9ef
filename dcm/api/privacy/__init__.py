"""What a model may tell to those who must not see its persons.

The results of a handful of persons are nearly the results of each of them. So a set of under five persons must have no
number of its own, and no total may be kept from which its number could be had by subtraction. `pooling` replaces the
estimates accordingly, and whatever is saved or shown is then derived from the replaced estimates.
"""
