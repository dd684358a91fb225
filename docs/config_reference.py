"""Write config.md from the config's models. A key that several share is explained once."""

import ast
import inspect
import json
import pkgutil
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import get_args, get_origin

from pydantic_core import to_jsonable_python

from tabgap.config import Config
from tabgap.learners.learner import LEARNERS, Learner
from tabgap.priors.prior import Prior
from tabgap.settings import Settings
from tabgap.tables.source import SOURCES, Source
from tabgap.tasks.suites import BENCHMARKS, SUITES, Suite

PAGE = Path(__file__).with_name("config.md")
INTRODUCTION = """\
# Config reference

<!-- Written by config_reference.py. Edit the models' docstrings, not this page. -->

[config/README.md](../config/README.md) says where settings go. A dot stands for nesting, and `*`
for a name that you choose. The entry of a [corpus](#every-corpus), a [suite](#every-suite) or a
[learner](#the-learner-small) names its kind under `source`, and takes that kind's keys. A key that
is "as in" another section has the meaning and default of the key there with the same last part."""
# An entry's `source` picks a subclass of one of these, and each subclass has a section.
KINDS = (Source, Suite, Learner)
REQUIRED = "required"


def models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, Settings):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def is_mapping(annotation):
    return get_origin(annotation) is dict or any(map(is_mapping, get_args(annotation)))


def part_of(field):
    """The model whose keys go under this field, if it has one."""
    return next((model for model in models_in(field.annotation) if model not in KINDS), None)


def summary_of(model):
    text = " ".join((model.__doc__ or "").split())
    return "" if text.startswith("Subclasses") else text  # which is for developers


def meanings_of(model):
    """Each field's docstring. pydantic could read them, but would slow every command's start."""
    found = {}
    for parent in reversed(model.__mro__):
        if not issubclass(parent, Settings):
            continue
        (definition,) = ast.parse(inspect.getsource(parent)).body
        for field, below in pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = " ".join(below.value.value.split()).replace("|", "\\|")
    return found


def default_of(field):
    return REQUIRED if field.is_required() else field.get_default(call_default_factory=True)


def printed(default):
    if default is REQUIRED:
        return default
    if isinstance(default, Settings):
        return ""
    text = json.dumps(to_jsonable_python(default))
    if isinstance(default, dict) and len(text) > 200:
        return ", ".join(f"`{name}`" for name in default)
    return f"`{text}`"


def link_to(title):
    anchor = title.lower().replace("`", "").replace(":", "").replace(" ", "-")
    return f"[{title}](#{anchor})"


class Section:
    """One model's keys. Those of its parts are in the same table, with dots."""

    def __init__(self, title, model, explained, left_out=()):
        self.title = title
        # Shared by all sections: for each key's name and meaning, its section and default.
        self.explained = explained
        self.sentences = [summary_of(model)]
        self.rows = []
        self.shared = defaultdict(list)
        self._add_keys(model, left_out=left_out)

    def _add_keys(self, model, prefix="", defaults=None, left_out=()):
        meanings = meanings_of(model)
        for name, field in model.model_fields.items():
            if name in left_out:
                continue
            default = getattr(defaults, name) if defaults else default_of(field)
            if part_of(field):
                self._add_part(prefix + name, field, default, meanings[name])
            else:
                self._add_key(prefix + name, default, meanings[name])

    def _add_key(self, key, default, meaning):
        identity = key.rpartition(".")[2], meaning
        if identity not in self.explained:
            self.explained[identity] = self.title, default
            self.rows.append(f"| `{key}` | {printed(default)} | {meaning} |")
            return
        section, default_there = self.explained[identity]
        note = "" if default == default_there else f" (default {printed(default)})"
        self.shared[section].append(f"`{key}`{note}")

    def _add_part(self, key, field, default, meaning):
        part = part_of(field)
        defaults = default if isinstance(default, part) else None
        if key == "params":
            self.sentences.append(summary_of(part))
        elif "." not in key or not defaults:  # a part inside a part is left to its own keys
            _, default_there = self.explained.get((key, meaning), (None, None))
            self._add_key(key, default, meaning)
            if defaults and defaults == default_there:
                return
        prefix = f"{key}.*." if is_mapping(field.annotation) else f"{key}."
        self._add_keys(part, prefix, defaults)

    def paragraphs(self):
        yield f"## {self.title}"
        yield " ".join(filter(None, self.sentences))
        if self.rows:
            yield "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *self.rows])
        for section, keys in self.shared.items():
            yield f"As in {link_to(section)}: {', '.join(keys)}."


def inherited(model, base):
    """The keys that are the same as in the base, whose section has them."""
    meanings, meanings_there = meanings_of(model), meanings_of(base)
    return {
        name
        for name, field in base.model_fields.items()
        if meanings[name] == meanings_there[name]
        and default_of(model.model_fields[name]) == default_of(field)
    }


def sections():
    """Each section's title and model, with the keys that it leaves to another section."""
    parts = {name: part_of(field) for name, field in Config.model_fields.items() if part_of(field)}
    yield "Top level", Config, parts
    for name, part in parts.items():
        yield f"`{name}`", part, ()

    yield "Every corpus", Source, ()
    yield "Every prior", Prior, inherited(Prior, Source)
    # The reading settings are explained where they first occur, which should be `folder`.
    for name in sorted(SOURCES, key=lambda name: name != "folder"):
        model = pkgutil.resolve_name(SOURCES[name])
        base = Prior if issubclass(model, Prior) else Source
        yield f"`source: {name}`", model, inherited(model, base)

    yield "Every suite", Suite, ()
    only_benchmarks = {name: path for name, path in BENCHMARKS.items() if path != SUITES[name]}
    for kind, base, registry in [
        ("suite", Suite, SUITES),
        ("`performance` benchmark", Suite, only_benchmarks),
        ("learner", Learner, LEARNERS),
    ]:
        for name, path in registry.items():
            model = pkgutil.resolve_name(path)
            yield f"The {kind} `{name}`", model, inherited(model, base)


def render():
    explained = {}
    paragraphs = [INTRODUCTION]
    for title, model, left_out in sections():
        paragraphs += Section(title, model, explained, left_out).paragraphs()
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
