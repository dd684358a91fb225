"""`tabgap run`: the packaged workflow, in the current folder."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import typer

_PACKAGE = Path(__file__).parents[1]
WORKFLOW = _PACKAGE / "_workflow" if (_PACKAGE / "_workflow").is_dir() else _PACKAGE.parents[1]
"""The folder with the Snakefile: in the wheel, or at the top of a checkout."""


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    chooses_cores = re.compile(r"-[cj](\d*|all)|--(cores|jobs|profile|executor)(=.*)?")
    cores = [] if any(map(chooses_cores.fullmatch, arguments)) else ["--cores", "all"]
    # -P, so that a file of the user's cannot stand in for one of Snakemake's imports.
    snakemake = [sys.executable, "-P", "-m", "snakemake", *cores]
    return [*snakemake, "--snakefile", str(WORKFLOW / "Snakefile"), *map(_packaged, arguments)]


def _packaged(argument: str) -> str:
    """`config/smoke.yaml` and `profiles/slurm` work before `tabgap init` has copied them."""
    is_ours = argument.startswith(("config/", "profiles/")) and (WORKFLOW / argument).exists()
    return str(WORKFLOW / argument) if is_ours and not Path(argument).exists() else argument


def run(context: typer.Context) -> None:
    """Run the workflow here: tabgap run [TARGET] [any option of Snakemake's].

    Targets: all (the default), ranking, grid_search, optimize, performance, fit_prior and
    prior_ablation.
    """
    os.execv(sys.executable, snakemake_command(context.args))
