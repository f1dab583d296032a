"""MXNet's mixed-precision lists. Run by each MXNet, ``python -m tests.amp.lists`` records its own."""

import importlib
import json
from pathlib import Path

RECORDED = Path(__file__).parents[1] / "fixtures" / "amp_lists.json"


def record():
    import mxnet as mx

    dialect = mx.__version__[:3]
    amp = importlib.import_module("mxnet.amp" if dialect == "2.0" else "mxnet.contrib.amp").amp
    lists = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    lists[dialect] = {
        "float16": " ".join(sorted(amp.list_lp16_ops("float16"))),
        "float32": " ".join(sorted(amp.list_fp32_ops("float16"))),
        "conditional": amp.list_conditional_fp32_ops("float16"),
    }
    RECORDED.write_text(json.dumps(lists, indent=1) + "\n")


if __name__ == "__main__":
    record()
