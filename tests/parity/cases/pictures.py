"""Decoding and encoding pictures. These cases need Pillow to make files, and MXNet needs OpenCV."""

import io
import struct
import tempfile
import warnings
import zlib
from pathlib import Path

import mxnet as mx
import numpy as onp
from mxnet import image, recordio
from mxnet.gluon.data import vision
from PIL import Image

from tests.parity.kit import Cases

cases = Cases(hybrid=False, frontend="nd", dialects=("1.9",), tolerance=0)
NOISE = onp.random.RandomState(0).randint(0, 65536, (48, 32, 4)).astype("uint16")
PHOTO = Image.fromarray((NOISE[..., :3] >> 8).astype("uint8"))
XMP = b"\xff\xe1\0\x22http://ns.adobe.com/xap/1.0/\0<x>"


def saved(picture, kind, orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def deep_png(channels):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    head = struct.pack(">IIBBBBB", 32, 48, 16, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + x[:, :channels].astype(">u2").tobytes() for x in NOISE))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (b"IHDR" + head, b"IDAT" + rows, b"IEND")))


def checksum(pixels):
    """As text, so that every pixel counts exactly."""
    pixels = pixels.asnumpy() if hasattr(pixels, "asnumpy") else pixels
    return f"{pixels.dtype}{pixels.shape} {zlib.crc32(pixels.tobytes()):x}"


def by_each_reader(data):
    record = recordio.pack((0, 0, 0, 0), data)
    with tempfile.TemporaryDirectory() as root, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is cut short|Ignoring|ignoring")
        (path := Path(root, "class/a.jpg")).parent.mkdir()
        path.write_bytes(data)
        writer = recordio.MXIndexedRecordIO(f"{root}/a.idx", rec := f"{root}/a.rec", "w")
        writer.write_idx(0, record)
        writer.close()
        options = {"path_imgrec": rec, "data_shape": (3, 32, 32), "batch_size": 1}
        return {
            "imread": image.imread(str(path)),
            "imdecode": image.imdecode(data, to_rgb=False),
            "grey": image.imdecode(data, 0),
            "folder": vision.ImageFolderDataset(root)[0][0],
            "records": vision.ImageRecordDataset(rec)[0][0],
            "ImageIter": image.ImageIter(**options).next().data[0],
            "ImageRecordIter": mx.io.ImageRecordIter(**options, verbose=False)
            .next()
            .data[0]
            .copy(),
            **{f"unpack_img {flag}": recordio.unpack_img(record, flag)[1] for flag in (1, 0, -1)},
        }


def jpeg(orientation, *parts, **options):
    """A JPEG with these segments before its tables."""
    data = saved(PHOTO, "JPEG", orientation, **options)
    end = 22 + int.from_bytes(data[22:24], "big")
    segments = {"JFIF": data[2:20], "EXIF": data[20:end], "XMP": XMP}
    return data[:2] + b"".join(segments[part] for part in parts) + data[end:]


FILES = {
    **{f"camera/{n}": lambda n=n: jpeg(n, "EXIF") for n in range(1, 9)},
    **{f"jfif/{n}": lambda n=n: jpeg(n, "JFIF", "EXIF") for n in (3, 6)},
    "jfif/progressive": lambda: jpeg(6, "JFIF", "EXIF", progressive=True),
    "jfif/second": lambda: jpeg(6, "EXIF", "JFIF"),
    "xmp/second": lambda: jpeg(6, "EXIF", "XMP"),
    "png/oriented": lambda: saved(PHOTO, "PNG", 6),
    "tiff/oriented": lambda: saved(PHOTO, "TIFF", 3),
    "jpeg/cmyk": lambda: saved(PHOTO.convert("CMYK"), "JPEG"),
    "jpeg/grey": lambda: saved(PHOTO.convert("L"), "JPEG"),
    "jpeg/trailer": lambda: saved(PHOTO, "JPEG") + b"a phone's notes",
    "png/palette": lambda: saved(PHOTO.convert("P"), "PNG", transparency=3),
    "bmp/colour": lambda: saved(PHOTO, "BMP"),
    "bmp/palette": lambda: saved(PHOTO.convert("P"), "BMP"),
    **{f"png/16 bits, {n} channels": lambda n=n: deep_png(n) for n in (1, 2, 3, 4)},
}
for name, make in FILES.items():
    cases.script(
        name, lambda _, make=make: {k: checksum(x) for k, x in by_each_reader(make()).items()}
    )


def cut_jpegs(_):
    """The rows above the last blocks, which MXNet does not decode even if they are whole."""
    found = [by_each_reader(saved(PHOTO, "JPEG")[:-lost]) for lost in (1, 2, 30)]
    return [
        {k: checksum(x[:, :, :16] if x.ndim == 4 else x[:24]) for k, x in each.items()}
        for each in found
    ]


def xmp_first(_):
    """Without ``unpack_img``, whose answer changes with the version of OpenCV."""
    found = by_each_reader(jpeg(6, "XMP", "EXIF"))
    return {k: checksum(x) for k, x in found.items() if not k.startswith("unpack_img")}


def round_trips(_):
    pictures = [NOISE[..., 0], NOISE[..., :3], NOISE, NOISE[..., :3] / 200, onp.asarray(PHOTO)]
    return {
        kind: [
            checksum(recordio.unpack_img(recordio.pack_img((0, 0, 0, 0), x, quality, kind))[1])
            for x in pictures
        ]
        for kind, quality in ((".png", 3), (".jpg", 80), (".tif", 95))
    }


def lossless_webp(_):
    record = recordio.pack_img((0, 0, 0, 0), onp.asarray(PHOTO), img_fmt=".webp")
    return checksum(recordio.unpack_img(record)[1])


cases.script("xmp/first", xmp_first)
cases.script("jpeg/cut", cut_jpegs)
cases.script("round_trips", round_trips)
cases.script("webp", lossless_webp)
