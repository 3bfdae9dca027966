"""Reads YAML into the tree of `formats`."""

import re
from collections.abc import Iterator
from itertools import count

import yaml

from pixrelay_shared.config.formats import (
    MAX_VALUES,
    TOO_MANY,
    BadFile,
    Bare,
    Block,
    check_size,
    position,
)

_YAML_TAG = "tag:yaml.org,2002:"
_QUOTE_IT = "put quotes around a value that starts with *, !, @, % or {{, or holds ': '"


class _CountingLoader(yaml.SafeLoader):
    """Limits the number of nodes, or a file within the size limit could take 300 MB."""

    _nodes = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._nodes += not (isinstance(parent, yaml.MappingNode) and index is None)  # not a key
        if self._nodes > MAX_VALUES:
            raise BadFile(TOO_MANY)
        return super().compose_node(parent, index)


def parse_yaml(text: str) -> object:
    try:
        nodes = [node for node in yaml.compose_all(text, _CountingLoader) if node.value != ""]
    except yaml.reader.ReaderError as error:
        raise BadFile(f"{position(text[: error.position])}: a control character") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = position(text[: mark.index] if mark else text)
        problem = re.sub(r"(alias|handle) '.*", r"\1", error.problem or "")
        hint = "indent with spaces, not tabs" if r"'\t'" in problem else _QUOTE_IT
        raise BadFile(f"{where}: not valid YAML: {problem}; {hint}") from None
    if len(nodes) > 1:
        raise _at(nodes[1], "a second YAML document starts here; keep one")
    return _from_yaml(nodes[0], 1, count(1)) if nodes else None


def _at(node: yaml.Node, problem: str) -> BadFile:
    mark = node.start_mark
    return BadFile(f"line {mark.line + 1}, column {mark.column + 1}: {problem}")


def _from_yaml(node: yaml.Node, depth: int, values: Iterator[int]) -> object:
    # Counted while aliases expand: a few lines of them can stand for billions of values.
    check_size(None, depth, values)
    if not node.tag.startswith(_YAML_TAG):
        raise _at(node, f"YAML tags are not supported; {_QUOTE_IT}")
    if isinstance(node, yaml.SequenceNode):
        return [_from_yaml(item, depth + 1, values) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        if node.tag == f"{_YAML_TAG}null":
            return None
        return node.value if node.style or node.tag == f"{_YAML_TAG}str" else Bare(node.value)

    pairs: list[tuple[str, object]] = []
    inherited: dict[str, object] = {}
    for key, child in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _at(node, f"not valid here; {_QUOTE_IT}")
        value = _from_yaml(child, depth + 1, values)
        if key.tag != f"{_YAML_TAG}merge":
            pairs.append((key.value, value))
            continue
        for parent in value if isinstance(value, list) else [value]:
            if not isinstance(parent, dict):
                raise _at(key, "<< takes a block of keys, or a list of blocks")
            inherited = parent | inherited
    own = dict(pairs)
    return Block([*(pair for pair in inherited.items() if pair[0] not in own), *pairs])
