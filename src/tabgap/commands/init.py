"""`tabgap init`: the config and profiles, to edit."""

import shutil

import typer

from tabgap.commands.run import WORKFLOW


def init() -> None:
    """Write config/ and profiles/ here. Files that exist are left as they are."""
    for packaged in sorted([*WORKFLOW.glob("config/*.*"), *WORKFLOW.glob("profiles/*/*.*")]):
        path = packaged.relative_to(WORKFLOW)
        if path.exists():
            typer.echo(f"kept   {path}")
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(packaged, path)
            typer.echo(f"wrote  {path}")
