import pytest

from tests.live.support import Service


@pytest.fixture
def serve():
    """Start the real service on a free port. Any that is left running is killed afterwards."""
    services = []

    def serve(state, *arguments, **environment):
        services.append(Service(state, *arguments, **environment))
        return services[-1]

    yield serve
    for service in services:
        service.kill()
