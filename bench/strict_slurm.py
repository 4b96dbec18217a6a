"""A second cluster beside that of `one_node_slurm`, with the accounts and limits of a large site.

Its node claims two hyperthreads a core and four GPUs, which Slurm allocates though none exist.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.one_node_slurm import HOST, call, controller_and_node, daemon, wait_for, write_config

PROGRAMS = ("slurmdbd", "sacctmgr", "mariadbd", "mariadb-install-db")
CLUSTER, MAX_ARRAY_SIZE, MAX_SUBMIT_JOBS = "strict", 3, 4
ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={munge}
"""
CONFIG = """\
SlurmctldPort=7817
SlurmdPort=7818
TaskPlugin=task/none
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
    folder, munge = home.parent / CLUSTER, home.parent / "munge.socket"
    accounting = ACCOUNTING.format(munge=munge)
    own = accounting + CONFIG.format(max_array_size=MAX_ARRAY_SIZE, host=HOST)
    config = write_config(folder, CLUSTER, munge, own)
    (folder / "slurmdbd.conf").touch(0o600)
    (folder / "slurmdbd.conf").write_text(DATABASE.format(munge=munge, folder=folder))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-3]\n")
    for number in range(4):
        (folder / f"gpu{number}").touch()
    client = home.with_name("client.conf")
    client.write_text(accounting + home.read_text())

    with ExitStack() as stack:
        os.environ["SLURM_CONF"] = str(config)
        stack.callback(os.environ.update, SLURM_CONF=str(home))
        database = "--no-defaults", "--user=root", f"--datadir={folder}/database"
        call("mariadb-install-db", *database)
        open_to_all = "--skip-grant-tables", "--bind-address=127.0.0.1"  # in our own network
        stack.enter_context(
            daemon(folder, "mariadbd", *database, *open_to_all, f"--socket={folder}/sql")
        )
        wait_for((folder / "sql").exists, "the database")
        stack.enter_context(daemon(folder, "slurmdbd", "-D"))
        wait_for(_keeps_accounts, "slurmdbd")
        call("sacctmgr", "-i", "add", "cluster", CLUSTER)
        call("sacctmgr", "-i", "modify", "user", "root", "set", f"MaxSubmitJobs={MAX_SUBMIT_JOBS}")
        call("sacctmgr", "-i", "add", "user", "root", "Account=root", "WCKey=site")
        stack.enter_context(controller_and_node(folder))
        stack.callback(os.environ.update, SLURM_CONF=str(config))
        os.environ["SLURM_CONF"] = str(client)
        yield


def _keeps_accounts() -> bool:
    return not subprocess.run(["sacctmgr", "list", "cluster"], capture_output=True).returncode
