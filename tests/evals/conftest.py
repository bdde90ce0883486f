from tests.support.evals import lab  # noqa: F401
