"""A second cluster beside that of `one_node_slurm`, with the accounts and limits of a large site.

Its node claims two hyperthreads a core and four GPUs. Slurm allots them, though they do not exist.
"""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.one_node_slurm import _daemon, _drain, _node_is_idle, call, wait_for

PROGRAMS = ("slurmdbd", "sacctmgr", "mariadbd", "mariadb-install-db")
CLUSTER, MAX_ARRAY_SIZE, MAX_SUBMIT_JOBS = "strict", 3, 4
ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={munge}
"""
CONFIG = """\
ClusterName={cluster}
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=7817
SlurmdPort=7818
SlurmUser=root
AuthInfo=socket={munge}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
AccountingStorageEnforce=limits,wckeys
TrackWCKey=yes
MaxArraySize={max_array_size}
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=16384 Gres=gpu:4
PartitionName=main Nodes=ALL Default=YES State=UP DefMemPerCPU=1024
PartitionName=gpu Nodes=ALL State=UP DefMemPerGPU=1536
"""
DATABASE = """\
DbdHost=localhost
SlurmUser=root
AuthInfo=socket={munge}
PidFile={folder}/slurmdbd.pid
TrackWCKey=yes
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
"""


@contextmanager
def strict_slurm() -> Iterator[None]:
    """Within `one_node_slurm`. Slurm's commands reach it only with --clusters."""
    home = Path(os.environ["SLURM_CONF"])
    folder = home.parent / CLUSTER
    for name in "state", "spool":
        (folder / name).mkdir(parents=True)
    facts = {
        "cluster": CLUSTER, "max_array_size": MAX_ARRAY_SIZE, "folder": folder,
        "host": socket.gethostname().partition(".")[0], "munge": home.parent / "munge.socket",
    }  # fmt: skip
    (folder / "slurm.conf").write_text((ACCOUNTING + CONFIG).format(**facts))
    (folder / "slurmdbd.conf").touch(0o600)
    (folder / "slurmdbd.conf").write_text(DATABASE.format(**facts))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-3]\n")
    for number in range(4):
        (folder / f"gpu{number}").touch()
    client = home.with_name("client.conf")
    client.write_text(ACCOUNTING.format(**facts) + home.read_text())

    with ExitStack() as stack:
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        stack.callback(os.environ.update, SLURM_CONF=str(home))
        database = "--no-defaults", "--user=root", f"--datadir={folder}/database"
        call("mariadb-install-db", *database)
        open_to_all = "--skip-grant-tables", "--bind-address=127.0.0.1"  # in our own network
        stack.enter_context(
            _daemon(folder, "mariadbd", *database, *open_to_all, f"--socket={folder}/sql")
        )
        wait_for((folder / "sql").exists, "the database")
        stack.enter_context(_daemon(folder, "slurmdbd", "-D"))
        wait_for(_keeps_accounts, "slurmdbd")
        call("sacctmgr", "-i", "add", "cluster", CLUSTER)
        call("sacctmgr", "-i", "modify", "user", "root", "set", f"MaxSubmitJobs={MAX_SUBMIT_JOBS}")
        call("sacctmgr", "-i", "add", "user", "root", "Account=root", "WCKey=site")
        stack.enter_context(_daemon(folder, "slurmctld", "-D"))
        stack.enter_context(_daemon(folder, "slurmd", "-D"))
        wait_for(_node_is_idle, "the node", 60)
        stack.callback(_drain)
        stack.callback(os.environ.update, SLURM_CONF=str(folder / "slurm.conf"))
        os.environ["SLURM_CONF"] = str(client)
        yield


def _keeps_accounts() -> bool:
    return not subprocess.run(["sacctmgr", "list", "cluster"], capture_output=True).returncode
