from tests.deployment import SERVICES


def test_only_the_api_is_published_and_temporal_is_off_the_hosts_network():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    assert SERVICES["temporal"]["networks"] == SERVICES["temporal-ui"]["networks"] == ["temporal"]
    for service in SERVICES.values():
        if {"temporal", "temporal-namespace"} & set(service.get("depends_on", ())):
            assert "temporal" in service["networks"]
