"""Times each feature through each interface that users call, as ratios within one run.

usage: python benchmarks/interfaces [PART...]

Without parts it runs all but those that take many minutes, which are keys and bandits. It needs
`pip install vowpalwabbit`, PostgreSQL's programs, and a machine that is otherwise idle.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = {
    "library": ("memory", "stores", "reading", "pending", "log", "keys"),
    "service": ("routes", "features", "bandits"),
    "clients": ("callers",),
    "local": ("rate", "regret", "batches"),
    "commands": ("diagnose", "others", "sweep"),
}
MODULES = {part: module for module, parts in PARTS.items() for part in parts}

if __name__ == "__main__":
    sys.path += map(str, Path(__file__).parents[1:3])
    os.environ["DRIFTBANDIT_WAIT_FOR_COMPILER"] = "1"
    if unknown := set(sys.argv[1:]) - MODULES.keys():
        sys.exit(f"There is no part {unknown.pop()}. They are: {', '.join(MODULES)}.")
    for part in sys.argv[1:] or [part for part in MODULES if part not in ("keys", "bandits")]:
        print(f"\n{part}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            getattr(import_module(MODULES[part]), part)(Path(folder))
