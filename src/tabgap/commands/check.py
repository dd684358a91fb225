"""`tabgap check`: try a prior before a long run."""

import re
from typing import Annotated

import typer

DRAWS = 20


def check(
    prior: Annotated[str, typer.Argument(help="A prior's name, module:function or a recipe file.")],
    param: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A parameter of the prior.")
    ] = None,
) -> None:
    """Draw 20 tables: their shapes, failures, cost, and whether the seed decides them."""
    from tabgap import naming
    from tabgap.commands.workflow import own_config
    from tabgap.corpora.build import too_small
    from tabgap.priors.prior import Prior
    from tabgap.priors.trial import try_prior
    from tabgap.search.space import count_grid

    config = own_config()
    source = naming.resolve_prior(prior, config, naming.parameters(param))
    trial = try_prior(source, DRAWS)
    tried = len(trial.shapes) + len(trial.failures)
    typer.echo(f"{prior}: {len(trial.shapes)} of {tried} draws gave a table")
    alike: dict[str, list] = {}
    for failure in trial.failures:
        alike.setdefault(re.sub(r"\d+", "", failure.reason), []).append(failure)
    for first, *others in alike.values():
        typer.echo(f"failed {1 + len(others)} times: {first}".rstrip())
    unusable = sum(bool(too_small(*shape, config.min_rows)) for shape in trial.shapes)
    if trial.shapes:
        rows, columns = zip(*trial.shapes, strict=True)
        lines = [
            f"shapes: {min(rows)} to {max(rows)} rows, {min(columns)} to {max(columns)} columns"
            + _misshapen(trial.misshapen),
            f"tables under {config.min_rows} rows or 2 columns, which a run skips: {unusable}",
            f"the seed decides the table: {'yes' if trial.is_seeded else 'NO'}",
            f"different seeds give different tables: {'yes' if trial.is_varied else 'NO'}",
            f"a draw takes {1000 * trial.seconds:.1f} ms of CPU",
        ]
        grid, searched = config.grid, config.corpora[config.grid.prior]
        if all(dict(searched).get(key) == dict(source).get(key) for key in ("source", "function")):
            configurations = count_grid(grid.axes, grid.resolution)
            hours = configurations * grid.tables * trial.seconds / 3600
            shares = type(source.sharing()) is not type(Prior.sharing(source))
            lines.append(
                f"its grid ({configurations:,} configurations of {grid.tables} tables) would cost "
                f"{hours:,.2f} core-hours of drawing"
                + (", were its tables not shared between configurations" if shares else "")
            )
        typer.echo("\n".join(lines))
    declined = sum(failure.kind == "declined" for failure in trial.failures)  # which a run skips
    is_usable = declined == len(trial.failures) and unusable + declined <= DRAWS / 2
    if not (is_usable and trial.is_seeded and trial.is_varied):
        raise typer.Exit(1)


def _misshapen(shapes: list) -> str:
    if not shapes:
        return ""
    asked, drawn = ("{} × {}".format(*shape) for shape in shapes[0])
    return (
        f"; {len(shapes)} differ from the shape asked for, which counts the target: "
        f"one is {drawn} for {asked}"
    )
