"""Between the plan and Snakemake: the one package that knows of both.

Snakemake orders the jobs, runs them here or on a cluster, and retries them. Which of them are out
of date is decided by content, in `tabgap.runs`, so its own tests by file times are turned off.
"""

import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.io import ancient, apply_wildcards
from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod

from tabgap import stored
from tabgap.bridge.directives import planned_inputs, require_declared
from tabgap.bridge.slurm import SlurmHooks
from tabgap.config import load_config, own_config_files
from tabgap.corpora.corpus import census_lines
from tabgap.plan import TARGETS, Plan
from tabgap.runs import server, work
from tabgap.runs.job import Job
from tabgap.runs.run import STOPPED, TERMINAL, Run, claim, end_with_command, say, stop, stopping


def _plain_path(file: str) -> Path:
    """From Python 3.12 a path keeps what it was made of, and Snakemake's files do not pickle."""
    return Path(str(file))


class Bridge:
    def __init__(self, workflow: Any) -> None:
        """Load the config, and plan every job that it describes."""
        self._workflow = workflow
        # So that a prior that draws in the order of a set gives the same tables in every job.
        os.environ.setdefault("PYTHONHASHSEED", "0")
        os.environ.pop(server.ADDRESS, None)
        os.environ.pop(work.RUN, None)
        # Of the lines that Snakemake prints for each job, the count of steps is enough.
        logger.addFilter(lambda record: not str(record.msg).startswith(("Select jobs", "Execute ")))
        given = workflow.config_settings
        # Not the `configfile` directive, which would merge a redefined corpus with its old keys.
        with stopping("bad config: "):
            config = load_config([*own_config_files(), *given.configfiles], given.config)
        self.results = Path(config.results)
        self._plan = Plan(config)
        self._run = Run(self.results, Path(config.reuse_from or config.results))
        tries = self._run.state / "tries"
        self._slurm = SlurmHooks(workflow, self.results, tries, self._job, self._order_of)
        workflow._prepare_dag = self._preparing(workflow._prepare_dag)

    # What the rules' directives ask.

    def _input_paths(self, rule: str, name: str, wildcards: Any) -> list[str]:
        """The time of a file that is not made again is ignored."""
        return [
            os.fspath(file) if file.job in self._run.stale else ancient(os.fspath(file))
            for file in self._job(rule, wildcards).inputs.get(name, ())
        ]

    def command(self, script: Path) -> Callable[..., list[str]]:
        def words(wildcards: Any, output: Any) -> list[str]:
            job, python = self._makers[Path(output[0])], "python" if self._uses_conda() else None
            order = self._run.order_path(job)
            return [python or sys.executable, "-P", str(script), str(order), *job.needs.imports]

        return words

    @property
    def threads(self) -> Callable[..., int]:
        def asked(wildcards: Any, rulename: str) -> int:
            if self._workflow.is_main_process and self._workflow.local_exec:
                return 1  # on one machine, jobs side by side use the cores better
            return self._job(rulename, wildcards).needs.threads

        return asked

    @property
    def megabytes(self) -> Callable[..., int]:
        def asked(wildcards: Any, rulename: str, threads: int, attempt: int) -> int:
            needs = self._job(rulename, wildcards).needs
            return round((needs.mb + needs.mb_per_thread * threads) * attempt)

        return asked

    @property
    def minutes(self) -> Callable[..., int]:
        def asked(wildcards: Any, rulename: str, attempt: int) -> int:
            return round(self._job(rulename, wildcards).needs.minutes * attempt)

        return asked

    def _job(self, rule: str, wildcards: Any) -> Job:
        if not (job := self._plan.find(rule, dict(wildcards.items()))):
            faults = "".join(f"\n{error}" for error in self._plan.faults.values())
            stop(f"the config describes no {rule} job for {dict(wildcards.items())}{faults}")
        return job

    def _uses_conda(self) -> bool:
        return DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method

    # The course of a run.

    def _preparing(self, prepare_dag: Callable[..., None]) -> Callable[..., None]:
        """Snakemake has no hook for when it knows the targets and has not yet chosen the jobs."""

        def prepare(**options: Any) -> None:
            self._place_outputs()
            self._bind_inputs()
            if self._workflow.is_main_process:
                if TERMINAL in os.environ:
                    end_with_command(cancels_jobs=not self._workflow.local_exec)
                with stopping():
                    is_running = self._workflow.execution_settings and not self._workflow.dryrun
                    # Snakemake's own lock outlives a killed run, and other workflows share it.
                    options["nolock"] = not is_running or claim(self._run.state / "lock")
                    if is_running:
                        self._slurm.join({job.rule for job in self._plan.jobs.values()})
                    if is_running and self._workflow.local_exec:
                        # Now, so that the server imports while the jobs are chosen.
                        self._run.serve_jobs(can_fork=not self._uses_conda())
                    self._force_stale_jobs(self._workflow.dag_settings)
                    if self._workflow.execution_settings and self._workflow.dryrun:
                        for line in self._run.forecast():
                            say(line)
                    if is_running and TERMINAL in os.environ:
                        self._run.note_reported()
            elif cores := os.getenv("SLURM_CPUS_PER_TASK"):  # a job plans itself again on its node
                self._workflow.resource_settings.max_threads = int(cores)
            prepare_dag(**options | {"ignore_incomplete": True})
            self._workflow.persistence.save_iocache = lambda: None  # a dry run writes nothing

        return prepare

    def _force_stale_jobs(self, asked: Any) -> None:
        named = set(asked.targets) or {"all"}
        wanted = [job for name in named - TARGETS.keys() for job in self._named(name)]
        if named & TARGETS.keys() or not all(map(self._named, named)):
            wanted.append(
                self._plan.report(named & TARGETS.keys() or {"all"}, self._run.ledger.is_current)
            )
            self._place_outputs()
        forced = {job for name in asked.forcerun for job in self._named(name)}
        forced |= set(wanted) if asked.forcetargets else set()
        self._run.choose(wanted, lambda job: asked.forceall or job in forced)
        require_declared(self._run.stale, self._inputs)
        stale = (str(next(iter(job.outputs.values()))) for job in self._run.stale)
        asked.forcerun, asked.rerun_triggers = {*asked.forcerun, *stale}, frozenset()
        asked.force_incomplete = False

    def _bind_inputs(self) -> None:
        self._inputs = {rule.name: planned_inputs(rule) for rule in self._workflow.rules}
        for rule, inputs in self._inputs.items():
            for name, given in inputs.items():
                given.paths = partial(self._input_paths, rule, name)

    def _place_outputs(self) -> None:
        for job in self._plan.jobs.values():
            patterns = self._workflow.get_rule(job.rule).output
            job.outputs = job.outputs or {
                name: _plain_path(apply_wildcards(pattern, job.wildcards))
                for name, pattern in patterns.items()
            }
        jobs = self._plan.jobs.values()
        self._makers = {path: job for job in jobs for path in job.outputs.values()}

    def _named(self, name: str) -> list[Job]:
        """The jobs that a rule's name or a file's path stands for."""
        path = Path(name) if self.results.is_absolute() else Path(os.path.relpath(name))
        of_rule = [job for job in self._plan.jobs.values() if job.rule == name]
        return of_rule or ([self._makers[path]] if path in self._makers else [])

    def start(self) -> None:
        dag = self._workflow.dag
        # Snakemake would wait for its jobs, and hold the folder. A cluster's are taken up later.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        running = [job for job in dag.needrun_jobs() if job.output]
        with stopping():
            if self._workflow.executor_plugin.name == "slurm":
                self._slurm.take_up_tries(running)
            self._run.prepare(
                {self._makers[Path(job.output[0])]: _plain_path(job.log[0]) for job in running}
            )
        if not self._workflow.remote_execution_settings.immediate_submit:  # which awaits no job
            dag.finish = self._passing_over(dag, dag.finish)
        self._run.show_progress(lambda: sum(map(dag.finished, running)))

    def _passing_over(self, dag: Any, finish: Callable) -> Callable:
        """As a job ends, finish those after it that have the same inputs as the last time.

        They are never started, so their outputs stay as they are and no cluster hears of them.
        """

        def has_nothing_to_do(job: Any) -> bool:
            is_planned = not job.is_group() and job.output
            return is_planned and self._run.can_pass_over(self._makers[Path(job.output[0])])

        async def finish_with_idle(ended: Any, **options: Any) -> None:
            waiting = [ended]
            while waiting:
                job, ready_before = waiting.pop(), set(dag.ready_jobs)
                for member in job if job.is_group() else [job]:
                    if member.output:
                        self._run.ledger.forget(self._makers[Path(member.output[0])])
                await finish(job, **options)
                idle = set(filter(has_nothing_to_do, set(dag.ready_jobs) - ready_before))
                dag.register_running(idle)
                self._workflow.scheduler.finished_jobs += len(idle)
                waiting += idle

        return finish_with_idle

    def end(self, failed: bool = False) -> None:
        """Repeat each distinct cause of a failure as the run's last lines, or else sum it up."""
        for cause in (causes := self._run.end()):
            say(f"\ntabgap: {cause}")
        if TERMINAL in os.environ:  # the command that started the run gives its own account
            return os._exit(STOPPED) if causes else None
        report, asked = self._plan.find("build_report", {}), self._workflow.dag_settings
        if report and not (failed or asked.until or asked.omit_from):
            census = stored.read_frame(report.arguments["census"]["corpora"])
            say("\n".join([*census_lines(census), f"Report: {report.outputs['page']}"]))

    def _order_of(self, job: Any) -> Path:
        return self._run.order_path(self._makers[Path(job.output[0])])
