"""A matrix of image files, each with the array that was written to it.

The expected pixels come from those arrays by each colour model's definition, not from a decoder.
"""

import functools
import io
import itertools
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from loading.data import encode

HEIGHT, WIDTH = 34, 41
SAMPLES = {"grey": 1, "inverted": 1, "palette": 1, "grey+alpha": 2, "rgb": 3, "rgba": 4, "cmyk": 4}
PALETTE = np.random.default_rng(1).integers(0, 256, (256, 3), np.uint8)
# Of white. A lossy file holds a smooth picture, which any wrong colour or turn would move far more.
LOSSY = 0.04


@dataclass(frozen=True)
class File:
    name: str
    data: bytes
    written: np.ndarray  # HWC
    model: str
    white: int | None  # None for numbers that keep their values
    loss: float = 0

    @property
    def dtype(self):
        if self.white is None:
            return "float16" if self.written.dtype == np.float16 else "float32"
        return "uint8" if self.white <= 255 or self.model == "palette" else "uint16"

    @property
    def top(self):
        return 1 if self.white is None else np.iinfo(self.dtype).max

    def image(self, channels):
        levels = self.written.astype(np.float64) / (self.white or 1)
        if self.model == "palette":
            levels = PALETTE[self.written[..., 0].astype(int)] / 255
        elif self.model == "cmyk":
            levels = (1 - levels[..., :3]) * (1 - levels[..., 3:])
        elif self.model == "inverted":
            levels = 1 - levels
        if self.model != "bands":
            levels = levels[..., [0, 0, 0] if levels.shape[2] < 3 else [0, 1, 2]]
            levels = levels @ [[0.299], [0.587], [0.114]] if channels == 1 else levels
        return levels * self.top


def random_levels(model, white, bands=None):
    rng = np.random.default_rng([white, len(model)])
    levels = rng.integers(0, white, (HEIGHT, WIDTH, bands or SAMPLES[model]), endpoint=True)
    levels[0, :2] = [[white], [0]]
    return levels.astype(np.uint8 if white <= 255 else np.uint16)


def smooth_levels(model, white):
    y, x = np.mgrid[:HEIGHT, :WIDTH] / WIDTH
    ramps = np.dstack([0.5 + 0.3 * x, 0.3 + 0.3 * y, 0.4 - 0.2 * x, 0.1 + 0.2 * y])
    return np.rint(ramps[..., : SAMPLES[model]] * white).astype("u1" if white <= 255 else "u2")


def plain(levels):
    return levels[..., 0] if levels.shape[2] == 1 else levels


def packed_rows(levels, bits):
    """Big-endian, with each row padded to a whole byte."""
    rows = levels.reshape(len(levels), -1, 1).astype(">u2").view(np.uint8)
    digits = np.unpackbits(rows, axis=2)[..., 16 - bits :]
    return np.packbits(digits.reshape(len(levels), -1), axis=1)


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def png(levels, model, bits, extra=b"", is_interlaced=False):
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [*adam7, (1, 0, 2, 1)] if is_interlaced else [(0, 0, 1, 1)]
    rows = b"".join(
        np.pad(packed_rows(levels[y::dy, x::dx], bits), ((0, 0), (1, 0))).tobytes()
        for y, x, dy, dx in passes
    )
    colour_type = {"grey": 0, "rgb": 2, "palette": 3, "grey+alpha": 4, "rgba": 6}[model]
    header = struct.pack(">II5B", *levels.shape[1::-1], bits, colour_type, 0, 0, is_interlaced)
    palette = chunk(b"PLTE", PALETTE[: 2**bits].tobytes()) if model == "palette" else b""
    between = palette + extra if b"tRNS" in extra else extra + palette
    body = chunk(b"IHDR", header) + between + chunk(b"IDAT", zlib.compress(rows))
    return b"\x89PNG\r\n\x1a\n" + body + chunk(b"IEND", b"")


def pngs():
    depths = {"grey": (1, 2, 4, 8, 16), "palette": (1, 2, 4, 8)}
    for model in ("grey", "palette", "grey+alpha", "rgb", "rgba"):
        for bits in depths.get(model, (8, 16)):
            white = 2**bits - 1
            levels = random_levels(model, white)
            variants = {
                "plain": {},
                "interlaced": {"is_interlaced": True},
                "gAMA": {"extra": chunk(b"gAMA", (45455).to_bytes(4))},
                "sRGB": {"extra": chunk(b"sRGB", b"\0")},
            }
            if model in ("grey", "palette", "rgb"):
                clear = b"\0\x80" if model == "palette" else levels[1, 1].astype(">u2").tobytes()
                variants["tRNS"] = {"extra": chunk(b"tRNS", clear)}
            for variant, options in variants.items():
                data = png(levels, model, bits, **options)
                yield File(f"{model} {bits} {variant}", data, levels, model, white)
    levels = random_levels("rgb", 255)
    huge = png(levels, "rgb", 8, chunk(b"prVt", bytes(9 << 20)))
    yield File("huge chunk", huge, levels, "rgb", 255)
    frames = [Image.fromarray(levels[::-1]), Image.fromarray(levels[:, ::-1])]
    animated = encode(levels, save_all=True, default_image=True, append_images=frames)
    yield File("animated", animated, levels, "rgb", 255)


def tiff(levels, is_planar=False, **options):
    if levels.shape[2] > 1:
        options["planarconfig"] = "separate" if is_planar else "contig"
    stored = np.moveaxis(levels, 2, 0) if is_planar and levels.shape[2] > 1 else plain(levels)
    tifffile.imwrite(file := io.BytesIO(), stored, **options)
    return file.getvalue()


TIFF_MODELS = {
    "grey": {"photometric": "minisblack"},
    "inverted": {"photometric": "miniswhite"},
    "grey+alpha": {"photometric": "minisblack", "extrasamples": ["unassalpha"]},
    "rgb": {"photometric": "rgb"},
    "rgba": {"photometric": "rgb", "extrasamples": ["unassalpha"]},
    "cmyk": {"photometric": "separated"},
    "bands": {"photometric": "minisblack"},
}
TIFF_LAYOUTS = {
    "strips": {"rowsperstrip": 7},
    "planes": {"is_planar": True, "compression": "lzw"},
    "tiles": {"tile": (16, 32), "compression": "zlib", "predictor": True},
    "tiled planes": {"is_planar": True, "tile": (16, 16), "bigtiff": True},
}


def tiff_levels(model, dtype, bands):
    if dtype.kind == "u" and dtype.itemsize <= 2:
        return random_levels(model, np.iinfo(dtype).max, bands), np.iinfo(dtype).max
    levels = random_levels(model, 255, bands).astype(np.float64)
    if dtype.kind == "f":
        return (levels / 128 - 0.25).astype(dtype), None
    return ((levels - 128 * (dtype.kind == "i")) * dtype.itemsize**6).astype(dtype), None


def tiffs():
    for model, dtype, layout, order in itertools.product(
        TIFF_MODELS, ("u1", "u2", "u4", "i1", "i2", "i4", "f2", "f4", "f8"), TIFF_LAYOUTS, "<>"
    ):
        if model in ("inverted", "cmyk") and dtype not in ("u1", "u2"):
            continue
        for bands in (2, 3, 5) if model == "bands" else (None,):
            levels, white = tiff_levels(model, np.dtype(dtype), bands)
            data = tiff(levels, byteorder=order, **TIFF_MODELS[model], **TIFF_LAYOUTS[layout])
            yield File(f"{model} {bands} {order}{dtype} {layout}", data, levels, model, white)
    for model, bits in itertools.product(("grey", "inverted", "rgb"), (2, 4, 10, 12)):
        levels = random_levels(model, 2**bits - 1)
        data = tiff(levels, bitspersample=bits, **TIFF_MODELS[model])
        yield File(f"{model} {bits} bits", data, levels, model, 2**bits - 1)
    bits = random_levels("grey", 1)
    for model in ("grey", "inverted"):
        yield File(f"{model} 1 bit", tiff(bits > 0, **TIFF_MODELS[model]), bits, model, 1)
    for method in ("group3", "group4", "tiff_ccitt"):
        yield File(method, encode(plain(bits) > 0, "TIFF", compression=method), bits, "grey", 1)
    indices = random_levels("palette", 255)
    for scale in (1, 256, 257):
        data = tiff(indices, photometric="palette", colormap=PALETTE.T.astype("u2") * scale)
        yield File(f"palette times {scale}", data, indices, "palette", 255)
    rgb, smooth = random_levels("rgb", 255), smooth_levels("rgb", 255)
    for method in ("packbits", "lzma", "zstd", "png", "jpeg2000"):
        yield File(method, tiff(rgb, photometric="rgb", compression=method), rgb, "rgb", 255)
    data = tiff(smooth, photometric="rgb", compression="jpeg")
    yield File("JPEG", data, smooth, "rgb", 255, LOSSY)
    for mode, method in (("YCbCr", "raw"), ("YCbCr", "tiff_lzw"), ("RGB", "jpeg")):
        data = encode(Image.fromarray(smooth).convert(mode), "TIFF", compression=method)
        yield File(f"{mode} {method}", data, smooth, "rgb", 255, LOSSY)
    lab = encode(Image.fromarray(smooth).convert("LAB"), "TIFF")
    yield File("Lab", lab, smooth, "rgb", 255, LOSSY)
    pages = encode(rgb, "TIFF", save_all=True, append_images=[Image.fromarray(smooth)])
    yield File("two pages", pages, rgb, "rgb", 255)
    bands = random_levels("bands", 65535, 6)
    for name, stored in (("rows", bands), ("bands", np.moveaxis(bands, 2, 0))):
        tifffile.imwrite(file := io.BytesIO(), stored)
        yield File(f"pages of {name}", file.getvalue(), bands, "bands", 65535)


def netpbms():
    size = b"%d %d" % (WIDTH, HEIGHT)
    for model, white in itertools.product(("grey", "rgb"), (1, 15, 100, 255, 256, 1023, 65535)):
        levels = random_levels(model, white)
        raw = levels.astype("u1" if white < 256 else ">u2").tobytes()
        text = " ".join(map(str, levels.ravel())).encode()
        is_rgb = model == "rgb"
        for name, data in {
            "raw": b"P%d\n%b\n%d\n%b" % (5 + is_rgb, size, white, raw),
            "text": b"P%d %b %d\n%b\n" % (2 + is_rgb, size, white, text),
            "comments": b"P%d#1\n\n# 2 3\n %b#4\n\n#5\n%d\n%b" % (5 + is_rgb, size, white, raw),
        }.items():
            yield File(f"{model} {white} {name}", data, levels, model, white)
    for model, kind in (("grey+alpha", b"GRAYSCALE_ALPHA"), ("rgba", b"RGB_ALPHA")):
        levels = random_levels(model, 4095)
        header = b"P7\nWIDTH %d\nHEIGHT %d\nDEPTH %d\nMAXVAL 4095\nTUPLTYPE %b\nENDHDR\n"
        data = header % (WIDTH, HEIGHT, SAMPLES[model], kind) + levels.astype(">u2").tobytes()
        yield File(f"PAM {model}", data, levels, model, 4095)
    bits = random_levels("grey", 1)
    yield File("bits", b"P4 %b\n%b" % (size, packed_rows(1 - bits, 1).tobytes()), bits, "grey", 1)
    digits = (ord("1") - bits).tobytes()
    yield File("bits as text", b"P1 %b\n%b" % (size, digits), bits, "grey", 1)
    for (model, magic), (order, scale) in itertools.product(
        (("grey", b"Pf"), ("rgb", b"PF")), (("<", b"-1.0"), (">", b"1.0"))
    ):
        levels = random_levels(model, 255) / np.float32(128)
        data = b"\n".join([magic, size, scale, levels[::-1].astype(order + "f4").tobytes()])
        yield File(f"PFM {model} {order}", data, levels, model, None)


def box(kind, content):
    return struct.pack(">I", 8 + len(content)) + kind + content


def jpeg2000s():
    def write(levels, **options):
        return imagecodecs.jpeg2k_encode(plain(levels), reversible=True, resolutions=2, **options)

    for model, bits, wrapping in itertools.product(
        ("grey", "grey+alpha", "rgb", "rgba", "bands"), (4, 8, 10, 12, 16), ("jp2", "j2k")
    ):
        levels = random_levels(model, 2**bits - 1, 5 if model == "bands" else None)
        data = write(levels, bitspersample=bits, codecformat=wrapping)
        yield File(f"{model} {bits} {wrapping}", data, levels, model, 2**bits - 1)
    signed = random_levels("grey", 4095).astype(np.int16) - 1024
    yield File("signed", write(signed), signed, "grey", None)
    inks = random_levels("cmyk", 255)
    data = encode(Image.frombytes("CMYK", (WIDTH, HEIGHT), inks.tobytes()), "JPEG2000")
    yield File("cmyk", data, inks, "cmyk", 255)
    indices = random_levels("palette", 255)
    described = [
        box(b"ihdr", struct.pack(">IIH4B", HEIGHT, WIDTH, 1, 7, 7, 0, 0)),
        box(b"colr", b"\1\0\0\0\0\0\x10"),
        box(b"pclr", b"\1\0\3\7\7\7" + PALETTE.tobytes()),
        box(b"cmap", b"\0\0\1\0\0\0\1\1\0\0\1\2"),
    ]
    data = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    data += box(b"jp2h", b"".join(described)) + box(b"jp2c", write(indices, codecformat="j2k"))
    yield File("palette", data, indices, "palette", 255)


def jpegs():
    grey, rgb, inks = (smooth_levels(model, 255) for model in ("grey", "rgb", "cmyk"))
    for is_progressive in (False, True):
        data = encode(plain(grey), "JPEG", quality=95, progressive=is_progressive)
        yield File(f"grey {is_progressive}", data, grey, "grey", 255, LOSSY)
        for sampling in (444, 422, 440, 420, 411):
            factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
            options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor]
            options += [cv2.IMWRITE_JPEG_PROGRESSIVE, int(is_progressive)]
            data = cv2.imencode(".jpg", rgb[..., ::-1], options)[1].tobytes()
            yield File(f"{sampling} {is_progressive}", data, rgb, "rgb", 255, LOSSY)
    usual = encode(rgb, "JPEG", quality=95)
    for name, data in {
        "stored as RGB": encode(rgb, "JPEG", quality=95, keep_rgb=True),
        "stray bytes": usual.replace(b"\xff\xda", b"\0\0\xff\xda", 1),
        "fill bytes": usual.replace(b"\xff\xda", b"\xff\xff\xff\xda", 1),
        "trailer": usual + bytes(500),
        "two pictures": encode(rgb, "MPO", save_all=True, append_images=[Image.fromarray(~rgb)]),
    }.items():
        yield File(name, data, rgb, "rgb", 255, LOSSY)
    for space in ("CMYK", "YCCK"):  # Adobe stores inks inverted
        data = imagecodecs.jpeg8_encode(255 - inks, 95, colorspace="CMYK", outcolorspace=space)
        yield File(space, data, inks, "cmyk", 255, LOSSY)
    for model in ("grey", "rgb"):
        levels = smooth_levels(model, 4095)
        data = imagecodecs.jpeg8_encode(plain(levels), 95, bitspersample=12)
        yield File(f"{model} 12", data, levels, model, 4095, LOSSY)
        for bits in (8, 12, 16):
            levels = random_levels(model, 2**bits - 1)
            data = imagecodecs.jpeg8_encode(plain(levels), lossless=True, bitspersample=bits)
            yield File(f"{model} {bits} lossless", data, levels, model, 2**bits - 1)
    # No Python library writes these. They are `rgb` through cjpeg, with the options in their names.
    for path in sorted(Path(__file__).with_name("jpegs").iterdir()):
        yield File(path.stem, path.read_bytes(), rgb, "rgb", 255, LOSSY)


def avifs():
    for model, bits in itertools.product(("grey", "rgb", "rgba"), (8, 10, 12)):
        levels = random_levels(model, 2**bits - 1)
        data = imagecodecs.avif_encode(plain(levels), 100, bitspersample=bits, speed=10)
        yield File(f"{model} {bits}", data, levels, model, 2**bits - 1)
    rgb = smooth_levels("rgb", 255)
    yield File("4:2:0", encode(rgb, "AVIF", quality=95, speed=10), rgb, "rgb", 255, LOSSY)


def others():
    indices, bits = random_levels("palette", 255), random_levels("grey", 1)
    paletted = Image.fromarray(plain(indices))
    paletted.putpalette(PALETTE.tobytes())
    for format in ("GIF", "BMP", "DIB"):
        data = encode(paletted, format, optimize=False)
        yield File(f"{format} palette", data, indices, "palette", 255)
    later = [paletted.rotate(180)]
    data = encode(paletted, "GIF", optimize=False, save_all=True, append_images=later)
    yield File("GIF animated", data, indices, "palette", 255)
    yield File("BMP bits", encode(plain(bits) > 0, "BMP"), bits, "grey", 1)
    for model in ("grey", "rgb"):
        levels = random_levels(model, 255)
        yield File(f"BMP {model}", encode(plain(levels), "BMP"), levels, model, 255)
    for model in ("rgb", "rgba"):
        levels = random_levels(model, 255)
        data = encode(levels, "WEBP", lossless=True, exact=True, xmp=b"<odd/> ")
        yield File(f"WebP {model}", data, levels, model, 255)
    rgb, smooth = random_levels("rgb", 255), smooth_levels("rgb", 255)
    frames = {"save_all": True, "append_images": [Image.fromarray(smooth)]}
    yield File("WebP animated", encode(rgb, "WEBP", lossless=True, **frames), rgb, "rgb", 255)
    yield File("WebP lossy", encode(smooth, "WEBP", quality=95), smooth, "rgb", 255, LOSSY)


WRITERS = {each.__name__: each for each in (jpegs, pngs, tiffs, netpbms, jpeg2000s, avifs, others)}


@functools.cache
def files(family):
    return list(WRITERS[family]())


def named(family, name):
    return next(file for file in files(family) if file.name == name)
