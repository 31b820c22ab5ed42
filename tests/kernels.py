from numba.core.caching import NullCache
from wowcast.models import compiled


def kernel(function):
    """Never cached, as the cache would not see a change in the code under test."""
    function = compiled.kernel(function)
    function._cache = NullCache()
    return function
