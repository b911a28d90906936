import pytest

from tests.live.support import Service


@pytest.fixture
def serve():
    """Start the real service on a free port. Any that is left running is killed afterwards."""
    services = []

    def serve(state, *arguments):
        services.append(Service(state, *arguments))
        return services[-1]

    yield serve
    for service in services:
        service.kill()
