"""`tabgap check`: try a prior before a long run."""

from typing import Annotated

import typer

from tabgap.errors import TabgapError

DRAWS = 20


def check(
    prior: Annotated[str, typer.Argument(help="module:function, or a prior's name.")],
    param: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A parameter of the prior.")
    ] = None,
) -> None:
    """Draw 20 tables: their shapes, failures, whether the seed decides them, and a grid's cost."""
    from tabgap.commands.arguments import own_config, resolve, with_parameters
    from tabgap.priors.prior import Prior
    from tabgap.priors.trial import try_prior
    from tabgap.search.space import enumerate_grid

    config = own_config()
    source = with_parameters(resolve(prior, config)[1], param or [])
    if not isinstance(source, Prior):
        raise TabgapError(f"{prior} is not a prior")
    trial = try_prior(source, DRAWS)
    typer.echo(f"{prior}: {len(trial.shapes)} of {DRAWS} draws gave a table")
    for failure in {failure.reason: failure for failure in trial.failures}.values():
        times = sum(other.reason == failure.reason for other in trial.failures)
        typer.echo(f"failed {times} times: {failure.reason}\n{failure.traceback}".rstrip())
    if trial.shapes:
        rows, columns = zip(*trial.shapes, strict=True)
        grid = config.grid
        configurations = len(enumerate_grid(grid.axes, grid.resolution))
        hours = configurations * grid.tables * trial.seconds / 3600
        shares = type(source.sharing()) is not type(Prior.sharing(source))
        lines = [
            f"shapes: {min(rows)} to {max(rows)} rows, {min(columns)} to {max(columns)} columns"
            + (f"; {trial.misshapen} differ from the shape asked for" if trial.misshapen else ""),
            f"the seed decides the table: {'yes' if trial.is_seeded else 'NO'}",
            f"different seeds give different tables: {'yes' if trial.is_varied else 'NO'}",
            f"a draw takes {1000 * trial.seconds:.1f} ms of CPU",
            f"the configured grid ({configurations:,} configurations of {grid.tables} tables) "
            f"would cost {hours:,.2f} core-hours of drawing"
            + (", were its tables not shared between configurations" if shares else ""),
        ]
        typer.echo("\n".join(lines))
    if trial.failures or not (trial.is_seeded and trial.is_varied):
        raise typer.Exit(1)
