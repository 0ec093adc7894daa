"""The README and docs/: examples run as they are written, commands exist, and links lead somewhere."""

import re
import shlex
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import click
import pytest
from click.core import UNSET
from markdown_it import MarkdownIt

from cli.main import evaluable
from tests.stack import Stack, ok
from tests.things import DRAFT

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
# One needs Docker or a cluster, and test_temporal_examples.py runs the other.
NOT_RUN_HERE = {"deployment.md", "temporal.md"}
PLACEHOLDER = re.compile(r" [A-Z]+_ID\b")
MENTION = re.compile(r"(evaluable|agent|suite|proposal) [a-z]")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def links(page):
    found = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [link for link in found if link and not link.startswith("https://")]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def lines(block):
    return block.content.replace("\\\n", "").splitlines()


def calls(line):
    """The arguments of each `evaluable` on a line of shell."""
    for rest in re.findall(r"(?:^\s*|\$\(|: |…\s|exec worker )evaluable ((?:[a-z]|--).*)", line):
        words = shlex.shlex(rest, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        yield list(takewhile(lambda word: word not in (">", "<", "|", ")", "&&"), words))


def parse(arguments, whole=True):
    """Checks names and counts. Values are not converted, as that would open the files that they name."""
    command, arguments = evaluable, list(arguments)
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        _, command, arguments = command.resolve_command(click.Context(command), arguments)
    context = click.Context(command)
    if whole:
        values, extra, _ = command.make_parser(context).parse_args(list(arguments))
        needed = [each.name for each in command.params if each.required and not each.envvar]
        missing = [name for name in needed if values.get(name, UNSET) is UNSET]
        if extra or missing:
            raise click.UsageError(f"Extra: {extra}. Missing: {missing}.")
    known = {name for each in command.get_params(context) for name in (*each.opts, *each.secondary_opts)}
    for word in takewhile(lambda word: word != "--", arguments):
        if word.startswith("--") and word not in known:
            raise click.NoSuchOption(word)


@pytest.mark.parametrize("wrong", ["agent evaluate a", "agent show", "agent show a b", "agent show a --all"])
def test_a_wrong_example_would_be_noticed(wrong):
    with pytest.raises(click.UsageError):
        parse(wrong.split())


@pytest.mark.parametrize(
    "group", [evaluable, *map(evaluable.commands.get, ("agent", "suite"))], ids=lambda group: group.name
)
def test_help_lists_every_command_under_a_topic(group):
    usual, _, more = group.get_help(click.Context(group)).partition("Commands:")[2].partition("--help:")
    named = re.findall(r"[a-z-]+", re.sub(r"^  [A-Z].*?:", "", more.partition("\n\n")[0], flags=re.M))
    assert sorted(re.findall(r"^  ([a-z-]+)  ", usual, re.M) + named) == sorted(group.commands)


@each_page
def test_commands_and_options_exist(page):
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            # In a synopsis, brackets mark what may be left out.
            for line in (re.sub(r"[\[\]]", "", line) for line in lines(token)):
                for arguments in calls(line):
                    parse(arguments)
        elif token.type == "code_inline" and MENTION.match(token.content):
            words = re.sub(r"[\[\]]", "", token.content).removeprefix("evaluable ").split()
            for choice in words[1].split("|") if words[1:] else ["--help"]:
                parse([words[0], choice, *words[2:]], whole=False)


@each_page
def test_links_resolve(page):
    for link in links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert {ROOT / link.partition("#")[0] for link in links(README)} >= set(PAGES[1:])


def test_a_reader_can_type_every_example_in_the_manuals_order(tmp_path, stack_env, model):
    for name in ("small", "large"):
        model.script(lambda call: DRAFT if "response_format" in call.body else call.input, name)
    desk = tmp_path / "desk"
    (desk / "shop").mkdir(parents=True)
    (desk / "examples").symlink_to(ROOT / "examples")
    (desk / "prompt.txt").write_text("You answer questions about invoices.")
    (desk / "cases.csv").write_text("input,must_contain\n" + "".join(f"Say {n}.,{n}\n" for n in range(6)))
    in_order = sorted(PAGES[1:], key=lambda page: README.read_text().rindex(f"(docs/{page.name})"))

    with Stack(tmp_path / "data", stack_env | {"EVALUABLE_MODEL": "small"}) as stack:
        env = stack.env | {"PATH": f"{Path(sys.executable).parent}:{stack.env['PATH']}"}
        said = dict.fromkeys(PAGES, "")
        for page in (README, *in_order):
            for block in tokens(page):
                if block.info == "sh" and page.name not in NOT_RUN_HERE:
                    script = "\n".join(line for line in lines(block) if not PLACEHOLDER.search(line))
                    done = subprocess.run(
                        ["sh", "-exc", script], cwd=desk, env=env, capture_output=True, text=True, check=False
                    )
                    assert done.returncode == 0, f"{page.name}\n{done.stderr}\n{done.stdout[-2000:]}"
                    said[page] += done.stdout

        assert '"verdict": "no_change"' in said[README]
        rules = ok(stack.http.get("/agents/reviewer/versions/2"))["definition"]["constraints"]
        assert len(rules) > 1, "The template's rules stay beside the new one."
        assert len(ok(stack.http.get("/agents/support/releases"))["releases"]) == 3
        assert ok(stack.http.get("/agents/reviewer/runs"))["runs"][0]["status"] == "completed"
    assert "<testsuite" in (desk / "report.xml").read_text()
    assert "support" in (desk / "summary.md").read_text().lower()
