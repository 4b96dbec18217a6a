"""The user's own module as a choice of `model`. It needs no YAML file, and is not imported here."""

import json
import os
import re
from typing import Any

from gcnbench.base.keys import keys_of
from gcnbench.base.validation import read_spec, refuse
from gcnbench.training.own_model import named_file
from gcnbench.training.settings import ModelSpec

CHOICE = "_own_"  # what Hydra composes in its place
ARGS = "model.args"
KEYS = {"name", "target", "args", *keys_of(ModelSpec)}  # all that its section holds
_FORMS = "as in model=net.py:Net or model=torch_geometric.nn.models:GAT"


def is_own(choice: Any) -> bool:
    """Or is meant to be: `read_own_model` says what is wrong with it."""
    return isinstance(choice, str) and (":" in choice or choice.endswith(".py"))


def is_argument(key: str) -> bool:
    return f"{key}.".startswith(f"{ARGS}.")


def read_own_model(section: dict[str, Any]) -> ModelSpec:
    typed, args = section["target"], section["args"]
    place, _, name = typed.rpartition(":")
    if place.endswith(".py"):
        place = os.path.normpath(place)  # ./net.py is the same case as net.py
    if not (name.isidentifier() and re.fullmatch(r".+\.py|\w+(\.\w+)*", place)):
        refuse("model", typed, f"give a file or a module, and a class or function in it, {_FORMS}")
    if not isinstance(args, dict):
        refuse(ARGS, args, f"name each argument, as in {ARGS}.heads=4")
    try:
        json.dumps(args, allow_nan=False)
    except (TypeError, ValueError):
        refuse(ARGS, args, "give finite numbers, text, or lists of them")
    section["name"] = section["target"] = target = f"{place}:{name}"
    own = {"name": target, "target": target, "options": args, "working_dir": os.getcwd()}
    spec = read_spec(ModelSpec, section, "model.", **own)
    if (file := named_file(spec)) and not os.path.isfile(file):
        refuse("model", typed, f"there is no file {file}")
    return spec
