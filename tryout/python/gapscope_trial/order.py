"""What this trial was told to do, and where its answer goes."""

import json
import os
import sys
import sysconfig
from functools import cache
from typing import Any

Json = dict[str, Any]

ORDER: Json = json.loads(os.environ["GAPSCOPE_TRIAL"])
with open(os.path.join(ORDER["variant"], "variant.json"), "rb") as _file:
    VARIANT: Json = json.load(_file)

OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
_STANDARD_LIBRARY = os.path.realpath(sysconfig.get_path("stdlib"))

real_path = cache(os.path.realpath)


@cache
def is_users_file(name: str) -> bool:
    path = real_path(name)
    return (
        os.path.isfile(path)
        and path.endswith(".py")
        and not path.startswith((_STANDARD_LIBRARY + "/", real_path(OWN_FOLDER) + "/"))
        and not {"site-packages", "dist-packages"} & set(path.split("/"))
    ) or path in VARIANT["users_files"]


def is_first_rank() -> bool:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return bool(distributed.get_rank() == 0)
    return os.environ.get("RANK", "0") == "0"


def leave(name: str, content: Json) -> None:
    """The file appears whole, since gapscope may be looking for it."""
    path = os.path.join(ORDER["out"], name)
    with open(f"{path}.{os.getpid()}", "w", encoding="ascii") as file:
        json.dump(content, file)
    os.replace(file.name, path)
