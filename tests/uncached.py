from numba.core.caching import NullCache
from wowcast.kernels import compiler


def kernel(function):
    """Never cached, so that tests leave nothing in the user's cache."""
    function = compiler.kernel(function)
    function._cache = NullCache()
    return function
