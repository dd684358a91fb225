"""Between the plan and Snakemake: the one package that knows of both.

Snakemake orders the jobs, runs them here or on a cluster, and retries them. Which of them are out
of date is decided by content, in `tabgap.runs`, so its own tests by file times are turned off.

It has no public hook for that, nor for passing over a job, so this package replaces its
`_prepare_dag` and `dag.finish`. pyproject.toml admits only the versions on which that was tested.
"""

import logging
import os
import signal
import sys
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.io import ancient, apply_wildcards
from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod
from snakemake_interface_logger_plugins.common import LogEvent

from tabgap import stored
from tabgap.bridge.directives import planned_inputs, require_declared
from tabgap.bridge.slurm import SlurmHooks
from tabgap.config import load_config, own_config_files
from tabgap.corpora.corpus import census_lines
from tabgap.errors import TabgapError
from tabgap.plan import TARGETS, Plan
from tabgap.runs import reasons, server, work
from tabgap.runs.job import Job
from tabgap.runs.run import STOPPED, TERMINAL, Run, claim, end_with_command, say, stop, stopping

_NO_MODULE = (
    "its workflow cannot be a module or a part of another Snakefile, because it reads its own "
    "config and decides by itself which jobs are out of date. Have a rule of yours run it instead, "
    'as in shell: "tabgap run ranking --configfile tabgap.yaml --cores {threads}"'
)


class Bridge:
    def __init__(self, workflow: Any, root: Path) -> None:
        """Load the config, and plan every job that it describes. `root` holds the Snakefile."""
        ours = [(root / name).resolve() for name in ("Snakefile", "workflow/Snakefile")]
        if Path(workflow.main_snakefile).resolve() not in ours:
            stop(_NO_MODULE)
        self._workflow = workflow
        self._script = root / "workflow" / "scripts" / "job.py"
        # So that a prior that draws in the order of a set gives the same tables in every job.
        os.environ.setdefault("PYTHONHASHSEED", "0")
        os.environ.pop(server.ADDRESS, None)
        os.environ.pop(work.RUN, None)
        given = workflow.config_settings
        # Not the `configfile` directive, which would merge a redefined corpus with its old keys.
        with stopping("bad config: "):
            config = load_config([*own_config_files(), *given.configfiles], given.config)
        self.results = Path(config.results)
        self._plan = Plan(config)
        self._run = Run(self.results, Path(config.reuse_from or config.results))
        tries = self._run.state / "tries"
        self._slurm = SlurmHooks(workflow, self.results, tries, self._job, self._order_of)
        logger.addFilter(self._reword)
        workflow._prepare_dag = partial(self._prepare, workflow._prepare_dag)

    # What the rules' directives ask. Snakemake passes each argument by its name.

    def command(self, wildcards: Any, output: Any) -> list[str]:
        job = self._makers[Path(output[0])]
        python = "python" if self._uses_conda() else sys.executable
        return [python, "-P", str(self._script), str(self._run.order_path(job)), *job.needs.imports]

    def threads(self, wildcards: Any, rulename: str) -> int:
        if self._workflow.is_main_process and self._workflow.local_exec:
            return 1  # on one machine, jobs side by side use the cores better
        return self._job(rulename, wildcards).needs.threads

    def megabytes(self, wildcards: Any, rulename: str, threads: int, attempt: int) -> int:
        needs = self._job(rulename, wildcards).needs
        return round((needs.mb + needs.mb_per_thread * threads) * attempt)

    def minutes(self, wildcards: Any, rulename: str, attempt: int) -> int:
        return round(self._job(rulename, wildcards).needs.minutes * attempt)

    def _input_paths(self, rule: str, name: str, wildcards: Any) -> list[str]:
        job = self._job(rule, wildcards)
        if self._workflow.is_main_process and job not in self._run.needed:
            stop(
                f"a rule that is not tabgap's reads an output of {rule}, which may be out of "
                "date. Name the file that it reads as a target too."
            )
        # The time of a file that is not made again is ignored.
        return [
            os.fspath(file) if file.job in self._run.stale else ancient(os.fspath(file))
            for file in job.inputs.get(name, ())
        ]

    def _job(self, rule: str, wildcards: Any) -> Job:
        job = self._plan.find(rule, dict(wildcards.items()))
        if not job:
            faults = "".join(f"\n{error}" for error in self._plan.faults.values())
            stop(f"the config describes no {rule} job for {dict(wildcards.items())}{faults}")
        return job

    def _uses_conda(self) -> bool:
        return DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method

    # Choosing the jobs.

    def _prepare(self, prepare_dag: Callable[..., None], **options: Any) -> None:
        """Snakemake calls this when it knows the targets, and has not yet chosen the jobs."""
        workflow = self._workflow
        self._place_outputs()
        self._bind_inputs()
        if workflow.is_main_process:
            if TERMINAL in os.environ:
                end_with_command(cancels_jobs=not workflow.local_exec)
            is_running = workflow.execution_settings and not workflow.dryrun
            with stopping():
                # Snakemake's own lock outlives a killed run, and other workflows share it.
                options["nolock"] = not is_running or claim(self._run.state / "lock")
                if is_running:
                    self._slurm.join({job.rule for job in self._plan.jobs.values()})
                if is_running and workflow.local_exec:
                    # Now, so that the server imports while the jobs are chosen.
                    self._run.serve_jobs(can_fork=not self._uses_conda())
                self._force_stale_jobs(workflow.dag_settings)
                if is_running and TERMINAL in os.environ:
                    self._run.note_reported()
        elif "SLURM_CPUS_PER_TASK" in os.environ:  # a job plans itself again on its node
            workflow.resource_settings.max_threads = int(os.environ["SLURM_CPUS_PER_TASK"])
        prepare_dag(**options | {"ignore_incomplete": True})
        workflow.persistence.save_iocache = lambda: None  # a dry run writes nothing

    def _place_outputs(self) -> None:
        jobs = self._plan.jobs.values()
        for job in jobs:
            patterns = self._workflow.get_rule(job.rule).output
            job.outputs = job.outputs or {
                name: _plain_path(apply_wildcards(pattern, job.wildcards))
                for name, pattern in patterns.items()
            }
        self._makers = {path: job for job in jobs for path in job.outputs.values()}

    def _bind_inputs(self) -> None:
        self._inputs = {rule.name: planned_inputs(rule) for rule in self._workflow.rules}
        for rule, inputs in self._inputs.items():
            for name, given in inputs.items():
                given.paths = partial(self._input_paths, rule, name)

    def _force_stale_jobs(self, asked: Any) -> None:
        # Snakemake also takes for targets the files, and the rules without wildcards, among these.
        patterned = {rule.name for rule in self._workflow.rules if rule.has_wildcards()}
        implied = {*asked.forcerun, *asked.until} - patterned
        wanted = self._wanted({*(asked.targets or ["all"]), *implied})
        forced = {job for name in asked.forcerun for job in self._named(name)}
        if asked.forcetargets:
            forced.update(wanted)
        self._run.choose(wanted, lambda job: asked.forceall or job in forced)
        require_declared(self._run.stale, self._inputs)
        asked.forcerun = {*asked.forcerun, *(str(job.first_output) for job in self._run.stale)}
        asked.rerun_triggers = frozenset()
        asked.force_incomplete = False

    def _wanted(self, names: Collection[str]) -> list[Job]:
        """The jobs that these targets, rules and files stand for."""
        targets = TARGETS.keys() & names
        others = sorted(set(names) - targets)
        unplanned = [name for name in others if not self._named(name)]
        for name in unplanned:
            if not self._is_known(name):
                raise TabgapError(
                    f"{name!r} is no target, rule or result file. The targets are "
                    f"{', '.join(TARGETS)}."
                )
        wanted = [job for name in others for job in self._named(name)]
        if targets or unplanned:  # the report's own jobs are planned last
            wanted.append(self._plan.report(targets or {"all"}, self._run.ledger.is_current))
            self._place_outputs()
        return wanted

    def _named(self, name: str) -> list[Job]:
        """The jobs that a rule's name or a file's path stands for."""
        path = Path(name) if self.results.is_absolute() else Path(os.path.relpath(name))
        if path in self._makers:
            return [self._makers[path]]
        return [job for job in self._plan.jobs.values() if job.rule == name]

    def _is_known(self, name: str) -> bool:
        path = name if Path(name).is_absolute() else os.path.relpath(name)
        return any(rule.name == name or rule.is_producer(path) for rule in self._workflow.rules)

    def _reword(self, record: logging.LogRecord) -> bool:
        """Put the true reasons in Snakemake's log, where each would be "Forced execution"."""
        message = str(record.msg)
        if getattr(record, "event", None) == LogEvent.JOB_INFO:
            info = vars(record)
            job = self._plan.find(info["rule_name"], info["wildcards"])
            if job in self._run.stale:
                info["reason"] = "; ".join(self._run.stale[job])
        elif message.startswith("Reasons:"):
            listed = self._workflow.dag.needrun_jobs(exclude_finished=False)
            running = set(map(self._planned, listed))
            stale = self._run.stale
            record.msg = reasons.summary({job: stale[job] for job in stale if job in running})
        # Of the lines that Snakemake prints for each job, the count of steps is enough.
        return not message.startswith(("Select jobs", "Execute "))

    # The course of a run.

    def start(self) -> None:
        dag = self._workflow.dag
        # Snakemake would wait for its jobs, and hold the folder. A cluster's are taken up later.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        planned = ((self._planned(job), job) for job in dag.needrun_jobs())
        running = {ours: theirs for ours, theirs in planned if ours}
        with stopping():
            if self._workflow.executor_plugin.name == "slurm":
                self._slurm.take_up_tries(list(running.values()))
            self._run.prepare({job: _plain_path(running[job].log[0]) for job in running})
        if not self._workflow.remote_execution_settings.immediate_submit:  # which awaits no job
            dag.finish = partial(self._finish, dag.finish)
        self._run.show_progress(lambda: sum(map(dag.finished, running.values())))

    async def _finish(self, finish: Callable, ended: Any, **options: Any) -> None:
        """As a job ends, finish those after it that have the same inputs as the last time.

        They are never started, so their outputs stay as they are and no cluster hears of them.
        """
        dag, waiting = self._workflow.dag, [ended]
        while waiting:
            job, ready_before = waiting.pop(), set(dag.ready_jobs)
            members = job if job.is_group() else [job]
            for planned in filter(None, map(self._planned, members)):
                self._run.ledger.forget(planned)
            await finish(job, **options)
            idle = set(filter(self._has_nothing_to_do, set(dag.ready_jobs) - ready_before))
            dag.register_running(idle)
            self._workflow.scheduler.finished_jobs += len(idle)
            waiting += idle

    def _has_nothing_to_do(self, job: Any) -> bool:
        planned = None if job.is_group() else self._planned(job)
        return planned is not None and self._run.can_pass_over(planned)

    def end(self, failed: bool = False) -> None:
        """Repeat each distinct cause of a failure as the run's last lines, or else sum it up."""
        causes = self._run.end()
        for cause in causes:
            say(f"\ntabgap: {cause}")
        if TERMINAL in os.environ:  # the command that started the run gives its own account
            if causes:
                os._exit(STOPPED)
            return
        report, asked = self._plan.find("build_report", {}), self._workflow.dag_settings
        if report and not (failed or asked.until or asked.omit_from):
            census = stored.read_frame(report.arguments["census"]["corpora"])
            say("\n".join([*census_lines(census), f"Report: {report.outputs['page']}"]))

    def _planned(self, job: Any) -> Job | None:
        """The plan's job for one of Snakemake's. A target has none."""
        return self._makers.get(Path(job.output[0])) if job.output else None

    def _order_of(self, job: Any) -> Path:
        return self._run.order_path(self._makers[Path(job.output[0])])


def _plain_path(file: str) -> Path:
    """From Python 3.12 a path keeps what it was made of, and Snakemake's files do not pickle."""
    return Path(str(file))
