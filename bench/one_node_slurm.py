"""A real Slurm of one node that lives in a temporary folder. It needs root."""

import ctypes
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

CLONE_NEWNET = 0x40000000
HOST = socket.gethostname().partition(".")[0]
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "ip")
# No plugin that uses cgroups, which would reach outside the folder.
COMMON_CONFIG = """\
ClusterName={name}
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={munge}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
"""
# Without cgroups, Slurm samples memory.
CONFIG = """\
TaskPlugin={task_plugin}
DefMemPerCPU=1024
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
JobAcctGatherParams=OverMemoryKill
{hardware} NodeAddr=127.0.0.1
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def leave_the_network() -> None:
    """From here on, this process and its children have a loopback interface and no other."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        sys.exit(f"Cannot make a network namespace: {os.strerror(ctypes.get_errno())}; be root.")
    call("ip", "link", "set", "lo", "up")
    # glibc resolves no IPv4 address for Slurm while 127.0.0.1 is the only one.
    call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")


def call(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def wait_for(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.2)


@contextmanager
def one_node_slurm(task_plugin: str) -> Iterator[None]:
    """Slurm's commands reach it through SLURM_CONF."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        munge, hardware = folder / "munge.socket", call("slurmd", "-C").split("\n")[0]
        own = CONFIG.format(task_plugin=task_plugin, hardware=hardware)
        os.environ["SLURM_CONF"] = str(write_config(folder, "bench", munge, own))

        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        stack.enter_context(daemon(folder, "munged", "-Ff", f"--socket={munge}", *files))
        wait_for(munge.exists, "munged")
        stack.enter_context(controller_and_node(folder))
        yield


def write_config(folder: Path, name: str, munge: Path, own_lines: str) -> Path:
    """A cluster's slurm.conf, and the folders that it names."""
    for part in "state", "spool":
        (folder / part).mkdir(parents=True)
    common = COMMON_CONFIG.format(name=name, host=HOST, munge=munge, folder=folder)
    (folder / "slurm.conf").write_text(common + own_lines)
    return folder / "slurm.conf"


@contextmanager
def controller_and_node(folder: Path) -> Iterator[None]:
    """Of the cluster that SLURM_CONF names, on entering and on leaving."""
    with daemon(folder, "slurmctld", "-D"), daemon(folder, "slurmd", "-D"):
        wait_for(_node_is_idle, "the node", 60)
        try:
            yield
        finally:
            call("scancel", "--partition=main")
            wait_for(lambda: not call("squeue", "--noheader"), "the last jobs to end")


@contextmanager
def daemon(folder: Path, *command: str) -> Iterator[None]:
    log = folder / f"{command[0]}.log"
    with log.open("w") as stream:
        process = subprocess.Popen(command, stdout=stream, stderr=stream, start_new_session=True)
    try:
        yield
    except Exception:
        print(*log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
        raise
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _node_is_idle() -> bool:
    return subprocess.run(["sinfo", "-ho", "%t"], capture_output=True).stdout == b"idle\n"
