"""A few drawn pictures in Pascal VOC's layout, read by GluonCV's own dataset."""

import random
import threading
from pathlib import Path

import numpy as np
from gluoncv.data import VOCDetection
from PIL import Image

COUNT, WIDTH, HEIGHT = 8, 200, 150
OBJECT = (
    "<object><name>{}</name><difficult>0</difficult><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
    "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
)
_turn = threading.Lock()


def dataset():
    folder, draw = Path("voc/VOC2007"), np.random.RandomState(0)
    for part in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for i in range(COUNT):
        ground = draw.randint(0, 256, (6, 8, 3), np.uint8)
        picture, objects = Image.fromarray(ground).resize((WIDTH, HEIGHT)), ""
        for kind in draw.randint(0, 3, 1 + i % 3):
            left, top, width, height = draw.randint((1, 1, 40, 40), (100, 60, 100, 90)).tolist()
            box = left, top, left + width, top + height
            picture.paste(tuple(220 if channel == kind else 30 for channel in range(3)), box)
            objects += OBJECT.format(VOCDetection.CLASSES[kind], *box)
        picture.save(folder / f"JPEGImages/{i}.jpg")
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        (folder / f"Annotations/{i}.xml").write_text(f"<annotation>{size}{objects}</annotation>")
    (folder / "ImageSets/Main/all.txt").write_text("".join(f"{i}\n" for i in range(COUNT)))
    return VOCDetection("voc", [(2007, "all")])


class Seeded:
    """A random transform whose draws depend on the sample alone, whichever worker gets it."""

    def __init__(self, transform):
        self.transform = transform

    def __call__(self, picture, label):
        with _turn:
            random.seed(int(label.sum()))
            np.random.seed(int(label.sum()))
            return self.transform(picture, label)
