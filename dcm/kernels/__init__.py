"""The kernels are the compiled loops of the package. They take plain arrays and fill others.

Callers write `kernels.estep.expectation.expect`, so that numba is imported only when a kernel is first needed.
Throughout, there are N persons, J items, K attributes, C = 2^K classes and G groups. Class c has attribute k where bit
k of c is set. An item's latent groups are the combinations of the attributes that it needs, numbered by bits likewise.
`eta` holds the success probability of every latent group of every item in one flat array, and `pi` holds the class
probabilities.
"""

from dcm.kernels.lazy import submodules_of

__getattr__ = submodules_of(__name__)
