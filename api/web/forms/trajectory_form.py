"""Converts between a trajectory case's extra fields and their form."""

from api.web.forms.posted import Form, Values, plain_lines
from domain.suites.cases import Case
from domain.suites.trajectories import SHELL, Trajectory, as_shell

_BUDGETS = ("max_turns", "max_tokens")
_TOOLS = ("tools_used", "tools_not_used")
_SWITCHES = ("no_denied_calls", "no_rework")


def shown(case: Case | None) -> Values:
    trajectory = (case and case.trajectory) or Trajectory()
    verify = trajectory.verify
    return {
        **{f"trajectory.{name}": getattr(trajectory, name) for name in (*_BUDGETS, *_TOOLS, *_SWITCHES)},
        "files": case.files if case else {},
        "verify.command": as_shell(verify.command) if verify else "",
        "verify.exit_status": verify.exit_status if verify else 0,
        "verify.files": verify.files if verify else {},
    }


def typed(form: Form) -> Values:
    return {
        **{f"trajectory.{name}": form.text(f"trajectory.{name}").strip() or None for name in _BUDGETS},
        **{f"trajectory.{name}": form.each(f"trajectory.{name}") for name in _TOOLS},
        **{f"trajectory.{name}": bool(form.text(f"trajectory.{name}")) for name in _SWITCHES},
        "files": form.pairs("files"),
        "verify.command": form.text("verify.command"),
        "verify.exit_status": form.text("verify.exit_status").strip() or 0,
        "verify.files": form.pairs("verify.files"),
    }


def edited(fields: Values, changes: Values) -> Values:
    """Applies the changes to a case's fields. What the form did not change, or does not show, is kept."""
    trajectory = dict(fields.get("trajectory") or {})
    verify = dict(trajectory.pop("verify", {}))
    parts = {"": dict(fields), "trajectory": trajectory, "verify": verify}
    for field, value in changes.items():
        part, _, name = field.rpartition(".")
        if name == "files":
            value = _keeping_line_ends(value, parts[part].get(name, {}))
        elif name == "command":
            value = [*SHELL, value] if value.strip() else []
        parts[part][name] = value
    # Keep files that have no command, so that validation rejects them and they are not silently lost.
    if verify.get("command") or verify.get("files"):
        trajectory["verify"] = verify
    return parts[""] | {"kind": "trajectory", "trajectory": trajectory}


def _keeping_line_ends(files: dict[str, str], stored: dict[str, str]) -> dict[str, str]:
    untouched = {path: text for path, text in stored.items() if plain_lines(text) == files.get(path)}
    return files | untouched
