"""Writers for each format, from the formats' descriptions and apart from our readers."""

import io
import json
import struct
import tarfile

import numpy as np
from PIL import Image

MAGIC = struct.pack("<I", 0xCED7230A)


def encode(pixels, format="PNG", **options):
    buffer = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(
        buffer, format, **options
    )
    return buffer.getvalue()


def numbered(index, size=(12, 16)):
    """Red holds the index; green and blue are ramps, so that any warp shows."""
    y, x = np.mgrid[: size[0], : size[1]]
    return np.stack([np.full(size, index), 255 * x // size[1], 255 * y // size[0]], -1).astype(
        np.uint8
    )


def image_folder(root, count, classes=3, size=(12, 16)):
    for index in range(count):
        path = root / f"class{index * classes // count}" / f"{index:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(numbered(index, size)))
    return root


def column(loader, key="id", valid_only=True):
    """One epoch's values of a key."""
    rows = [np.asarray(b[key])[np.asarray(b["valid"]) | (not valid_only)] for b in loader]
    return np.concatenate(rows).tolist() if rows else []


def assert_same_batches(actual, expected):
    def plain(value):
        if isinstance(value, (list, tuple)):
            return list(map(plain, value))
        return (
            value
            if isinstance(value, (str, bytes, dict))
            else (np.asarray(value).dtype, value.tolist())
        )

    first, second = ([{k: plain(v) for k, v in b.items()} for b in x] for x in (actual, expected))
    assert first and first == second


def write_recordio(path, records):
    """`records` are (key, label or labels, image). Returns the path of the index."""
    index, data = [], b""
    for key, label, image in records:
        index.append(f"{key}\t{len(data)}\n")
        extra = np.float32(label).tobytes() if np.ndim(label) else b""
        body = struct.pack("<IfQQ", len(extra) // 4, 0 if extra else label, key, 0) + extra + image
        cuts = [i for i in range(0, len(body) - 3, 4) if body[i : i + 4] == MAGIC]
        parts = [body[a + 4 : b] for a, b in zip([-4, *cuts], [*cuts, len(body)], strict=True)]
        flags = [1, *[2] * (len(parts) - 2), 3] if cuts else [0]
        for flag, part in zip(flags, parts, strict=True):
            data += MAGIC + struct.pack("<I", flag << 29 | len(part)) + part + bytes(-len(part) % 4)
    path.write_bytes(data)
    path.with_suffix(".idx").write_text("".join(index))
    return path.with_suffix(".idx")


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def write_tfrecord(path, records):
    """`records` are (image, label). Returns the path of the index."""
    index, data = [], b""
    for image, label in records:
        features = {
            b"image/encoded": field(1, field(1, image)),
            b"image/class/label": field(3, field(1, varint(label))),
        }
        example = field(
            1, b"".join(field(1, field(1, k) + field(2, v)) for k, v in features.items())
        )
        length = struct.pack("<Q", len(example))
        index.append(f"{len(data)} {len(example) + 16}\n")
        data += length + masked_crc(length) + example + masked_crc(example)
    path.write_bytes(data)
    path.with_suffix(".idx").write_text("".join(index))
    return path.with_suffix(".idx")


def datum(image, label):
    if isinstance(image, bytes):
        return field(4, image) + field(5, label) + field(7, 1)
    planes = image[..., ::-1].transpose(2, 0, 1)
    return b"".join(map(field, (1, 2, 3, 4, 5), (*planes.shape, planes.tobytes(), label)))


def tensor_protos(image, label):
    if isinstance(image, bytes):
        pixels = field(2, 4) + field(6, image)
    else:
        pixels = (
            b"".join(field(1, n) for n in image.shape)
            + field(2, 3)
            + field(5, image[..., ::-1].tobytes())
        )
    return field(1, pixels) + field(1, field(2, 2) + field(4, varint(label)))


def write_lmdb(path, values):
    import lmdb

    with (
        lmdb.open(str(path), map_size=1 << 24) as environment,
        environment.begin(write=True) as writer,
    ):
        for index, value in enumerate(values):
            writer.put(b"%08d" % index, value)
    return path


def write_video(path, codec, frames, first=0, **options):
    """Frame i is grey at level 8 * i + first."""
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(
            codec, rate=25, width=64, height=48, gop_size=5, bit_rate=10**6
        )
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.max_b_frames = 2 if codec in ("libx264", "mpeg4") else 0
        for index in range(frames):
            picture = np.full((48, 64, 3), 8 * index + first, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path


def write_tar(path, members):
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def write_coco(path, images, keypoints=None):
    """`images` gives each file's name its size, and what its objects have apart from the usual."""
    usual = {"category_id": 7, "bbox": [0, 0, 2, 2], "iscrowd": 0, "area": 1}
    described = [
        {"id": 10 * index, "file_name": name, "height": size[0], "width": size[1]}
        for index, (name, (size, _)) in enumerate(images.items())
    ]
    objects = [
        usual | {"image_id": image["id"]} | own
        for image, (_, objects) in zip(described, images.values(), strict=True)
        for own in objects
    ]
    content = {
        "images": described,
        "annotations": [own | {"id": index} for index, own in enumerate(objects)],
        "categories": [
            {"id": 90, "name": "kite"},
            {"id": 7, "name": "cat", "keypoints": keypoints},
        ],
    }
    path.write_text(json.dumps(content, indent=1))
    return path


def dicom(pixels, photometric="MONOCHROME2", bits=None, **elements):
    import pydicom

    file, buffer = pydicom.Dataset(), io.BytesIO()
    file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    file.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    file.update(elements)
    file.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
