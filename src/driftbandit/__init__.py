"""Multi-armed bandits for rewards that change over time.

The public names are those in `__init__.pyi`, and each registered policy's class, such as `Tracker`
and `AdSwitch`. They are imported when first used, so that the command line starts quickly.
"""

from typing import Any

import lazy_loader

__version__ = "0.2.0"

_exported, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name[:1].isupper() and name not in __all__:
        from driftbandit.policies.registry import class_names, policy_class

        if name in class_names():
            return policy_class(class_names()[name])
    return _exported(name)


def __dir__() -> list[str]:
    try:
        from driftbandit.policies.registry import class_names
    except ImportError:  # in driftbandit-client, where `help` must not stumble on the other names
        return ["AsyncClient", "Client", "__version__"]
    return [*__all__, *class_names(), "__version__"]
