"""Changes the values in a TOML text, and keeps its comments and the spelling of all else."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.items import AoT, Comment, InlineTable, Table, Whitespace

# tomlkit goes through a whole array for each edit to it, so with more edits than this it is written anew.
MOST_EDITS = 100
STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\[\s\S]|[^\\])*?"{3,5}|"(?:\\.|[^\\"])*"|''' + r"""'''[\s\S]*?'{3,5}|'[^']*'|(?P<comment>#.*)"""
)


def revised(text: str, before: dict[str, Any], after: dict[str, Any]) -> str:
    """`before` is what the text means, in the form of `after`. A key with dots may stand for nested tables."""
    document = tomlkit.parse(text)
    _revise_table(document, before, after)
    return document.as_string()


def with_comments_of(old: str, new: str) -> str:
    """A comment whose line is gone gets a line of its own, as near its place as can be."""
    comments = _comments(old)
    lost = Counter(comments.values()) - Counter(_comments(new).values())
    if not lost:
        return new
    lines = new.removesuffix("\n").split("\n")
    placed, stray = [], []
    for tag, first, end, new_first, new_end in SequenceMatcher(None, old.split("\n"), lines).get_opcodes():
        for number in range(first, end):
            if tag != "equal" and lost[comment := comments.get(number, "")]:
                lost[comment] -= 1
                placed.append(comment)
                stray.append(comment)
        placed += lines[new_first:new_end]
    # Inside a string of several lines, a comment would become part of the text.
    is_harmless = tomllib.loads("\n".join(placed)) == tomllib.loads(new)
    return "\n".join([*(placed if is_harmless else [*lines, *stray]), *lost.elements(), ""])


def _comments(text: str) -> dict[int, str]:
    """The comments by the number of their line, from 0."""
    found, line, position = {}, 0, 0
    for match in STRING_OR_COMMENT.finditer(text):
        if match["comment"]:
            line, position = line + text.count("\n", position, match.start()), match.start()
            found[line] = match["comment"].rstrip()
    return found


def _revise_table(table: Any, before: dict[str, Any], after: dict[str, Any]) -> None:
    for name in before.keys() - after.keys():
        _delete(table, _keys_to(table, name))
    for name, value in after.items():
        if name in before and before[name] == value:
            continue
        if not (keys := _keys_to(table, name)):
            _append(table, name, value)
            continue
        holder = table
        for key in keys[:-1]:
            holder = holder[key]
        _revise_entry(holder, keys[-1], before.get(name), value)


def _revise_entry(holder: Any, key: str | int, before: Any, after: Any) -> None:
    written = holder[key]
    if isinstance(written, Mapping) and isinstance(after, dict):
        _revise_table(written, before or {}, after)
    elif not (
        all(isinstance(value, list) for value in (written, before, after)) and _revise_list(written, before, after)
    ):
        holder[key] = _inline(after)


def _revise_list(entries: Any, before: list[Any], after: list[Any]) -> bool:
    """False if it is better written anew."""
    matcher = SequenceMatcher(None, list(map(_frozen, before)), list(map(_frozen, after)))
    edits = [edit[1:] for edit in matcher.get_opcodes() if edit[0] != "equal"]
    count = sum(max(end - first, new_end - new_first) for first, end, new_first, new_end in edits)
    if not isinstance(entries, AoT) and (count > MOST_EDITS or not before):
        return False
    for first, end, new_first, new_end in reversed(edits):
        paired = min(end - first, new_end - new_first)
        for offset in range(paired):
            _revise_entry(entries, first + offset, before[first + offset], after[new_first + offset])
        for index in reversed(range(first + paired, end)):
            del entries[index]
        for index, value in enumerate(after[new_first + paired : new_end], first + paired):
            entries.insert(index, value if isinstance(entries, AoT) else _inline(value))
    return True


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _frozen(entry)) for key, entry in value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _keys_to(table: Any, name: str) -> list[str]:
    """Empty if the name is not there."""
    if name in table:
        return [name]
    for head in (name[: dot.start()] for dot in re.finditer(r"\.", name)):
        if isinstance(table.get(head), Mapping) and (rest := _keys_to(table[head], name[len(head) + 1 :])):
            return [head, *rest]
    return []


def _delete(table: Any, keys: list[str]) -> None:
    if len(keys) > 1:
        _delete(table[keys[0]], keys[1:])
    if keys and keys[0] in table and (len(keys) == 1 or not table[keys[0]]):
        del table[keys[0]]


def _append(table: Any, name: str, value: Any) -> None:
    has_headers = isinstance(table, tomlkit.TOMLDocument) or (
        not isinstance(table, InlineTable) and any(isinstance(entry, Table) for entry in table.values())
    )
    entries = value if isinstance(value, list) and value else [value]
    takes_header = has_headers and all(isinstance(entry, dict) for entry in entries)
    # The comments at the end of a table are about the next one, so they stay last.
    body, closing = table.value.body if isinstance(table, Table) else [], []
    while body and isinstance(body[-1][1], Comment | Whitespace):
        closing.append(body.pop())
    table[name] = value if takes_header else _inline(value)
    body += reversed(closing)


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(entry) for key, entry in value.items()})
        return table
    if isinstance(value, list):
        entries = [_inline(entry).as_string() for entry in value]
        if len(value) > 1 and isinstance(value[0], list):
            return tomlkit.array("[\n" + "".join(f"    {entry},\n" for entry in entries) + "]")
        return tomlkit.array(f"[{', '.join(entries)}]")
    return tomlkit.item(value)
