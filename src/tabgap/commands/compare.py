"""`tabgap compare`: the answer in one command, through the workflow."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabgap.commands.run import snakemake_command
from tabgap.errors import TabgapError
from tabgap.run_folder import claim_folder

if TYPE_CHECKING:
    from tabgap.config import Config
    from tabgap.tables.source import Source


def compare(
    corpora: Annotated[
        list[str],
        typer.Argument(
            help="A and B: each a corpus's name, a kept run, a folder or module:function."
        ),
    ],
    against: Annotated[
        str | None,
        typer.Option(help="A real corpus. Every argument is then a prior to score on it."),
    ] = None,
    param: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A parameter of the priors.")
    ] = None,
    own_shapes: Annotated[
        bool, typer.Option("--own-shapes", help="Do not give the priors the real tables' shapes.")
    ] = False,
    name: Annotated[
        str | None, typer.Option(help="Keep the last prior's tables under this name, for later.")
    ] = None,
    cores: Annotated[str, typer.Option(help="How many cores to use.")] = "all",
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Compare a prior A with real tables B, or several priors with one real corpus.

    config/config.yaml applies, which `tabgap init` writes. Fewer `seeds` or `feature_sets`, or a
    smaller `sample_size`, make it quicker.
    """
    from tabgap import stored
    from tabgap.commands import arguments, outcome
    from tabgap.corpora.kept import keep

    if against is None and len(corpora) != 2:
        raise TabgapError("give two corpora, A and B, or several priors and --against")
    config = arguments.own_config()
    sources = _sources([*corpora, against] if against else corpora, param or [], own_shapes, config)
    *priors, real = sources
    destination = name and _free_name(name, sources[priors[-1]], config)

    results = Path(config.results, "compare")
    if not claim_folder(results):
        raise TabgapError("another comparison is using this folder. Wait for it to end.")
    overlay: dict[str, Any] = {
        "results": str(results),
        "corpora": {key: source.plain() for key, source in sources.items()},
        "pairs": [[prior, real] for prior in priors],
        "ranking": {"priors": priors, "against": [real], "own_shapes": priors},
    }
    settings = results / "config.json"
    stored.write_text(json.dumps(overlay, indent=2), settings)
    _run_quietly(["ranking" if against else "all", "--cores", cores, "--configfile", str(settings)])
    if destination:
        keep(results / "corpora" / priors[-1], sources[priors[-1]], destination)

    answer = outcome.of_ranking(results) if against else outcome.of_pair(results, priors[0], real)
    typer.echo(json.dumps(answer, indent=2) if as_json else outcome.as_text(answer))


def _sources(
    words: list[str], parameters: list[str], own_shapes: bool, config: "Config"
) -> dict[str, "Source"]:
    """By name, with the real corpus last."""
    from tabgap.commands.arguments import resolve, with_parameters
    from tabgap.corpora.kept import Kept
    from tabgap.priors.prior import Prior

    real, real_source = resolve(words[-1], config)
    # Shapes pass on one step only, so a B that borrows its own lends those it borrows.
    donor = getattr(real_source, "shapes_from", None) or real
    sources: dict[str, Source] = {}
    for word in words[:-1]:
        name, source = resolve(word, config)
        source = with_parameters(source, parameters)
        if not own_shapes and source.takes_shapes():
            source = source.model_copy(update={"shapes_from": donor})
        if isinstance(source, Kept) and len(words) > 2:
            source.require_shapes(None if own_shapes else donor)
        while name in (*sources, real):
            name += "-2"
        sources[name] = source
    shaped = {name: _has_real_shapes(each) for name, each in sources.items() if each.is_synthetic}
    if not own_shapes and len(set(shaped.values())) > 1:
        raise TabgapError(
            f"{min(shaped, key=shaped.__getitem__)} cannot take the shapes of {donor}, and shapes "
            "alone can decide which prior is closer. Give --own-shapes, so that none takes them."
        )
    if parameters and not any(isinstance(source, Prior) for source in sources.values()):
        raise TabgapError("--param needs a prior that is drawn now, and none was given")
    return sources | {real: real_source}


def _has_real_shapes(prior: "Source") -> bool:
    from tabgap.corpora.kept import Kept

    return prior.was_given_shapes() if isinstance(prior, Kept) else prior.takes_shapes()


def _free_name(name: str, source: "Source", config: "Config") -> Path:
    from tabgap.commands.arguments import kept_folder
    from tabgap.config import CORPUS_NAME

    destination = kept_folder(config) / name
    if not source.is_synthetic:
        raise TabgapError("--name keeps a prior's tables, and the corpus given is real")
    if not re.fullmatch(CORPUS_NAME, name) or name in config.corpora:
        raise TabgapError(f"--name {name}: use letters, digits and _.-, and no corpus's name")
    if destination.exists():
        raise TabgapError(f"--name {name}: already kept. Choose another, or delete {destination}")
    return destination


def _run_quietly(arguments: list[str]) -> None:
    """Show a progress bar, and on failure only the cause."""
    from tqdm import tqdm

    command = snakemake_command(arguments)
    lines = []
    with (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as run,
        tqdm(desc="jobs", leave=False, disable=None) as bar,
    ):
        for line in run.stdout or ():
            lines.append(line)
            if progress := re.match(r"(\d+) of (\d+) steps", line):
                bar.total = int(progress[2])
                bar.update(int(progress[1]) - bar.n)
    if run.returncode:
        causes = [at for at, line in enumerate(lines) if line.startswith("tabgap: ")]
        sys.stderr.writelines(lines[causes[0] if causes else -30 :])
        raise typer.Exit(run.returncode)
