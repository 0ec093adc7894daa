"""An inline HTML diff of two texts."""

import re

from markupsafe import Markup

from domain.agents.diffs import Matcher

# Matching takes quadratic time, so long texts are compared by line, not by word.
_MOST_WORDS = 600
_DEL, _INS = Markup("<del>{}</del>"), Markup("<ins>{}</ins>")


def marked(before: str, after: str) -> Markup:
    old, new = (re.findall(r"\S+ *|\s", text) for text in (before, after))
    if max(len(old), len(new)) > _MOST_WORDS:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    parts = []
    for kind, start, end, first, last in Matcher(old, new).get_opcodes():
        removed, added = "".join(old[start:end]), "".join(new[first:last])
        if kind == "equal":
            parts.append(Markup.escape(removed))
        else:
            # A word is matched with its spaces, so the last one of a line differs once another follows it.
            if removed and added and (word := old[start].rstrip(" ")) == new[first].rstrip(" "):
                parts.append(Markup.escape(word))
                removed, added = removed.removeprefix(word), added.removeprefix(word)
            parts += [tag.format(text) for tag, text in ((_DEL, removed), (_INS, added)) if text]
    return Markup().join(parts)
