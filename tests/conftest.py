import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.server import Server, provider_env

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Started in the background, a shell ignores Ctrl-C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def provider():
    """The stub that `server` reaches as openai/...; tests keep apart by their models' names."""
    from tests.support.provider import ProviderStub

    with ProviderStub() as stub:
        yield stub


@pytest.fixture(scope="session")
def server(tmp_path_factory, provider):
    """One `retinue serve` for all tests that neither kill it nor need it empty."""
    with Server(tmp_path_factory.mktemp("server"), env=provider_env(provider)) as running:
        yield running
