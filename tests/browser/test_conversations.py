"""Functions, mocks and expected calls: edited without JSON, and shown in results."""

from playwright.sync_api import expect

from tests.browser.accessibility import serious_faults
from tests.browser.chromium import PHONE
from tests.browser.steps import box, follow, press, sees
from tests.shop import FUNCTIONS, REFUND, clerk
from tests.stack import ok
from tests.verdicts import compare, rules

MARKUP = "</textarea><b data-m>"


def group(place, name):
    return place.get_by_role("group", name=name, exact=True)


def add_call(place, button, tool, **arguments):
    press(place, button)
    row = place.locator(".group").last
    row.get_by_label("Tool", exact=True).fill(tool)
    for name, value in arguments.items():
        press(row, "Add an argument")
        box(row, "Argument").last.fill(name)
        box(row, "Value").last.fill(value)
    return row


def assert_usable(tab):
    assert not serious_faults(tab)
    assert not tab.evaluate("document.documentElement.scrollWidth > innerWidth")
    assert not tab.locator("[data-m]").count()


def test_a_function_and_a_case_are_written_without_json(visit, api):
    agent = api.new_agent(functions=FUNCTIONS[::2])
    tab = visit(f"/agents/{agent}/edit")
    press(tab, "Tools", "tab")
    press(tab, "Add a function")
    function = tab.locator(".group").last
    box(function, "Function name").fill("refund order")
    for name, kind in (("order_id", "Text"), ("amount", "Number")):
        press(function, "Add a parameter")
        box(function, "Parameter name").last.fill(name)
        function.get_by_label("Type").last.select_option(label=kind)
    press(tab, "Save")
    sees(tab, "Functions: this holds characters")
    box(function, "Function name").fill("refund_order")
    press(tab, "Save")
    sees(tab, "refund_order(order_id, amount)")

    tab.goto(f"/agents/{agent}/evaluation-suite/case")
    expect(tab.get_by_role("button", name="Add a mock")).to_have_count(0)
    for label, text in (("Input", REFUND["input"]), ("Name", "refund"), ("Must contain", "49")):
        box(tab, label).fill(text)
    tab.get_by_text("Conversation and tools").click()
    for turn in REFUND["user"]["turns"]:
        press(tab, "Add a turn")
        tab.keyboard.type(turn)
    mock = add_call(group(tab, "Mocks"), "Add a mock", "lookup_order", order_id="17")
    mock.get_by_label("Kind of result").select_option("fields")
    press(mock, "Add a field")
    box(mock, "Field").fill("total")
    mock.get_by_label("Type").last.select_option("number")
    box(mock, "Value").last.fill("49")
    box(add_call(group(tab, "Mocks"), "Add a mock", "refund_order"), "Result").fill("done")
    call = add_call(group(tab, "Expected calls"), "Add a call", "refund_order", order_id="17", amount="$49")
    for label, tool in (("No calls beyond the expected ones", "refund"), ("Must never be called", "cancel")):
        press(group(tab, label), "Name a tool")
        tab.keyboard.type(f"{tool}_order")
    press(tab, "Save")
    sees(tab, "amount must be a number")
    box(call, "Value").last.fill("49")
    press(tab, "Save")
    sees(tab, "The case is saved.", "must call refund_order")

    route = f"/agents/{agent}/evaluation-suite"
    assert ok(api.get(route))["revision"] == ok(api.put(route, json={"cases": [REFUND]}))["revision"]


def test_what_a_form_has_no_field_for_survives_an_edit_next_to_it(visit, api):
    lines = {"type": "array", "items": {"properties": {"sku": {"enum": [MARKUP, 7]}}}}
    schema = {"additionalProperties": False, "properties": {"lines": lines, "n": {"minimum": 0}}}
    functions = [{"name": name, "parameters": schema | {"type": "object"}} for name in ("edited", "kept")]
    asked = {"id": "1", "function": {"name": "kept", "arguments": {"n": 1}}}
    arguments = {"id": "17", "n": 17, "yes": True, "deep": {"a": [None]}, "note": f"\n{MARKUP}"}
    case = {
        "name": "odd",
        "kind": "trajectory",
        "input": [
            {"role": "user", "content": "Hi."},
            {"role": "assistant", "tool_calls": [asked]},
            {"role": "tool", "tool_call_id": "1", "content": "a\r\nb"},
        ],
        "user": {"goal": "Leave.", "max_turns": 3},
        "mocks": [
            {"tool": "kept", "result": "a\r\nb"},
            {"tool": "kept", "arguments": arguments, "error": "x"},
        ],
        "calls": {"expect": [{"tool": "edited", "arguments": arguments}], "ordered": True},
    }
    agent = api.new_agent([case], functions=functions)
    routes = f"/agents/{agent}", f"/agents/{agent}/evaluation-suite"
    functions, [case] = ok(api.get(routes[0]))["functions"], ok(api.get(routes[1]))["cases"]

    tab = visit(f"{routes[0]}/edit", viewport=PHONE)
    press(tab, "Tools", "tab")
    box(tab, "What it does").first.fill("New.")
    press(tab, "Save")
    sees(tab, "Saved.")
    tab.goto(f"{routes[1]}/case?name=odd")
    assert_usable(tab)
    box(tab, "Input").first.fill("Hello.")
    box(tab, "Result").last.fill("y")
    press(tab, "Save")
    sees(tab, "The case is saved.")

    functions[0]["description"], case["input"][0]["content"], case["mocks"][1]["error"] = (
        "New.",
        "Hello.",
        "y",
    )
    assert (ok(api.get(routes[0]))["functions"], ok(api.get(routes[1]))["cases"]) == (functions, [case])
    sees(visit(f"{routes[1]}/case?name=odd", api.new_user("reader")), "Leave.", 'id: "17", n: 17')


def test_a_wrong_refund_is_shown_beside_the_right_one(visit, api, model):
    def marking(call):
        return answer + MARKUP if isinstance(answer := clerk(call), str) else answer

    case = REFUND | {"mocks": [REFUND["mocks"][0], REFUND["mocks"][1] | {"arguments": {"amount": 49}}]}
    agent = api.new_agent([case], model=model.script(marking), functions=FUNCTIONS)
    found = compare(api, agent, candidate={"agent": rules("Refund tenfold.")}, repeats=2)

    tab = visit(f"/agents/{agent}/comparisons/{found['id']}")
    sees(tab, "amount is 490, not 49", "No mock answered a call of refund_order", f"Which order?{MARKUP}")
    expect(tab.locator(".beside")).to_have_count(2)
    expect(tab.locator("mark")).to_have_text("490")
    follow(tab, "Unsaved change")
    sees(tab, "All 2 tries pass", "Nearest call", '{"total": 49}')

    russian = visit(tab.url.removeprefix(api.url), locale="ru-RU", viewport=PHONE)
    sees(russian, "amount: 490 вместо 49", "Нет заглушки")
    assert_usable(russian)
