"""Stands in for Slurm's commands, with the refusals and precedence that `bench.slurm` meets.

`slurm.json`, in the current folder, holds the site's limits and its jobs. Jobs stay pending
unless `runs` is set.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

STATE = Path("slurm.json")
VARIABLES = {
    "SBATCH_ACCOUNT": "account", "SBATCH_ARRAY_INX": "array", "SBATCH_CLUSTERS": "clusters",
    "SBATCH_GRES": "gres", "SBATCH_JOB_NAME": "job-name", "SBATCH_MEM_PER_CPU": "mem-per-cpu",
    "SBATCH_OUTPUT": "output", "SBATCH_PARTITION": "partition", "SBATCH_TIMELIMIT": "time",
    "SBATCH_WAIT": "wait", "SBATCH_WCKEY": "wckey", "SLURM_CLUSTERS": "clusters",
    "SBATCH_EXPORT": "export",
}  # fmt: skip


def options_in(words):
    return dict(word[2:].partition("=")[::2] for word in words if word.startswith("--"))


def state_of(job):
    return "COMPLETED" if Path(f"ended-{job['id']}").exists() else job["state"]


def sbatch(site, words):
    lines = Path(words[0]).read_text().splitlines()
    options = options_in(shlex.split(line)[1] for line in lines if line.startswith("#SBATCH"))
    options |= {VARIABLES[name]: os.environ[name] for name in VARIABLES if name in os.environ}
    count = int(options.get("array", "0-0").partition("%")[0].partition("-")[2]) + 1
    live = sum(state_of(job) == "PENDING" for job in site["jobs"])
    gpus = any(name.startswith("gpus") for name in options) or "gpu" in options.get("gres", "")
    if options.get("wckey", "site") != "site":
        sys.exit("Batch job submission failed: Invalid wckey specification")
    if ("gpus-per-task" in options and "ntasks" not in options) or (
        "mem-per-gpu" in options and not gpus
    ):
        sys.exit("Batch job submission failed: Invalid generic resource (gres) specification")
    if "array" in options and count > site.get("MaxArraySize", 1001):
        sys.exit("Batch job submission failed: Invalid job array specification")
    if live + count > site.get("MaxSubmitJobs", 10**6):
        sys.exit("AssocMaxSubmitJobLimit\nBatch job submission failed: Job violates accounting")
    number = str(len(site["jobs"]) + 1)
    for job_id in [f"{number}_{n}" for n in range(count)] if "array" in options else [number]:
        site["jobs"].append({**options, "id": job_id, "state": "PENDING"})
        if site.get("runs"):
            start(words[0], job_id, options.get("export", "ALL").split(","))
    STATE.write_text(json.dumps(site))
    print(f"Submitted batch job {number}")


def start(script, job_id, exported):
    env = {k: v for k, v in os.environ.items() if "ALL" in exported or k in ("PATH", *exported)}
    env |= {"SLURM_JOB_ID": job_id, "SLURM_MEM_PER_NODE": "2048"}
    if "_" in job_id:
        env["SLURM_ARRAY_JOB_ID"], env["SLURM_ARRAY_TASK_ID"] = job_id.split("_")
    # submitit moves a job's files into place only after sbatch has returned.
    command = f"sleep 0.5; {Path(script).read_text()}\ntouch ended-{job_id}"
    with open(f"log-{job_id}", "w") as log:
        subprocess.Popen(["bash", "-c", command], env=env, stdout=log, stderr=log)


def within_reach(site, words):
    clusters = options_in(words).get("clusters") or os.environ.get("SLURM_CLUSTERS")
    return [job for job in site["jobs"] if job.get("clusters") == clusters]


def squeue(site, words):
    if "--Format=tres-alloc:1000" in words:
        print(site.get("allocated", ""))
    elif "SQUEUE_PARTITION" not in os.environ:
        for job in within_reach(site, words):
            if not job.get("dropped"):
                print(job["id"], state_of(job), "None", job["job-name"], sep="|")


def sacct(site, words):
    if not site.get("accounts"):
        sys.exit("Slurm accounting storage is disabled")
    for job in within_reach(site, words):
        print(job["id"], state_of(job), "None", job["job-name"], sep="|")


def scancel(site, words):
    for job in within_reach(site, words):
        named = job["job-name"] == options_in(words)["name"]
        if job["id"] in words and named and "SCANCEL_STATE" not in os.environ:
            job["state"] = "CANCELLED"
    STATE.write_text(json.dumps(site))


if __name__ == "__main__":
    globals()[sys.argv[1]](json.loads(STATE.read_text()), sys.argv[2:])
