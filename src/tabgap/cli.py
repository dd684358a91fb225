"""The `tabgap` command."""

import typer

from tabgap.commands.check import check
from tabgap.commands.compare import compare
from tabgap.commands.inspect import inspect
from tabgap.commands.workflow import init, run
from tabgap.errors import TabgapError

app = typer.Typer(
    help="How far is a synthetic prior from real tables?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(run)
for command in (compare, check, inspect, init):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="tabgap")
    except (TabgapError, OSError) as error:  # the second names its file
        typer.echo(f"tabgap: {error}", err=True)
        raise SystemExit(2) from None
