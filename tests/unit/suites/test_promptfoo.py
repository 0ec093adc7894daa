"""promptfoo's configurations: prompts, variables, conversations and the files that they name."""

import pytest

from cli.suites.named_files import opener_beside
from domain.evaluations.judge import QUOTATION
from domain.suites.checks import run_check
from domain.suites.imports.options import ImportOptions
from domain.suites.imports.reading import read_suite
from tests.unit.suites.test_imports import checks, problems, read, workbook

ANY = "defaultTest: {assert: [{type: contains, value: x}]}\n"


def one(config, **options):
    (case,) = read(config, "yaml", **options).cases
    return case


@pytest.fixture
def beside(tmp_path):
    def read_beside(config, files):
        for name, text in files.items():
            (tmp_path / "evals" / name).parent.mkdir(exist_ok=True)
            (tmp_path / "evals" / name).write_text(text)
        opener = opener_beside(tmp_path / "evals" / "promptfooconfig.yaml")
        return read_suite(config.encode(), ImportOptions(format="yaml", dry_run=True), opener)

    (tmp_path / "evals").mkdir()
    return read_beside


def test_the_prompt_is_the_template_unless_the_input_is_chosen():
    config = (
        ANY + "prompts: ['Put into {{language}}: {{text}}', b]\ntests: [{vars: {language: German, text: Hi}}]"
    )
    reading = read(config, "yaml")
    (case,) = reading.cases
    assert (case.name[:-4], case.input) == ("German, Hi #", "Put into German: Hi")
    assert one(config.replace("Put", "Translate")).name != case.name
    assert "Prompts not used, 1 of 2: “b”." in reading.notes
    assert any("with the first prompt that uses its variables" in each for each in reading.notes)
    assert one(config, input_column="text").input == "Hi"


@pytest.mark.parametrize(
    "prompt", ["file://prompt.txt", "prompt.py:make", "make.sh", "{{q | upper}}", "Be kind."]
)
def test_a_prompt_that_cannot_be_used_is_noted(prompt):
    reading = read(ANY + f"prompts: ['{prompt}']\ntests: [{{vars: {{q: Hi}}}}]", "yaml")
    assert reading.cases[0].input == "Hi"
    assert f"Prompts not used, 1 of 1: “{prompt.removeprefix('file://')}”." in reading.notes


def test_the_first_usable_prompt_is_taken_and_a_part_of_the_question_is_not():
    config = ANY + "tests: [{vars: {input: Hi, lang: fr}}]\nprompts: ['{{input | upper}}'"
    assert one(config + ", '{{input}} in {{lang}}']").input == "Hi in fr"
    assert "Name the input column (input, lang)" in problems(config + "]", "yaml")[0]


def test_a_test_that_needs_an_earlier_answer_is_left_out():
    config = ANY + "tests: [{vars: {q: Pick}, options: {storeOutputAs: it}}, {vars: {q: 'Why {{it}}?'}}]"
    reading = read(config + "\nproviders: [{config: {tools: [a]}}]", "yaml", skip_unsupported=True)
    assert [case.input for case in reading.cases] == ["Pick"]
    assert "tools were not read" in reading.notes[-2]
    assert "“it” is an earlier test's answer" in reading.notes[-1]


def test_variables_may_use_each_other_but_not_the_environment():
    config = ANY + "tests: [{vars: {request: 'Describe {{it}}.', it: 'the {{product}}', product: kettle}}]"
    assert one(config, input_column="request").input == "Describe the kettle."
    assert "{{ env.BRANCH }}" in problems(ANY + "tests: [{vars: {q: 'In {{ env.BRANCH }}?'}}]", "yaml")[0]
    assert "refers to itself" in problems(ANY + "tests: [{vars: {q: '{{q}}'}}]", "yaml")[0]


def test_an_assertion_may_use_a_list_or_a_field_of_a_variable():
    config = """
    - vars: {question: Where, customer: {city: Oslo}, allowed: [red, orange]}
      options: {disableVarExpansion: true}
      assert: [{type: contains, value: '{{customer.city}}'}, {type: contains-any, value: '{{allowed}}'}]
    """
    assert [check.value for check in one(config, input_column="question").checks] == [
        "Oslo",
        ["red", "orange"],
    ]


def test_a_variable_of_messages_is_a_history():
    case = one(ANY + "tests: [{vars: {messages: [{role: assistant, content: a}, {role: user, content: b}]}}]")
    assert [message.content for message in case.input] == ["a", "b"]


def test_the_tests_of_a_conversation_are_one_case():
    case = one("""
    - {vars: {q: Who}, metadata: {conversationId: a}, assert: [{type: contains, value: Austen}]}
    - {vars: {q: When}, metadata: {conversationId: a}, assert: [{type: contains, value: 1775}]}
    """)
    assert (case.input, case.user.turns, case.checks[0].value) == ("Who", ["When"], "1775")
    assert case.skipped_checks == ["turn 1: contains: Austen"]


def test_scenarios_are_written_out():
    config = "scenarios: [{config: [{vars: {a: 1}}, {vars: {a: 2}}], tests: [{vars: {b: x}}]}]"
    cases = read(ANY + "prompts: ['{{a}}{{b}}']\n" + config, "yaml").cases
    assert [case.input for case in cases] == ["1x", "2x"]


@pytest.mark.parametrize(
    ("test", "named"),
    [
        ("assert: [{type: javascript, value: f}]", "javascript: f"),
        ("assert: [{type: llm-rubric}], options: {rubricPrompt: p}", "llm-rubric (with rubricPrompt)"),
        ("assert: [{type: equals, value: b}], options: {transform: f}", "equals: b (with transform)"),
        ("assert: []", "no assertion"),
    ],
)
def test_a_test_with_no_check_left_is_listed_or_given_the_rubric(test, named):
    config = f"- {{vars: {{q: a}}, assert: [{{type: equals, value: a}}]}}\n- {{vars: {{q: b}}, {test}}}"
    assert problems(config, "yaml")
    reading = read(config, "yaml", skip_unsupported=True)
    assert [case.input for case in reading.cases] == ["a"]
    assert reading.notes[0].startswith("Left out, line 2: ")
    assert named in reading.notes[0]
    _, judged = read(config, "yaml", skip_unsupported=True, rubric="Is kind.").cases
    assert checks(judged) == [{"type": "judge", "value": "Is kind."}]


@pytest.mark.parametrize(
    ("assertion", "passes", "fails"),
    [
        ("{type: not-equals, value: {a: 1}}", ['{"a": 2}'], ['{"a": 1}', "no JSON"]),
        ("{type: is-json, value: {type: string, format: email}}", ['"a@example.com"'], ['"a"']),
        ("{type: is-json, value: {items: [{type: number}]}}", ['[1, "a"]'], ['["a"]']),
        ("{type: is-json, value: 'type: array'}", ["[]"], ["{}"]),
        ("{type: equals, value: ['{{q}}', 2]}", ['["a", 2]'], ['["{{q}}", 2]']),
        (r"""{type: contains-any, value: '"b \"c\", d", e'}""", ['b "c", d', "e"], ["d"]),
    ],
)
def test_a_check_of_json_decides_as_promptfoo_does(assertion, passes, fails):
    (check,) = one(f"- {{vars: {{q: a}}, assert: [{assertion}]}}").checks
    assert [answer for answer in passes + fails if run_check(check, answer).passed] == passes


def test_limits_and_facts_have_their_checks():
    table = "q,__config:__expected2:threshold,__expected1,__expected2,__expected3\n"
    table += "a,0.01,latency(500),cost,factuality: b\n"
    *limits, facts = read(table, "csv").cases[0].checks
    assert [(check.type, check.value) for check in limits] == [("max_latency_ms", 500), ("max_cost", 0.01)]
    assert (facts.type, facts.value.partition(QUOTATION)[2].strip()) == ("judge", "b")


def test_an_escaped_comma_stays_in_its_tag():
    (case,) = read('q,__metadata:tags[],__expected\na,"stock,red\\,large",b\n', "csv").cases
    assert case.tags == ["stock", "red,large"]


def test_tests_prompts_variables_and_values_come_from_files(beside):
    files = {
        "chat.json": '[{"role": "system", "content": "{{notes}}"},{"role": "user", "content": {{q|dump}}}]',
        "notes.txt": "Keep {{braces}}.\n",
        "default.yaml": "vars: {notes: file://notes.txt}\nassert: [{type: contains, value: '{{answer}}'}]",
        "a.csv": 'q,answer\n"Say ""a"".",a\n',
        "b1.yaml": "- vars: {q: Say b., answer: b}",
    }
    config = "prompts: [file://chat.json]\ndefaultTest: file://default.yaml\ntests: [a.csv, file://b*.yaml]"
    assert [
        ([message.content for message in case.input], case.checks[0].value)
        for case in beside(config, files).cases
    ] == [(["Keep {{braces}}.", 'Say "a".'], "a"), (["Keep {{braces}}.", "Say b."], "b")]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("invoice.txt", "invoice.txt is missing"),
        ("../other.txt", "outside the configuration's folder"),
        ("link.txt", "outside the configuration's folder"),
        ("li*.txt", "outside the configuration's folder"),
        ("make.py", "is code"),
    ],
)
def test_a_file_that_is_not_read_is_named_however_deep_it_is(beside, tmp_path, path, cause):
    (tmp_path / "other.txt").write_text("Not for the suite.")
    (tmp_path / "evals" / "link.txt").symlink_to(tmp_path / "other.txt")
    reading = beside(ANY + f"tests: [{{vars: {{order: {{invoice: 'file://{path}'}}}}}}]", {})
    assert (reading.cases, len(reading.problems)) == ([], 1)
    assert cause in reading.problems[0].cause


def test_a_prefix_is_filled_and_a_prompts_comment_is_dropped():
    tests = "tests: [{vars: {a: tea}, options: {prefix: 'On {{a}}. '}}]\n"
    assert one(ANY + tests + "prompts: ['{# {{b}} #}Describe {{a}} {#1']").input == "On tea. Describe tea {#1"
    assert one(ANY + tests).input == "On tea. tea"


def test_a_providers_transform_is_named():
    config = ANY + "tests: [{vars: {a: tea}}]\nproviders: [echo, {id: echo, transform: output.text}]"
    assert any("transform was not read" in note for note in read(config, "yaml").notes)


def test_a_test_has_the_first_prompt_that_uses_its_variables():
    config = (
        "prompts: ['Describe {{a}}', 'Add {{b}}', 'Sum {{b}}']\ntests: [{vars: {b: 1}}, {vars: {a: tea}}]"
    )
    assert [case.input for case in read(ANY + config, "yaml").cases] == ["Add 1", "Describe tea"]


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("prompts: [{raw: '{{q}}', config: {seed: 1}}]", "prompts.config.seed"),
        ("derivedMetrics: [a]", "derivedMetrics"),
        ("addedNextYear: a", "addedNextYear"),
        ("env: {PROMPTFOO_DISABLE_VAR_EXPANSION: true}", "env.PROMPTFOO_DISABLE_VAR_EXPANSION"),
        ("evaluateOptions: {repeat: 3, cache: false}", "not read: evaluateOptions.repeat."),
        ("providers: [{id: a, config: {apiKey: secret}}]", "not read: providers.config.apiKey."),
        ("providers: [{'openai:gpt-4o': {config: {toolConfig: a}}}]", "tools were not read"),
        ("providers: file://providers.yaml", "tools were not read"),
        ("providers: file://gone.yaml", "not read: file://gone.yaml"),
        ("defaultTest: {options: {provider: a, repeat: 2}}", "options.provider, options.repeat"),
        ("defaultTest: {owner: a, metadata: {b: {c: d}}}", "defaultTest.owner, metadata.b"),
        ("defaultTest: {assert: [{type: contains, value: a, metric: b}]}", "assert.metric"),
        ("defaultTest: {assert: [{type: contains, value: 1.10}]}", "respells an unquoted value: 1.10"),
        ("defaultTest: {assert: [{type: regex, value: (?i)a}]}", "JavaScript reads otherwise: (?i)a"),
        ("defaultTest: {assert: [{type: equals, value: a}]}", "whitespace around an answer"),
    ],
)
def test_whatever_is_not_carried_over_is_named(beside, setting, named):
    tests = "tests: [{vars: {q: a}, assert: [{type: contains, value: b}]}]\n"
    reading = beside(tests + setting, {"providers.yaml": "- {id: a, config: {tools: [b]}}"})
    assert (len(reading.cases), reading.problems) == (1, [])
    assert named in " ".join(reading.notes)


@pytest.mark.parametrize(
    ("test", "kept", "skipped"),
    [
        ("threshold: 0.6, assert: [A}, B}]", "ab", ""),
        ("threshold: 0.7, assert: [A, weight: 3}, B}]", "a", "contains: b (with threshold)"),
        ("assert: [A}, {type: assert-set, threshold: 0.5, assert: [B}, B}]}]", "a", "b (with threshold)"),
        ("assert: [A, threshold: 0.1}, B, weight: 0}]", "a", "b (with weight 0)"),
        ("assert: [A}, B, addedNextYear: 1}]", "a", "b (with addedNextYear)"),
        ("assert: [A}, {type: is-json, value: {type: string, nullable: true}}]", "a", "(with nullable)"),
        ("assert: [A}, {type: is-json, value: {format: uuid}}]", "a", "(with format: uuid)"),
        (
            "assert: [A}, {type: factuality, value: b}], options: {factuality: {subset: 0}}",
            "a",
            "factuality)",
        ),
        ("assert: [A}, {type: contains, value: '{{Q}}'}]", "a", "{{Q}}"),
    ],
)
def test_a_check_is_kept_only_if_its_failure_fails_the_test(test, kept, skipped):
    test = test.replace("A", "{type: contains, value: a").replace("B", "{type: contains, value: b")
    case = one(f"- {{vars: {{q: c}}, {test}}}", skip_unsupported=True)
    assert "".join(check.value for check in case.checks) == kept
    assert bool(case.skipped_checks) == bool(skipped)
    assert all(each.endswith(skipped) for each in case.skipped_checks)


@pytest.mark.parametrize(
    ("prompt", "value", "sent"),
    [
        ("'Add {{q}}.'", "[1, 2]", "Add 1,2."),
        ("'Say {{q}}.'", '"a\\n"', "Say a."),
        ("'Say {{q | dump}}{{Q}}'", "a", 'Say "a"'),
        ("'{{q}}'", "file://value.json", '{\n "a": 1\n}'),
        ("'{{q}}'", "file://value.yaml", '{"a":1}'),
        ("'{{q}}'", "file://value.txt", "About tea."),
        ("file://chat.json", "a", ["Be kind about tea.", "a"]),
        ("file://table.csv", "a", "Hi, a"),
        ('"- role: user\\n  content: {{q}}"', "a", ["a"]),
    ],
)
def test_an_input_is_what_promptfoo_sends(beside, prompt, value, sent):
    files = {
        "value.json": '{\n "a": 1\n}\n',
        "value.yaml": "a: 1",
        "value.txt": " About {{topic}}.\n",
        "system.txt": "Be kind about {{topic}}.",
        "chat.json": '[{"role":"system","content":"file://system.txt"},{"role":"user","content":"{{q}}"}]',
        "table.csv": 'prompt,label\n"Hi, {{q}}",a\n',
    }
    (case,) = beside(ANY + f"prompts: [{prompt}]\ntests: [{{vars: {{topic: tea, q: {value}}}}}]", files).cases
    assert (case.input if isinstance(sent, str) else [each.content for each in case.input]) == sent


def test_a_test_may_name_its_prompt():
    config = ANY + "prompts: [{label: a, raw: 'A {{q}}'}, {label: 'b:1', raw: 'B {{q}}'}]\n"
    assert one(config + "tests: [{vars: {q: x}, prompts: [b]}]").input == "B x"
    assert "none of the test's prompts: c" in problems(config + "tests: [{prompts: [c]}]", "yaml")[0]


def test_a_variable_that_only_checks_use_is_not_the_input():
    assert (
        one("prompts: [Hi]\ntests: [{vars: {a: b}, assert: [{type: equals, value: '{{a}}'}]}]").input == "Hi"
    )


def test_only_a_prompt_with_history_makes_conversations():
    tests = "scenarios: [{config: [{}, {}], tests: [{vars: {q: a}}, {vars: {q: b}}]}]\n"
    history = "prompts: ['{% for turn in _conversation %}{{turn.output}}{% endfor %}{{q}}']"
    assert [case.user.turns for case in read(ANY + tests + history, "yaml").cases] == [["b"], ["b"]]
    apart = ANY.replace("{assert", "{metadata: {conversationId: a}, assert") + tests + "prompts: ['{{q}}']"
    assert [case.input for case in read(apart, "yaml").cases] == ["a", "b", "a", "b"]


def test_a_simulated_user_is_not_taken_for_a_plain_test():
    config = ANY + "tests: [{vars: {instructions: a}, provider: {id: 'promptfoo:simulated-user'}}]"
    assert "simulated-user plays the user" in problems(config, "yaml")[0]


def test_a_file_of_tests_finds_its_variables_beside_it_and_a_sheet_by_name(beside, tmp_path):
    (tmp_path / "evals" / "a.xlsx").write_bytes(workbook([["q"], ["one"]], [["q"], ["two"]]))
    files = {"more/tests.yaml": "- vars: vars.yaml", "more/vars.yaml": "q: three"}
    reading = beside(ANY + "tests: [a.xlsx, 'a.xlsx#Sheet2', more/tests.yaml]", files)
    assert [case.input for case in reading.cases] == ["one", "two", "three"]


def test_a_check_of_a_tool_calls_json_is_not_kept_as_a_check_of_the_answer():
    tests = "tests: [{vars: {q: Weather}, assert: [{type: is-json}, {type: contains, value: Oslo}]}]\n"
    assert [each.type for each in one(tests).checks] == ["json", "contains"]
    case = one(tests + "providers: [{id: a, config: {tools: [weather]}}]", skip_unsupported=True)
    assert ([each.type for each in case.checks], case.skipped_checks) == (["contains"], ["is-json"])


@pytest.mark.parametrize(
    ("prompt", "options", "unsent"),
    [
        ("{{task}}", {}, "steps, answer"),
        ("Do {{task}} by {{steps.first}}", {}, "answer"),
        ("{{task}}", {"template": "{{steps.first}} {{Answer}}"}, "task"),
        ("{{task}}", {"input_column": "answer"}, "task, steps"),
    ],
)
def test_variables_that_are_in_no_input_are_named(prompt, options, unsent):
    config = f"prompts: ['{prompt}']\nproviders: [file://agent.py]\n" + (
        "tests: [{vars: {task: 'Help {{who}}', who: me, steps: {first: asking}, answer: x},"
        " assert: [{type: contains, value: '{{answer}}'}]}]"
    )
    [note] = [each for each in read(config, "yaml", **options).notes if "not in the input" in each]
    assert note.endswith(f"names them: {unsent}.")
