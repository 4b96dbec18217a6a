"""Run sweeps on a real, throwaway Slurm. It needs root, two cores, and Debian's slurm-wlm,
slurmdbd, mariadb-server, munge and iproute2."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import chdir, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gcnbench
from bench import strict_slurm
from bench.one_node_slurm import PROGRAMS, call, leave_the_network, one_node_slurm, wait_for
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.units import format_bytes
from gcnbench.results.analysis.points import machine_name
from gcnbench.results.record import Result
from gcnbench.results.report.tables import Table

COMMON = (
    f"--config-dir={Path(__file__).resolve().parent / 'plugins'}", "hydra/launcher=submitit_slurm",
    "engine=tenant", "graph.nodes=300", "train.epochs=3", "out=out", "cache_dir=cache", UNTRACKED,
)  # fmt: skip
HOLD = Path("hold")  # cases stay while it exists
STRICT = f"hydra.launcher.additional_parameters={{clusters:{strict_slurm.CLUSTER}}}"
ON_STRICT = f"--clusters={strict_slurm.CLUSTER}"
Check = Callable[[str, object, object], None]


def start(*words: str, **variables: str) -> subprocess.Popen[bytes]:
    command = sys.executable, "-m", "gcnbench", *COMMON, *words
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | variables)


def held(count: int, *words: str, **variables: str) -> subprocess.Popen[bytes]:
    HOLD.touch()
    sweep = start(*words, **variables)
    wait_for(lambda: len(tenants()) >= count, f"{count} running cases")
    return sweep


def tenants() -> list[dict[str, Any]]:
    file = Path("tenants.jsonl")
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def results() -> list[Result]:
    return gcnbench.load_results("out")


def outcome(sweep: subprocess.Popen[bytes]) -> str:
    status = sweep.wait(300)
    return f"{', '.join(sorted(result.status for result in results()))}; exit {status}"


def queued(*flags: str) -> int:
    return len(call("squeue", "--noheader", "--array", *flags).splitlines())


def limits_in(*gibibytes: float) -> tuple[str, str]:
    """The memory limits of the results, and those of jobs of these sizes."""
    seen = sorted({r.limit_bytes for r in results() if r.limit_bytes})
    expected = (int(0.9 * gib * 2**30) - 384 * 2**20 for gib in gibibytes)
    return ", ".join(map(format_bytes, seen)), ", ".join(map(format_bytes, expected))


def ordinary(check: Check) -> None:
    tracked = "tracking.enabled=true", "tracking.uri=sqlite:///mlflow.db"
    sweep = start("engine=scipy", "threads=1,2", "repeats=2", *tracked)
    check("Four jobs of two sizes", outcome(sweep), "ok, ok, ok, ok; exit 0")
    check("Machines in their report", len({machine_name(r.machine) for r in results()}), 1)
    check("limits.memory=auto in jobs of 1 and 2 GiB", *limits_in(1, 2))
    sweep = start("hydra.launcher.partition=none", "seed=1")
    check("Exit status for a partition that does not exist", sweep.wait(60), 2)


def sbatch_keys(check: Check) -> None:
    keys = (
        "partition=main", "setup=['echo $SLURM_JOB_PARTITION $SLURM_CPUS_ON_NODE > marker']",
        "additional_parameters={exclusive:true}", "srun_args=['--cpu-bind=none']",
    )  # fmt: skip
    sweep = start(*(f"hydra.launcher.{key}" for key in keys))
    seen = f"{outcome(sweep)}; {Path('marker').read_text().strip()}"
    check("An exclusive job with setup and srun", seen, f"ok; exit 0; main {os.cpu_count()}")


def memory(check: Check) -> None:
    # Outside the case, where only Slurm measures it.
    Path("hog.py").write_text("import time; block = b'x' * 1_500_000_000; time.sleep(60)")
    sweep = start(f"hydra.launcher.setup=['{sys.executable} hog.py']", "hydra.launcher.mem_gb=1")
    check("A job that takes 1.5 GB of its 1 GiB", outcome(sweep), "oom; exit 0")
    check("Slurm killed it, not gcnbench", "Slurm killed" in str(results()[0].error), True)


def time_limit(check: Check) -> None:
    sweep = held(1, "hydra.launcher.timeout_min=1")
    check("A job that outstays its minute", outcome(sweep), "timeout; exit 0")
    HOLD.unlink()
    check("The same with more time", outcome(start("hydra.launcher.timeout_min=2")), "ok; exit 0")


def lost(check: Check) -> None:
    sweep = held(1)
    node = call("sinfo", "-ho", "%N")
    call("scontrol", "update", f"JobId={tenants()[0]['job']}", "Requeue=0")
    call("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=check")
    check("A job whose node goes down", outcome(sweep), "crashed; exit 1")
    HOLD.unlink()
    call("scontrol", "update", f"NodeName={node}", "State=RESUME")
    check("The same command again", outcome(start()), "ok; exit 0")


def killed_submitter(check: Check) -> None:
    sweep = held(2, "seed=0,1,2")
    sweep.kill()
    sweep.wait()
    HOLD.unlink()
    wait_for(lambda: not queued(), "the jobs to end")
    sweep = start("seed=0,1,2,3")
    check("Resumed after kill -9, with a fourth case", outcome(sweep), "ok, ok, ok, ok; exit 0")
    check("Cases run in all", len(tenants()), 4)


def interrupted(check: Check) -> None:
    first = held(2, "seed=0,1,2")
    first.kill()
    first.wait()
    second = held(2, "seed=0,1,2,3")
    wait_for(lambda: queued() > 3, "the fourth job")
    check("Jobs after resuming three that still run, with a fourth", queued(), 4)
    second.send_signal(signal.SIGINT)
    check("Exit status on Ctrl-C", second.wait(60), 130)
    live = call("squeue", "--noheader", "--array", "--states=pending,running").splitlines()
    check("Jobs left after Ctrl-C", len(live), 0)


def cores(check: Check) -> None:
    sweep = held(2, "seed=0,1")
    first, second = ({*tenant["cpus"]} for tenant in tenants())
    HOLD.unlink()
    seen = f"{len(first)} and {len(second)}, {len(first & second)} shared; {outcome(sweep)}"
    plugin = Path(os.environ["SLURM_CONF"]).read_text().partition("TaskPlugin=")[2].split()[0]
    check(f"Cores of two cases at once, {plugin}", seen, "1 and 1, 0 shared; ok, ok; exit 0")


def variables(check: Check) -> None:
    defaults = {
        "SBATCH_JOB_NAME": "other", "SBATCH_ARRAY_INX": "0-5", "SBATCH_PARTITION": "none",
        "SBATCH_MEM_PER_NODE": "10M", "SBATCH_WAIT": "1", "SQUEUE_NAMES": "other",
    }  # fmt: skip
    sweep = start("hydra.launcher.partition=main", "hydra.launcher.mem_gb=1", **defaults)
    check("SBATCH_ and SQUEUE_ variables at odds with the job", outcome(sweep), "ok; exit 0")


def job_limits(check: Check) -> None:
    limits = f"MaxArraySize={strict_slurm.MAX_ARRAY_SIZE} and "
    limits += f"MaxSubmitJobs={strict_slurm.MAX_SUBMIT_JOBS}"
    seen = outcome(start(STRICT, "repeats=8"))
    check(f"Eight jobs on another cluster, with {limits}", seen, f"{'ok, ' * 7}ok; exit 0")
    check("Cases run in all", len(tenants()), 8)


def other_cluster(check: Check) -> None:
    first = held(1, "threads=2", "repeats=3", SBATCH_CLUSTERS=strict_slurm.CLUSTER)
    cpus = call("squeue", ON_STRICT, "--noheader", "--states=running", "--format=%C").split()[0]
    check("CPUs for two threads, at two hyperthreads a core", cpus, "4")
    first.kill()
    first.wait()
    second = start(STRICT, "threads=2", "repeats=4")
    wait_for(lambda: queued(ON_STRICT) > 3, "the fourth job")
    second.send_signal(signal.SIGINT)
    seen = f"exit {second.wait(60)}; {queued(ON_STRICT, '--states=pending,running')} left"
    check("Ctrl-C after resuming jobs on another cluster", seen, "exit 130; 0 left")
    wait_for(lambda: not queued(ON_STRICT), "the jobs to end")


def gpus(check: Check) -> None:
    start(STRICT, "seed=1", "hydra.launcher.partition=gpu", "hydra.launcher.gres=gpu:1").wait(300)
    sweep = start(STRICT, "hydra.launcher.gpus_per_task=2", "hydra.launcher.mem_per_gpu=3G")
    check("Jobs with gres and with gpus_per_task", outcome(sweep), "ok, ok; exit 0")
    check("limits.memory=auto with DefMemPerGPU=1536, and 2 GPUs of 3G", *limits_in(1.5, 6))
    setup = "hydra.launcher.setup=['echo $SLURM_GPUS_ON_NODE > marker']"
    start(STRICT, setup, "engine=distributed", "engine.workers=4", "device=cuda").wait(300)
    check("GPUs allotted to four CUDA workers", Path("marker").read_text().strip(), "4")


SCENES = (
    ("task/none", nullcontext, (ordinary, memory, time_limit, lost, killed_submitter, interrupted)),
    ("task/none", nullcontext, (cores, variables)),
    ("task/affinity", nullcontext, (cores, sbatch_keys)),
    ("task/none", strict_slurm.strict_slurm, (job_limits, other_cluster, gpus)),
)


def main() -> int:
    out = arguments("slurm", __doc__).parse_args().out
    if missing := [name for name in PROGRAMS + strict_slurm.PROGRAMS if not shutil.which(name)]:
        packages = "slurm-wlm, slurmdbd, mariadb-server, munge and iproute2"
        sys.exit(f"{', '.join(missing)}: not on the path; install {packages}.")
    leave_the_network()
    card = Scorecard("slurm", "Sweeps on a one-node Slurm")

    def check(what: str, seen: object, expected: object) -> None:
        card.add(what, str(seen), str(expected), seen == expected)

    for task_plugin, second_cluster, scenes in SCENES:
        with TemporaryDirectory() as folder, one_node_slurm(task_plugin), second_cluster():
            for scene in scenes:
                Path(folder, scene.__name__).mkdir()
                with chdir(Path(folder, scene.__name__)):
                    scene(check)
            version = call("sinfo", "--version")
    rows = [["Version", version], ["Memory limits", "sampled each second (OverMemoryKill)"]]
    note = (
        "The second cluster's GPUs and hyperthreads exist only in its configuration. "
        "Not covered: several nodes, a network file system, cgroups and real GPUs."
    )
    return card.publish(out, Table("The cluster", ["What", "Value"], rows, note))


if __name__ == "__main__":
    sys.exit(main())
