import subprocess

import pytest
from click.testing import CliRunner

from cli.evaluations.targets import pop_targets
from cli.main import evaluable
from evaluable.targets.git import branch


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--target live", "MODULE:FUNCTION"),
        ("--target ftp://host/a:b", "MODULE:FUNCTION"),
        ("--target http://host:port/v1", "MODULE:FUNCTION"),
        ("--target nowhere/shop:answer", "no folder nowhere"),
        ("--base-target shop:answer", "need --target"),
        ("--target http://host/v1?a --base-target http://host/v1?b", "must differ"),
    ],
)
def test_a_bad_target_is_refused_with_its_cause(options, said):
    env = {"EVALUABLE_URL": "http://127.0.0.1", "EVALUABLE_TOKEN": "unused"}
    done = CliRunner().invoke(evaluable, ["agent", "compare", "a", "1", "2", *options.split()], env=env)
    assert (done.exit_code, said in done.output) == (2, True)


def test_the_revision_is_the_commit_and_tells_uncommitted_edits_apart(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    def revision(code):
        (tmp_path / "shop.py").write_text(code)
        _, target = pop_targets(
            {"target": f"{tmp_path}/shop:answer", "revision": None, "target_timeout": None}
        )
        return target.revision

    assert (revision("1"), branch(tmp_path)) == (None, None)
    for arguments in (["init", "-b", "fix/refunds"], ["add", "."], ["commit", "-m", "First"]):
        git(*arguments)
    assert git("rev-parse", "HEAD").startswith(revision("1"))
    assert len({revision(code) for code in "123"}) == 3
    clean = revision("1")
    (tmp_path / "summary.md").write_text("Not code.")
    assert revision("1") == clean
    assert branch(tmp_path) == "fix/refunds"
    git("checkout", "--detach")
    assert branch(tmp_path) == revision("1")
    git("rm", "--cached", "shop.py")
    assert len({revision(code) for code in "123"}) == 3, "An untracked file's edits count too."
