"""A run on a SLURM cluster: what each job may ask for, and how the jobs are followed."""

import shutil
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tabgap import stored
from tabgap.errors import TabgapError
from tabgap.runs import cluster
from tabgap.runs.job import Job, Needs
from tabgap.runs.run import say, stop, stopping


class SlurmHooks:
    def __init__(
        self,
        workflow: Any,
        results: Path,
        tries: Path,
        job_for: Callable[[str, Any], Job],
        order_of: Callable[[Any], Path],
    ) -> None:
        """`tries` counts how often each job was sent, for a controller that goes on after another.

        `job_for` gives the plan's job for a rule and its wildcards, and `order_of` the file that
        tells one of Snakemake's jobs what to do.
        """
        self._workflow, self._results, self._tries = workflow, results, tries
        self._job_for, self._order_of = job_for, order_of
        self._waits_told = {"None"}

    def join(self, rules: Iterable[str]) -> None:
        """Wait for the jobs of an earlier run there. If this one is there too, take charge."""
        workflow, name = self._workflow, cluster.job_name(self._results)
        pause = workflow.remote_execution_settings.seconds_between_status_checks
        if workflow.executor_plugin.name != "slurm":
            if self._tries.exists():
                with suppress(TabgapError):  # as where the results were copied off the cluster
                    cluster.wait_for_earlier_jobs(name, pause)
            return
        controller = cluster.Allocation.leave()
        if not controller.is_restarted:
            shutil.rmtree(self._tries, ignore_errors=True)
        self._tries.mkdir(exist_ok=True)
        cluster.wait_for_earlier_jobs(name, pause)
        self._fit_requests(rules, cache(partial(cluster.limits_of, controller=controller)))
        workflow.executor_settings.jobname_prefix = name
        executor = workflow.executor_plugin.executor
        executor.check_active_jobs = lambda plugin, active: self._follow(plugin, active, name)
        executor.report_job_error = self._noting_cause(executor.report_job_error)
        executor.report_job_submission = self._counting_tries(executor.report_job_submission)

    def _fit_requests(
        self, rules: Iterable[str], limits_of: Callable[[str], cluster.Limits]
    ) -> None:
        """Cut each request to its partition, whether it is the plan's or set in the profile."""

        def fitted(rule: str, expand: Callable, wildcards: Any, *rest: Any, **named: Any) -> Any:
            asked = expand(wildcards, *rest, **named)
            needs = self._job_for(rule, wildcards).needs
            gpus = needs.gpu and asked.get("gpu_partition")
            with stopping():
                most = limits_of(str(gpus or asked.get("slurm_partition", "")))
            cores = min(asked.get("_cores"), most.cores)
            # Asked again, because the memory follows from the cores.
            with patch.object(self._workflow.resource_settings, "max_threads", int(cores)):
                given = dict(expand(wildcards, *rest, **named).items())
            given["mem_mb"] = int(min(given["mem_mb"], most.mb))
            if gpus:
                given["runtime"] = minutes_on_a_gpu(needs, given["runtime"])
            given["runtime"] = int(min(given["runtime"], most.minutes))
            if gpus:
                given |= {"gpu": given.get("gpu", 1), "slurm_partition": gpus}
            return type(asked)(fromdict=given)

        for rule in map(self._workflow.get_rule, rules):
            if not self._workflow.is_local(rule):
                rule.expand_resources = partial(fitted, rule.name, rule.expand_resources)

    async def _follow(self, executor: Any, active: list[Any], name: str) -> AsyncIterator[Any]:
        """Report the jobs that have ended, and yield the rest.

        The plugin's own check waits for ever on a job that `sacct` calls "CANCELLED by ...", on
        one that SLURM has forgotten or can never start, and on all if a query fails.
        """
        try:
            found = cluster.statuses(name) if active else {}
        except TabgapError as error:
            say(f"tabgap: {error}. It will be asked again.")
            found = {sent.external_jobid: cluster.Status("UNKNOWN", "") for sent in active}
        for sent in active:
            # For a job that SLURM has forgotten, Snakemake's test of its outputs decides.
            status = found.get(sent.external_jobid, cluster.Status(cluster.COMPLETED, ""))
            what = f"{sent.job.name} (SLURM job {sent.external_jobid})"
            if status.can_never_start:
                cluster.cancel(cluster.unfinished(found))
                stop(
                    f"{what} can never start, for SLURM's reason {status.reason}. "
                    f"It asked for {_request(sent.job)}. Change the profile, and run again."
                )
            if status.state == "PENDING" and status.reason not in self._waits_told:
                self._waits_told.add(status.reason)
                say(f"{what} is waiting, for SLURM's reason {status.reason}.")
            if not status.has_ended:
                yield sent
            elif status.state == cluster.COMPLETED:
                executor.report_job_success(sent)
            else:
                log = sent.aux["slurm_logfile"]
                executor.report_job_error(
                    sent,
                    msg=f"{what} ended as {status.state}, with {_request(sent.job)}. See {log}\n",
                )

    def _noting_cause(self, report_error: Callable[..., None]) -> Callable[..., None]:
        """A job that was refused or killed cannot leave its cause itself."""

        def report(executor: Any, failed: Any, msg: str, **details: Any) -> None:
            cause = self._order_of(failed.job).with_suffix(".failed")
            if not cause.exists():
                cause.write_text(msg.partition("\n    sbatch call")[0].strip())
            report_error(executor, failed, msg=msg, **details)

        return report

    def _counting_tries(self, report_submission: Callable[..., None]) -> Callable[..., None]:
        def report(executor: Any, sent: Any) -> None:
            order = self._order_of(sent.job)
            order.with_suffix(".failed").unlink(missing_ok=True)
            stored.write_json(sent.job.attempt, self._tries / order.stem)
            report_submission(executor, sent)

        return report

    def take_up_tries(self, running: list[Any]) -> None:
        """Or else a job that outlasts each controller would be on its first try for ever."""
        for job in running:
            _request(job)  # now, so that a wrong partition stops the run before its first job
            counted = self._tries / self._order_of(job).stem
            if not counted.exists():
                continue
            tries = stored.read_json(counted)
            if tries > job.restart_times:
                job.attempt = tries
                raise TabgapError(
                    f"{job.name} did not finish in {tries} tries, the last with "
                    f"{_request(job)}. See {job.log[0]}. If time ran out, use more shards."
                )
            job.attempt = tries + 1
            say(f"{job.name} did not finish under the last controller. This is try {tries + 1}.")


def minutes_on_a_gpu(needs: Needs, asked: int) -> int:
    """The plan asks for a CPU's minutes times the try. Any other number is the profile's own."""
    tries = round(asked / needs.minutes)
    if needs.gpu_minutes and asked == round(tries * needs.minutes):
        return round(min(needs.gpu_minutes, needs.minutes) * tries)
    return asked


def _request(job: Any) -> str:
    asked = job.resources
    partition = asked.get("slurm_partition", "the default partition")
    return f"{job.threads} core(s), {asked.mem_mb} MB and {asked.runtime} minutes on {partition}"
