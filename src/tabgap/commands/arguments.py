"""From a command-line word to a corpus's config entry."""

import re
from pathlib import Path
from typing import Any

import typer

from tabgap.config import (
    OWN_CONFIG,
    USUAL_CONFIG,
    Config,
    load_config,
    own_config_files,
    read_value,
)
from tabgap.errors import TabgapError, suggest
from tabgap.priors.prior import Prior, prior_entry
from tabgap.priors.saved import is_dump
from tabgap.settings import explained
from tabgap.tables.source import Source, parse_source

_BUILT_IN_PRIORS = ("tabicl_v1", "tabicl_v2", "forest")


def own_config() -> Config:
    if USUAL_CONFIG.is_file() and not own_config_files():
        typer.echo(
            f"{USUAL_CONFIG} is not tabgap's, so it is not read. Use {OWN_CONFIG}.", err=True
        )
    return load_config(own_config_files())


def kept_folder(config: Config) -> Path:
    return Path(config.results, "kept")


def resolve(word: str, config: Config) -> tuple[str, Source]:
    """A name for the results, and the source: a corpus, a kept run, a function, or a path."""
    if word in config.corpora:
        name, source = word, config.corpora[word]
    else:
        name = _name_for(word)
        name += "-2" * (name in config.corpora)
        with explained():
            source = parse_source(_entry(word, config))
    source.check()
    return name, source


def _entry(word: str, config: Config) -> dict[str, Any]:
    path, kept = Path(word), {path.name: path for path in kept_folder(config).glob("[!.]*")}
    if word in kept:
        return {"source": "kept", "path": kept[word]}
    if word in _BUILT_IN_PRIORS or (":" in word and not path.exists()):
        return prior_entry(word)
    if not path.exists() and "/" in word:
        raise TabgapError(f"there is no folder {word}")
    if not path.exists():
        known = suggest(word, [*config.corpora, *_BUILT_IN_PRIORS, *kept])
        raise TabgapError(f"{word!r} is not a corpus, a folder or module:function; {known}")
    if is_dump(path):
        return {"source": "dump", "path": path}
    if any(path.glob("chunk-*.zip")):
        return {"source": "t4", "path": path}
    if path.is_dir() or path.suffix == ".zip":
        return {"source": "folder", "path": path}
    return prior_entry(word)


def _name_for(word: str) -> str:
    module, colon, function = word.rpartition(":")
    if colon and not Path(word).exists():
        word = f"{Path(module).name.removesuffix('.py')}.{function}"
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", Path(word).resolve().name).strip("_.-") or "tables"


def with_parameters(source: Source, settings: list[str]) -> Source:
    """A prior with each `key=value` set. Any other source comes back as it is."""
    if not isinstance(source, Prior):
        return source
    changes = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise TabgapError(f"--param {setting}: should be key=value")
        changes[key] = read_value(text)
    with explained():
        changed = source.with_params(changes)
    changed.check()
    return changed
