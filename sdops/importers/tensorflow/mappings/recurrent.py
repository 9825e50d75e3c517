"""The fused recurrent cells and layers."""

from typing import Any

from sdops.importers.tensorflow.source import Attribute
from sdops.importers.tensorflow.table import rename

_PEEPHOLE = Attribute("use_peephole", "bool", False)
# The attributes of LSTMBlockCell and BlockLSTM. BlockLSTMV2 has no forget bias, and by default does
# not clip.
_FIRST_VERSION: dict[str, Any] = {
    "peephole": _PEEPHOLE,
    "forget_bias": Attribute("forget_bias", "float", 1.0),
    "cell_clip": Attribute("cell_clip", "float", 3.0),
}

rename("GRUBlockCell", "gruCell")
rename("LSTMBlockCell", "lstmBlockCell", **_FIRST_VERSION)
rename("BlockLSTM", "lstmBlock", **_FIRST_VERSION)
rename(
    "BlockLSTMV2",
    "lstmBlock",
    peephole=_PEEPHOLE,
    cell_clip=Attribute("cell_clip", "float", 0.0),
    gate_order="ifco",
)
