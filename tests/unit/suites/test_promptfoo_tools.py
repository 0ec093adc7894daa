from domain.suites.imports.options import ImportOptions
from domain.suites.imports.reading import read_suite

TESTS = b"tests: [{vars: {q: Weather}, assert: [{type: is-json}, {type: contains, value: Oslo}]}]\n"


def test_a_check_of_a_tool_calls_json_is_not_kept_as_a_check_of_the_answer():
    options = ImportOptions(format="yaml", skip_unsupported=True)
    [plain] = read_suite(TESTS, options).cases
    [with_tools] = read_suite(TESTS + b"providers: [{id: a, config: {tools: [weather]}}]", options).cases
    assert [each.type for each in plain.checks] == ["json", "contains"]
    assert ([each.type for each in with_tools.checks], with_tools.skipped_checks) == (
        ["contains"],
        ["is-json"],
    )
