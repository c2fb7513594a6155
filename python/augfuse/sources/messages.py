"""The protocol buffer messages of the record formats, declared by field number."""

import functools
from typing import Any

from augfuse import _install

# name: (number, type); a star marks a repeated field. Fields that we do not read are left out.
SCHEMA = {
    "Example": {"features": (1, "Features")},
    "Features": {"entries": (1, "*Entry")},
    "Entry": {"key": (1, "bytes"), "value": (2, "Feature")},
    "Feature": {
        "bytes_list": (1, "Bytes"),
        "float_list": (2, "Floats"),
        "int64_list": (3, "Integers"),
    },
    "Bytes": {"value": (1, "*bytes")},
    "Floats": {"value": (1, "*float")},
    "Integers": {"value": (1, "*int64")},
    "Datum": {
        "channels": (1, "int32"),
        "height": (2, "int32"),
        "width": (3, "int32"),
        "data": (4, "bytes"),
        "label": (5, "int32"),
        "float_data": (6, "*float"),
        "encoded": (7, "bool"),
    },
    "TensorProtos": {"protos": (1, "*TensorProto")},
    "TensorProto": {
        "dims": (1, "*int64"),
        "float_data": (3, "*float"),
        "int32_data": (4, "*int32"),
        "byte_data": (5, "bytes"),
        "string_data": (6, "*bytes"),
        "int64_data": (10, "*int64"),
    },
}


@functools.cache
def _classes() -> dict[str, Any]:
    _install.require("google.protobuf", "Reading TFRecord or LMDB", "protobuf")
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="augfuse.proto")
    for message_name, fields in SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if kind[0] == "*" else field.LABEL_OPTIONAL
            kind = kind.lstrip("*")
            if kind in SCHEMA:
                field.type_name = f".{kind}"
            field.type = getattr(
                field, "TYPE_MESSAGE" if kind in SCHEMA else f"TYPE_{kind.upper()}"
            )
    classes: dict[str, Any] = message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
    return classes


def parse(name: str, data: bytes) -> Any:
    message_class = _classes()[name]
    from google.protobuf.message import DecodeError

    try:
        return message_class.FromString(data)
    except DecodeError:
        raise ValueError(f"the record is not a valid {name} message") from None
