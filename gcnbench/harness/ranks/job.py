"""What the harness asks of each rank."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from gcnbench.base.errors import Unsupported
from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.harness.case import Case
from gcnbench.harness.worker.jobs import Report, job
from gcnbench.harness.worker.measure import measure

TIMEOUT = timedelta(days=20)  # the harness enforces limits.seconds, and torch must not forestall it


@job
def train(request: dict[str, Any], report: Report) -> None:
    case = Case.from_dict(request["case"])
    device = _own_device(case.device, request["local_rank"], request["local_ranks"])
    group = TorchProcessGroup(device, request["rank"], request["ranks"])
    options = {name: value for name, value in case.engine.options.items() if name != "workers"}
    engine = replace(case.engine, options={**options, "group": group})
    case = replace(case, engine=engine, device=device, threads=request["threads"])
    if group.size > 1:
        group.join(_store(request["rendezvous"], group.size), TIMEOUT)
    files = request.get("model_file"), request.get("profile_file")
    measure(case, Path(request["graph_file"]), request["limit"], report, group, *files)


def _own_device(first: str, local_rank: int, local_ranks: int) -> str:
    if first == "cpu":
        return first
    index, count = torch.device(first).index or 0, torch.cuda.device_count()
    if index + local_ranks > count:
        raise Unsupported(
            f"{local_ranks} ranks on one machine need a GPU each from {first} on, and torch finds "
            f"{count} in all; lower engine.workers"
        )
    torch.cuda.set_device(index + local_rank)
    return f"cuda:{index + local_rank}"


def _store(rendezvous: dict[str, Any], size: int) -> dist.Store:
    if "file" in rendezvous:
        store: dist.Store = dist.FileStore(rendezvous["file"], size)
    else:
        torchrun = dist.TCPStore(rendezvous["host"], rendezvous["port"])
        store = dist.PrefixStore(rendezvous["prefix"], torchrun)
    store.set_timeout(TIMEOUT)
    return store
