import datetime
import io
import json
import zipfile

import openpyxl
import pytest
import xlsxwriter

from domain import limits
from domain.errors import Invalid, TooLarge
from domain.suites.cases import Case
from domain.suites.imports.options import ImportOptions, by_cause
from domain.suites.imports.reading import read_suite

CSV = 'name,input,must_contain\ncapital,"Où est Paris,\nexactly?",France\nagent,Who is Bond?,007\n'
CASES = [
    Case(name="capital", input="Où est Paris,\nexactly?", must_contain=["France"]),
    Case(name="agent", input="Who is Bond?", must_contain=["007"]),
]


def read(data, format, **options):
    data = data.encode() if isinstance(data, str) else data
    return read_suite(data, ImportOptions(format=format, **options))


def problems(data, format, **options):
    return [by_cause([problem]) for problem in read(data, format, dry_run=True, **options).problems]


def checks(case):
    return [check.model_dump(exclude_defaults=True) for check in case.checks]


def workbook(*sheets):
    """A cell is a value, or a value and its number format."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    value, style = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(row, column, value, book.add_format({"num_format": style}))
    return file.getvalue()


def edited_workbook(rows, edit):
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(rows))), io.BytesIO()
    edit(book.active)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("utf-16-le"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "sep=;\n" + CSV.replace(",", ";").replace("Paris;", "Paris,"),
        CSV.replace(",", "\t").replace("Paris\t", "Paris,"),
        "Checks,,\n" + CSV,
        f"```csv\n{CSV}```\n",
        "Support cases, March,\n,,\n" + CSV,
        CSV.replace("agent,", "\n,,\nname,input,must_contain\nagent,") + ",,\n\n",
        CSV.replace("name,input,must_contain", " Name , INPUT,Must Contain ,,"),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(data):
    assert read(data, "csv").cases == CASES


def test_a_case_that_looks_like_a_header_does_not_choose_the_separator():
    (case,) = read("input;must_contain\nRun tests, checks, lint;done\n", "csv").cases
    assert case.input == "Run tests, checks, lint"


def test_what_is_passed_over_is_noted():
    reading = read("Title\nRemarks,must_contain 2,input,must_contain\nask Ann,c,a,b\n", "csv")
    assert reading.cases == [Case(input="a", must_contain=["b", "c"])]
    assert reading.notes == [
        "The rows above the header, row 2, were not read.",
        "The column “Remarks” was not read.",
    ]


def test_a_legacy_encoding_is_named_not_guessed():
    data = CSV.encode("windows-1252")
    assert "Line 2 is not utf-8" in problems(data, "csv")[0]
    assert read(data, "csv", encoding="windows-1252").cases == CASES


def test_the_file_name_gives_the_format():
    assert read_suite(CSV.encode(), ImportOptions(filename="Cases.CSV")).cases == CASES
    with pytest.raises(Invalid, match="does not tell"):
        read_suite(CSV.encode(), ImportOptions(filename="cases.pdf"))


@pytest.mark.parametrize(
    ("format", "data", "message"),
    [
        ("csv", "", "None of the first 50 rows is a header"),
        ("csv", "input,must_contain\n", "no cases"),
        ("csv", "input,must_contain\na,b\nHello, world,b\n", "row 3: Column 3 has a value but no header"),
        ("csv", 'input,must_contain\na,b\n"open,b\nc,d\n', "Row 3 has a quotation mark"),
        ("csv", "input,must_contain\n,b\n", "row 2: input"),
        ("csv", "input,must_contain\na,\n", "row 2: a case needs at least one"),
        ("csv", "input,must_contain\na\0,b\n", "NUL"),
        ("csv", "input,must_contain,must_not_contian\na,b,c\n", "Is it must_not_contain?"),
        ("csv", "question,verdict\na,b\n", "Name the expected column, or give a rubric"),
        ("csv", "question,Expected\na,contains: b\n", "Name the column __expected"),
        ("csv", "question,query,answer\na,b,c\n", "could mean the same"),
        ("csv", "question,answer\na,\n", "row 2: There is no expected answer"),
        ("csv", "q,__expected\na,is-polite: very\n", "is-polite is unknown"),
        ("json", '[{"input": "a", "must_contain": "b", "owner": "c"}]', "owner is unknown"),
        ("json", '[{"input": "a", "ideal": "b", "must_not_contian": "c"}]', "Is it must_not_contain?"),
        ("json", '[{"input": [{"role": "robot", "content": "a"}], "ideal": "b"}]', "1: input[0].role: Input"),
        ("json", '[{"input": ["a"], "must_contain": "b"}]', "1: input[0]: give an object with named fields."),
        ("json", '[\n// one\n{"input": "a"}]', "Line 2, column 1 is not valid JSON: JSON has no comments"),
        ("json", '```json\n[{"input": "a"}]\n```', "Markdown fence"),
        ("json", '[{"input":\xa0"a"}]', "no-break space"),
        ("json", '[{"input": "a"},]', "remove the comma"),
        ("json", "[{'input': 'a'}]", "straight double quotes"),
        ("yaml", "```yaml\n- input: a\n```", "Markdown fence"),
        ("yaml", "- input: a\n\tmust_contain: b", "Line 2 is not valid YAML: it is indented with a tab"),
        ("yaml", "- input: a\n\xa0\xa0must_contain: b", "no-break space"),
        ("yaml", "- input:\xa0a\n  must_contain: b", "no-break space"),
        ("csv", "input,Input,must_contain\na,b,c\n", "“input” twice"),
        ("csv", "name,input,must_contain\nx,a,b\nx,c,d\n", "row 3: The name “x” is taken by row 2"),
        ("csv", "input,must_contain\na,\"['b', 'c']\"\n", "row 2: must_contain is not valid JSON"),
        ("csv", "q,lang,__expected\na,en,b\n", "several variables (lang, q)"),
        ("csv", "q,__expected\na,Contains: b\n", "row 2: “Contains: b” looks like the check contains"),
        ("csv", "q,__expected\na,not contains: b\n", "looks like the check contains"),
        ("csv", "q,__expected\na,contains:\n", "row 2: contains needs text"),
        ("csv", "q,__expected\na,javascript: true\n", "row 2: The check type javascript is not supported"),
        ("csv", "q,__expected\na,similar(0.8):b\n", "similar is not supported"),
        ("csv", "q,__expected\na,file://check.py\n", "check.py is code"),
        ("csv", "q,__expected\nfile://question.txt,b\n", "the service opens none"),
        ("csv", "q,__expected\na,regex:(?=b)\n", "RE2"),
        ("json", '[{"input": "a", "input": "b"}]', "“input” is repeated"),
        ("json", '[{"input": "a", "must_contain": ["b"]}, {"input": "c"}]', "case 2: a case needs"),
        ("json", '[{"input": "\\ud800", "must_contain": ["b"]}]', "case 1: input"),
        ("jsonl", '{"input": "a", "must_contain": "b"}\n\n{"inptu": "a"}\n', "line 3: input: Field required"),
        ("json", '[{"input": "a", "vars": {"v": ["\\ud800"]}, "must_contain": "b"}]', "case 1: vars.v"),
        ("jsonl", '{"input": "a", "must_contain": "b"}\n{oops}\n', "Line 2, column 2"),
        ("yaml", "- input: a\n  input: b\n", "Line 2 is not valid YAML: the key “input” is repeated"),
        ("yaml", "- input: !!python/name:str a\n", "tag"),
        ("yaml", "- input: {{q}}\n", "put quotes around"),
        ("yaml", "&a [*a]", "no finished anchor"),
        ("yaml", "tests: file://tests.csv", "the service opens none"),
        ("yaml", "tests: [{assert: [{$ref: '#/none'}]}]", "names nothing"),
        ("yaml", "defaultTests: {}\ntests: []", "Is it defaultTest?"),
        ("yaml", "- {vars: {q: a}, assert: [{type: equals, value: '{{q | upper}}'}]}", "filters"),
        ("yaml", "- {vars: {q: a}, assert: [{type: equals, value: a, transform: x}]}", "with transform"),
        ("yaml", "- {vars: {q: a}, assert: [{type: not-contains-all, value: [a, b]}]}", "not supported"),
        ("yaml", "- {vars: {q: a}, threshold: 0, assert: [{type: equals, value: a}]}", "with threshold"),
        (
            "yaml",
            "- {vars: {q: a}, asserts: [{type: equals, value: a}], assert: []}",
            "test.asserts is unknown",
        ),
        ("xlsx", "not a workbook", "not a readable xlsx"),
    ],
)
def test_a_fault_is_refused_with_its_place_and_cause(format, data, message):
    with pytest.raises(Invalid) as refusal:
        read(data, format)
    assert message in str(refusal.value)


def test_a_dry_run_lists_every_problem_and_a_refusal_the_first_few():
    data = "q,__expected1,__expected2\n" + "a,python: x,javascript: y\n" * 20
    assert [problem.split(":")[0] for problem in problems(data, "csv")] == [
        f"row {row}" for row in range(2, 22) for _ in range(2)
    ]
    with pytest.raises(Invalid, match=r"row 2; row 3; row 4: .* row 2; row 3: [^:]* A dry run lists every"):
        read(data, "csv")


@pytest.mark.parametrize(
    ("rows", "is_advised"),
    [("a,b,python: x\n", True), ("a,b,python: x\n" * 9, True), ("a,,python: x\n", False)],
)
def test_skipping_is_advised_only_if_something_would_remain(rows, is_advised):
    with pytest.raises(Invalid) as refusal:
        read("q,__expected1,__expected2\n" + rows, "csv")
    assert ("Skip unsupported checks" in str(refusal.value)) == is_advised


def test_a_row_number_names_no_case_however_it_was_saved():
    assert read("ID,Question,Answer\n1.0,a,b\n", "csv").cases[0].name == ""


def test_a_role_may_be_spelled_as_other_tools_do():
    said = [{"role": "Model", "parts": [{"text": "a"}]}, {"role": " User", "content": "b"}]
    (case,) = read(json.dumps({"input": said, "ideal": "c"}), "json").cases
    assert [(each.role, each.content) for each in case.input] == [("assistant", "a"), ("user", "b")]


def test_skipped_checks_stay_on_their_case_but_a_case_must_keep_one():
    (case,) = read("q,__expected1,__expected2\na,b,python: x\n", "csv", skip_unsupported=True).cases
    assert (checks(case), case.skipped_checks) == ([{"type": "equals", "value": "b"}], ["python: x"])
    assert "No check of this test" in problems("q,__expected\na,python: x\n", "csv", skip_unsupported=True)[0]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Answer: 42", [{"type": "equals", "value": "Answer: 42"}]),
        ("equals: python: x", [{"type": "equals", "value": "python: x"}]),
        ("not-icontains: a, b", [{"type": "contains", "value": "a, b", "negate": True, "ignore_case": True}]),
        ('contains-any: a, "b, c"', [{"type": "contains_any", "value": ["a", "b, c"]}]),
        ("contains-all:a,b", [{"type": "contains", "value": "a"}, {"type": "contains", "value": "b"}]),
        ("starts-with:{{q}}", [{"type": "starts_with", "value": "Hi"}]),
        ("regex:^\\d{2}$", [{"type": "regex", "value": "^\\d{2}$"}]),
        ("is-json", [{"type": "json"}]),
        ('is-json:{"minItems": 1}', [{"type": "json", "value": {"minItems": 1}}]),
        ("grade: is polite", [{"type": "judge", "value": "is polite"}]),
    ],
)
def test_a_promptfoo_cell_becomes_checks(cell, expected):
    quoted = cell.replace('"', '""')
    assert checks(read(f'q,__expected\nHi,"{quoted}"\n', "csv").cases[0]) == expected


def test_columns_are_variables_for_a_template_which_is_filled_once():
    data = "Text,lang,__prefix,__description,__metadata:topic,__expected\nHi,fr,Do: ,one,food,x\n"
    (case,) = read(data, "csv", template="{{text}} in {{ lang }}").cases
    assert (case.name, case.input, case.tags) == ("one", "Do: Hi in fr", ["topic:food"])
    (case,) = read("text,lang,must_contain\n{{lang}},fr,x\n", "csv", template="{{text}} in {{lang}}").cases
    assert case.input == "{{lang}} in fr"
    (case,) = read("question,lang,must_contain\nHi,fr,x\n", "csv", input_column="Question").cases
    assert (case.input, case.vars) == ("Hi", {"lang": "fr"})


def test_a_promptfoo_configuration_is_read_with_its_defaults_and_references():
    reading = read(
        """
        providers: [openai:gpt-4o]
        assertionTemplates:
          polite: {type: llm-rubric, value: is polite}
        defaultTest:
          assert: [{type: not-contains, value: No}]
        tests:
          - &first
            description: version
            vars: {q: ['1.10', '007']}
            assert:
              - $ref: '#/assertionTemplates/polite'
              - {type: assert-set, assert: [{type: contains, value: '{{q}}'}]}
          - <<: *first
            vars: {q: Yes}
            assert: [{type: equals, value: {n: 1}}]
        """,
        "yaml",
    )
    assert [(case.name, case.input, [check.value for check in case.checks]) for case in reading.cases] == [
        ("version", "1.10", ["No", "is polite", "1.10"]),
        ("version (2)", "007", ["No", "is polite", "007"]),
        ("version (3)", "Yes", ["No", {"const": {"n": 1}}]),
    ]
    assert reading.notes == [
        "The agent takes the place of “providers”.",
        "The evaluation's judge grades, with instructions of its own: llm-rubric.",
    ]


def test_unquoted_numbers_keep_their_spelling_where_text_is_meant():
    data = '{"input": 1e3, "must_contain": [2.50, true], "checks": {"type": "max_words", "value": 3}}'
    (case,) = read(data, "json").cases
    assert (case.input, case.must_contain, case.checks[0].value) == ("1e3", ["2.50", "true"], 3)


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (42, "42"),
        (0.1 + 0.2, "0.3"),
        (123456789012345, "123456789012345"),
        (True, "TRUE"),
        ((7, "000"), "007"),
        ((2.5, "0.00"), "2.50"),
        ((0.125, "0%"), "13%"),
        ((1200, "#,##0"), "1,200"),
        ((19.99, "$#,##0.00"), "$19.99"),
        ((-19.99, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)'), "($19.99)"),
        ((-5, "[$€-407]0.0#"), "-€5.0"),
        ((1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'), "$1,234.50"),
        ((datetime.date(2024, 2, 1), "yyyy-mm-dd"), "2024-02-01"),
        ("a\r\nb", "a\nb"),
    ],
)
def test_a_workbook_cell_is_read_as_it_is_shown(cell, text):
    data = workbook([["Notes"]], [["Title"], [], ["Input", "must contain"], [cell, "x"]])
    assert read(data, "xlsx").cases[0].input == text


@pytest.mark.parametrize(
    "cell", [(datetime.date(2024, 2, 1), "m/d/yy"), (1200, "0.0E+00"), 4111111111111111111]
)
def test_a_workbook_cell_whose_text_is_uncertain_is_refused(cell):
    (problem,) = problems(workbook([["input", "must_contain"], ["a", cell]]), "xlsx")
    assert problem.startswith("row 2: Cell B2 holds")


@pytest.mark.parametrize(("value", "message"), [("#N/A", "the error #N/A"), ("=A2", "has no result")])
def test_a_formula_without_a_usable_result_is_refused(value, message):
    rows = [["input", "must_contain", "must_not_contain"], ["a", "b"]]
    assert message in problems(edited_workbook(rows, lambda sheet: sheet.cell(2, 3, value)), "xlsx")[0]


def test_an_ordinary_workbook_needs_no_tidying():
    day = (datetime.date(2024, 2, 1), "m/d/yy")
    header = ["ID", "Question", "Expected answer", "Added", "Notes"]
    (case,) = read(workbook([header, [1, "How much?", (19.99, "$0.00"), day, day]]), "xlsx").cases
    assert (case.input, case.expected) == ("How much?", "$19.99")
    assert case.metadata == {"ID": "1", "Added": "2024-02-01"}


def test_a_file_with_no_header_has_that_one_problem_and_no_notes():
    reading = read("a,b\n" * 60, "csv", dry_run=True)
    assert (len(reading.problems), reading.notes) == (1, [])


def test_a_merged_cell_belongs_to_each_of_its_rows():
    rows = [["input", "must_contain", "must_not_contain"], ["a", "b", "sorry"], ["c", "d"], ["e", "f"]]
    cases = read(edited_workbook(rows, lambda sheet: sheet.merge_cells("C2:C3")), "xlsx").cases
    assert [case.must_not_contain for case in cases] == [["sorry"], ["sorry"], []]


def test_one_of_several_sheets_must_be_named():
    data = workbook(*([["input", "must_contain"], [text, "x"]] for text in "ab"))
    assert "Sheet1, Sheet2" in problems(data, "xlsx")[0]
    assert read(data, "xlsx", sheet="Sheet2").cases[0].input == "b"


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_deep_nesting_is_refused(format):
    with pytest.raises(Invalid, match=r"(?i)nesting"):
        read("[" * 1_000_000, format)


def test_a_reference_to_itself_is_refused():
    with pytest.raises(Invalid, match="Nesting is limited"):
        read("a: {$ref: '#/a'}\ntests: [{$ref: '#/a'}]", "yaml")


def growing_files():
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
    yield "yaml", "a0: &a0 x\n" + aliases
    references = {f"a{n + 1}": [{"$ref": f"#/a{n}"}] * 9 for n in range(20)}
    yield "json", json.dumps({"a0": "x", **references, "tests": [{"assert": {"$ref": "#/a20"}}]})
    yield "json", json.dumps([{"vars": {name: list("0123456789") for name in "abcdefghij"}, "assert": []}])
    repeats = {"type": "equals", "value": "{{q}}" * 10_000}
    yield "json", json.dumps([{"vars": {"q": "x" * 100_000}, "assert": [repeats]}])
    yield "json", json.dumps({"defaultTest": {"assert": [repeats]}, "tests": [{}] * 10_000})
    yield "json", json.dumps([{}] * (limits.SUITE_CASES + 1))
    yield "csv", "input,must_contain" + "\n" * 2_000_000
    yield "csv", "__expected" + "".join(f",v{n}" for n in range(300))
    yield "json", '{"cases": {"a": [' + "1," * 17_000_000 + "1]}}"
    yield "xlsx", workbook([["input", "must_contain"]] + [["x" * 32_000, "y"]] * 5_000)


def test_a_small_file_that_would_grow_past_the_limit_is_refused():
    for format, data in growing_files():
        with pytest.raises(TooLarge):
            read(data, format)


def test_the_unpacked_size_of_a_workbook_counts():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(limits.SUITE_BYTES + 1))
    with pytest.raises(TooLarge, match="unpacked"):
        read(file.getvalue(), "xlsx")
