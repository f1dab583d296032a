"""Find faces in pictures of several sizes, and give each an embedding, a gender and an age."""

import numpy as np
import report
from insightface.model_zoo.face_detection import FaceDetector
from insightface.model_zoo.face_genderage import FaceGenderage
from insightface.model_zoo.face_recognition import FaceRecognition

SIZES = [(480, 640), (360, 500), (300, 300)] * 4
FACES, SIDE = 5, 112

# The zoo's functions take only the published weights, so its classes are given the files.
detector = FaceDetector("detector-0000.params", "net3")
recognizer = FaceRecognition("random", True, "embedding-0000.params")
estimator = FaceGenderage("random", True, "genderage-0000.params")
for model in (detector, recognizer, estimator):
    model.prepare(ctx_id=-1)

rng, found = np.random.default_rng(0), []
for height, width in SIZES:
    picture = (
        rng.integers(0, 256, (height // 20, width // 20, 3), np.uint8).repeat(20, 0).repeat(20, 1)
    )
    boxes, landmarks = detector.detect(picture, threshold=0.6)
    assert len(boxes) >= FACES, "too few faces"
    found += [boxes[:FACES], landmarks[:FACES]]
    # The library's aligned crops depend on the version of OpenCV, which differs between the sides.
    for top, left in rng.integers(0, (height - SIDE, width - SIDE), (FACES, 2)):
        face = picture[top : top + SIDE, left : left + SIDE]
        found += [recognizer.get_embedding(face), *estimator.get(face)]
report.value("faces", found)
