"""The examples in the models' docstrings."""

import doctest
import importlib
import pkgutil

import pytest
from wowcast import models

MODELS = [found.name for found in pkgutil.walk_packages(models.__path__, "wowcast.models.") if not found.ispkg]


@pytest.mark.parametrize("name", MODELS)
def test_the_examples_hold(name):
    assert doctest.testmod(importlib.import_module(name)).failed == 0
