"""A YAML file as people type it: plain data, with the line of each setting.

Every scalar stays text, and the schema converts those that should be numbers or truth values.
So `no`, `007` and `1.10` survive as level names, and `1e-5` is still a number where one is due.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from metagrove.errors import InputError, Problem
from metagrove.plan.base import Place, Section, follow, is_section

FILL_IN = "FILL_IN"  # what `metagrove init` writes where it cannot tell
MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_CHARACTERS = 2 * MAX_BYTES  # with each alias written out

_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


@dataclass
class Document:
    file: str
    schema: type[Section]
    values: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    problems: list[tuple[int, Problem]] = field(default_factory=list)
    unfilled: list[Place] = field(default_factory=list)
    visited: int = 0
    characters: int = 0

    def report(self, line: int, message: str, remedy: str = "") -> None:
        self.problems.append((line, Problem(message, remedy, f"{self.file}, line {line}")))

    def line_of(self, place: Place) -> int:
        """The line of a setting, or of the nearest section around it that was written out."""
        found: Place = ()
        for key in place:
            if (*found, key) in self.lines:
                found = (*found, key)
        return self.lines.get(found, 1)

    def refusal(self) -> InputError:
        return InputError(problem for _, problem in sorted(self.problems, key=lambda pair: pair[0]))

    def _count(self, node: yaml.Node) -> None:
        """An alias costs what it stands for, each time that it is used."""
        if isinstance(node, yaml.ScalarNode):
            self.characters += len(node.value)
        else:
            self.visited += len(node.value)
        if isinstance(node, yaml.MappingNode):
            self.characters += sum(len(key.value) for key, _ in node.value)
        for count, limit, unit in [
            (self.visited, MAX_VALUES, "values"),
            (self.characters, MAX_CHARACTERS, "characters"),
        ]:
            if count > limit:
                message = f"holds more than {limit:,} {unit}, with each *alias written out."
                raise InputError(Problem(message, "Shorten it.", self.file))

    def convert(self, node: yaml.Node, place: Place) -> Any:
        self._count(node)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self.lines[*place, index] = item.start_mark.line + 1
            return [self.convert(item, (*place, index)) for index, item in enumerate(node.value)]
        if node.value == FILL_IN:
            self.unfilled.append(place)
        in_list = bool(place) and isinstance(place[-1], int)
        return None if node.tag == _NULL and not in_list else node.value

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        values: dict[str, Any] = {}
        seen: dict[str, int] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                self.report(line, "a name with brackets or braces needs quotes around it.")
            elif key.tag == _MERGE:
                self._count(value)
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if isinstance(source, yaml.MappingNode):
                        values = self.convert(source, place) | values
                    else:
                        self.report(line, "`<<` takes settings that were marked with &name.")
            elif key.value in seen:
                message = f"'{key.value}' is already set in line {seen[key.value]}."
                self.report(line, message, "Keep one of the two.")
            else:
                inner = (*place, key.value)
                seen[key.value] = self.lines[inner] = line
                if value.tag != _NULL or value.value:
                    values[key.value] = self.convert(value, inner)
                elif not self._is_setting(inner):
                    values[key.value] = {}
        return values

    def _is_setting(self, place: Place) -> bool:
        """A setting left blank counts as not written: `study:` must not declare independence."""
        parents = follow(self.schema, place)[1]
        return any(is_section(parent) and place[-1] in parent.model_fields for parent in parents)


def read_document(path: Path, schema: type[Section], shown: str) -> Document:
    document = Document(shown, schema)
    text = _read_text(path, document)
    try:
        node = yaml.compose(text, yaml.SafeLoader)
        document.values = {} if node is None else document.convert(node, ())
    except yaml.MarkedYAMLError as error:
        _report_syntax(error, document)
        raise document.refusal() from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        document.report(line, "has a control character.", "Save the plan as plain UTF-8 text.")
        raise document.refusal() from None
    except RecursionError:
        raise InputError(Problem("is nested too deeply, or in a circle.", file=shown)) from None
    return document


def _read_text(path: Path, document: Document) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(Problem("is over 1 MB, too large for a plan.", file=document.file))
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        remedy = "Run this in the project's folder, or start one with `metagrove init SHEET`."
        message = f"cannot be read ({error.strerror})."
        raise InputError(Problem(message, remedy, document.file)) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        document.report(line, "is not UTF-8 text.", "Save the plan with the encoding UTF-8.")
        raise document.refusal() from None
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    indents = list(re.finditer(r"^[ \t]+(?=[^\s#])", text, re.MULTILINE))
    tabbed = [indent for indent in indents if "\t" in indent[0]]
    if tabbed and any(indent[0].startswith(" ") for indent in indents):
        line = text.count("\n", 0, tabbed[0].start()) + 1
        message = "is indented with a tab and other lines with spaces, so its depth is unclear."
        document.report(line, message, "Indent with spaces.")
        raise document.refusal()
    text = re.sub(r"^\t+", lambda tabs: "  " * len(tabs[0]), text, flags=re.MULTILINE)
    return re.sub(r"(?<![\"'])\t|\t(?![\"'])", " ", text)


def _report_syntax(error: yaml.MarkedYAMLError, document: Document) -> None:
    remedy = "Check the indentation, and put quotes around text with : # [ ] { } % * or a comma."
    if "escape" in str(error.problem):
        remedy = "A backslash within double quotes is an escape; write paths with /."
    mark = error.problem_mark or error.context_mark
    context = ""
    if error.context and error.context_mark:
        context = f" ({error.context} from line {error.context_mark.line + 1})"
    document.report(mark.line + 1 if mark else 1, f"not YAML: {error.problem}{context}.", remedy)
