import importlib
import pkgutil

import pytest

import mlecli

pytest.register_assert_rewrite("support")

# Hypothesis draws on the constants of the modules loaded so far. With all of them loaded, a seed
# gives the same examples whichever tests have run before.
for module in pkgutil.walk_packages(mlecli.__path__, "mlecli."):
    if module.name != "mlecli.__main__":
        importlib.import_module(module.name)
