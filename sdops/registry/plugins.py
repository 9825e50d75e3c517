"""Loading of the ops that other packages declare through the entry point group `sdops.ops`."""

import threading
import warnings

from sdops.core.critical import critical_section

_GROUP = "sdops.ops"
# Reentrant, because a plugin looks up ops while it is imported. Other threads wait for the load.
_loading = threading.RLock()
_has_begun = _has_ended = False


def load_plugins() -> None:
    """Imports every plugin, once per process, and warns of any that fails to load.

    Finding plugins is slow, so this is called only when a lookup misses or the ops are listed.
    """
    global _has_begun, _has_ended
    if _has_ended:
        return
    with critical_section(), _loading:
        if _has_begun:
            return
        _has_begun = True
        from importlib.metadata import entry_points

        for entry in sorted(entry_points(group=_GROUP), key=lambda each: each.name):
            try:
                entry.load()
            except Exception as error:
                message = f"the ops of {entry.name!r} ({entry.value}) did not load: {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=1)
        _has_ended = True
