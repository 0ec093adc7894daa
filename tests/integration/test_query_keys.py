import re

from api.caller import PREFIX
from tests.stack import ok


def test_every_route_refuses_a_query_key_that_it_does_not_read(api):
    for path, operations in ok(api.get(f"{api.url}/openapi.json"))["paths"].items():
        for method, operation in operations.items():
            route = re.sub(r"{\w+}", "0", path.removeprefix(PREFIX))
            keys = [each["name"] for each in operation.get("parameters", []) if each["in"] == "query"]
            error = ok(api.request(method, route, params={"verison": 1}), 422)["error"]
            assert error == f"The query key “verison” is unknown. This route takes: {', '.join(keys) or '—'}."
