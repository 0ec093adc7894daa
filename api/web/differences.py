"""Two texts as one, with what went and what came marked."""

import re

from markupsafe import Markup

from domain.agents.diffs import Matcher

# Matching takes time that grows with the square of the pieces, so long texts are compared by line.
_MOST_WORDS = 600


def marked(before: str, after: str) -> Markup:
    old, new = (re.findall(r"\S+ *|\s", text) for text in (before, after))
    if max(len(old), len(new)) > _MOST_WORDS:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    parts = []
    for kind, start, end, first, last in Matcher(old, new).get_opcodes():
        gone, come = "".join(old[start:end]), "".join(new[first:last])
        if kind == "equal":
            parts.append(Markup.escape(gone))
        else:
            parts += [Markup(tag).format(text) for tag, text in ((_GONE, gone), (_COME, come)) if text]
    return Markup().join(parts)


_GONE, _COME = "<del>{}</del>", "<ins>{}</ins>"
