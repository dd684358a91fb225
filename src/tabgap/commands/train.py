"""`tabgap train` and `tabgap improve`: which prior trains the better model, and a better prior."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabgap.commands.workflow import own_config, run_quietly
from tabgap.errors import TabgapError

if TYPE_CHECKING:
    from tabgap.config import Config
    from tabgap.tables.source import Source

Budget = Annotated[
    str | None,
    typer.Option(
        metavar="quick|default|large",
        help="quick takes a minute a prior on 2 cores, and default a few. large is for a GPU.",
    ),
]
Seeds = Annotated[int | None, typer.Option(help="How many models a prior, if not the budget's.")]
Regression = Annotated[bool, typer.Option("--regression", help="Use continuous targets, and R².")]
Params = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="A parameter of the priors.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the results here.")]
Cores = Annotated[str, typer.Option(help="How many cores to use.")]
Profile = Annotated[
    str | None, typer.Option(metavar="DIR", help="A Snakemake profile, such as profiles/slurm.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def train(
    priors: Annotated[
        list[str],
        typer.Argument(help="Each a prior's name, module:function, a recipe file or a kept run."),
    ],
    budget: Budget = None,
    seeds: Seeds = None,
    regression: Regression = False,
    final: Annotated[
        bool,
        typer.Option("--final", help="Score on the tasks that are kept for a finished prior."),
    ] = False,
    param: Params = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME=TEXT", help="A prior's name in the report.")
    ] = None,
    out: Out = None,
    cores: Cores = "all",
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Train the same small model on each prior, and score it on real tasks.

    A prior is trained once, so after an edit only that prior's models are trained again.
    """
    from tabgap import naming
    from tabgap.commands import outcome
    from tabgap.plan.training import RESULTS
    from tabgap.training import verdict

    config = own_config()
    corpora = _entries(priors, param, config)
    chosen = _chosen(budget, seeds, regression) | ({"part": "final"} if final else {})
    overlay = {
        "corpora": corpora,
        "train": chosen | {"priors": list(corpora)},
        "display_names": naming.display_names(label, priors, list(corpora)),
    }
    config = _run("train", overlay, out or Path(config.results, "train"), config, cores, profile)

    settings, folder = config.train, Path(config.results)
    found = {name: outcome.read(folder, f"train_{name}") for name in RESULTS}
    sentences = verdict.difference_sentences(found["differences"], found["kinds"])
    notes = [
        verdict.setting(found["results"], settings.budget, settings.problem, settings.part),
        *verdict.notices(found["costs"], found["left_out"], settings.budget),
    ]
    if as_json:
        found["results"] = found["results"].merge(found.pop("costs"))
        about = {"problem": settings.problem, "part": settings.part, "notes": notes}
        answer = outcome.as_answer(folder, sentences, verdict.CAVEAT, found)
        return typer.echo(outcome.as_json(answer | about))
    table = verdict.score_table(found["results"], found["baselines"], found["costs"])
    _show(folder, table.to_string(index=False), "\n".join(sentences), "\n".join(notes))


def improve(
    prior: Annotated[str, typer.Argument(help="A prior's name, module:function or a file.")],
    mix: Annotated[bool, typer.Option(help="Whether to try mixing in other priors.")] = True,
    budget: Budget = None,
    seeds: Seeds = None,
    regression: Regression = False,
    param: Params = None,
    out: Out = None,
    cores: Cores = "all",
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Search for changes that make a prior train a better model, and write them as a recipe.

    It runs the target improve_prior, which takes about 25 CPU minutes at the quick budget.
    """
    from tabgap import stored
    from tabgap.commands import outcome
    from tabgap.tables.source import BUILT_IN_PRIORS
    from tabgap.training import verdict

    config = own_config()
    # Under a name that is in use, the parameters could also change the reference or a partner.
    taken = [*config.corpora, *BUILT_IN_PRIORS] if param else []
    (name,) = corpora = _entries([prior], param, config, taken)
    chosen = _chosen(budget, seeds, regression) | ({} if mix else {"mix_with": list[str]()})
    overlay = {"corpora": corpora, "improve_prior": chosen | {"prior": name}}
    folder = out or Path(config.results, "improve", name)
    settings = _run("improve_prior", overlay, folder, config, cores, profile).improve_prior

    found = {of: outcome.read(folder, f"improve_{of}") for of in ("steps", "cross", "trials")}
    ended = stored.read_json(folder / "improving" / "outcome.json")
    opening, *steps = verdict.improvement(
        found["steps"], name, ended["is_better"], settings.problem
    )
    adds = verdict.what_it_adds(found["cross"], name, settings.reference)
    recipe = folder / "improved" / "recipe.yaml"
    if as_json:
        answer = outcome.as_answer(folder, [opening, *steps, adds], verdict.CAVEAT, found) | ended
        return typer.echo(outcome.as_json(answer | {"recipe": str(recipe)}))
    _show(folder, "\n  ".join([opening, *steps]), adds, f"Recipe: {recipe}")


def _entries(
    words: list[str], param: list[str] | None, config: "Config", taken: Sequence[str] = ()
) -> dict[str, Any]:
    from tabgap import naming

    sources, changes = dict[str, "Source"](), naming.parameters(param)
    for word in words:
        name, source = naming.resolve(word, config, changes)
        if not source.is_synthetic:
            raise TabgapError(
                f"{word} holds real tables, and is no prior. To train on real tables, each with a "
                "random column as its target, use the prior real_targets."
            )
        name = naming.free_name(name, [*sources, *taken])
        sources[name] = source
    naming.require_drawn(sources.values(), changes)
    return {name: source.plain() for name, source in sources.items()}


def _chosen(budget: str | None, seeds: int | None, regression: bool) -> dict[str, Any]:
    """What the command line lays over the config."""
    given = {"budget": budget, "seeds": seeds, "problem": "regression" if regression else None}
    return {key: value for key, value in given.items() if value is not None}


def _run(
    target: str,
    overlay: dict[str, Any],
    folder: Path,
    config: "Config",
    cores: str,
    profile: str | None,
) -> "Config":
    """Run the target into its own folder, and return the config that it ran with."""
    from tabgap.config import load_config, own_config_files
    from tabgap.runs.ledger import STATE
    from tabgap.runs.run import claim

    overlay = overlay | {"results": str(folder), "reuse_from": config.reuse_from or config.results}
    whole = load_config(own_config_files(), overlay)
    claim(folder / STATE / "command.lock")  # held until the answer has been read
    run_quietly(overlay, [target, *(["--profile", profile] if profile else ["--cores", cores])])
    return whole


def _show(folder: Path, *blocks: str) -> None:
    from tabgap.training.verdict import CAVEAT

    typer.echo("\n\n".join([*filter(None, blocks), f"{CAVEAT}\nReport: {folder / 'report.html'}"]))
