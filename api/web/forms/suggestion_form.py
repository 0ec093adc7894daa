"""The few fields of a case that a suggestion usually needs changed. The others stay as they are."""

from api.web.forms.posted import Form, Values
from domain.suites.cases import Case
from domain.suites.checks import Check

_PHRASES = ("must_contain", "must_not_contain")


def shown(case: Case) -> Values:
    values = case.model_dump(include={"name", "vars", *_PHRASES})
    values["rubrics"] = [check.value for check in case.checks if _is_rubric(check)]
    return values | ({"input": case.input} if isinstance(case.input, str) else {})


def typed(form: Form) -> Values:
    lists = {name: form.filled(name) for name in ("rubrics", *_PHRASES)}
    texts = form.texts("name", "input") if form.each("input") else form.texts("name")
    return texts | lists | {"vars": form.pairs("vars")}


def edited(case: Case, changes: Values) -> Case:
    fields = case.model_dump(exclude_defaults=True) | changes
    if "rubrics" in fields:
        rubrics = [{"type": "judge", "value": each} for each in fields.pop("rubrics")]
        fields["checks"] = [*rubrics, *(check for check in case.checks if not _is_rubric(check))]
    return Case.model_validate(fields)


def _is_rubric(check: Check) -> bool:
    return check.type == "judge" and not check.negate
