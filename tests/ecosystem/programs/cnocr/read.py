"""Read pages of several sizes with each model."""

import numpy as np
import report
from _models import NAMES, ROOT, page
from cnocr import CnOcr

rng = np.random.default_rng(0)
pages = [page(rng, lines, width) for lines, width in [(1, 280), (4, 400), (6, 320), (3, 600)]]
texts = {}
for number, name in enumerate(NAMES):
    reader = CnOcr(name, root=ROOT, name=f"reader{number}")
    texts[name] = ["".join(line) for picture in pages for line in reader.ocr(picture)]
assert all(any(lines) for lines in texts.values()), "a model read nothing"
report.value("reading pages", texts)
