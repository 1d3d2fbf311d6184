"""TensorFlow's SequenceExample messages, without TensorFlow.

They live in a private pool, so they don't clash with TensorFlow's own. Maps are declared as the lists of
entries that they are on the wire, which makes the order of keys, and so the bytes, ours to fix.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from clipshard.errors import DatasetError

_Field = descriptor_pb2.FieldDescriptorProto
_MESSAGES = {
    "BytesList": [("value", "bytes[]")],
    "FloatList": [("value", "float[]")],
    "Int64List": [("value", "int64[]")],
    "Feature": [("bytes_list", "BytesList"), ("float_list", "FloatList"), ("int64_list", "Int64List")],
    "FeatureEntry": [("key", "string"), ("value", "Feature")],
    "Features": [("feature", "FeatureEntry[]")],
    "FeatureList": [("feature", "Feature[]")],
    "FeatureListEntry": [("key", "string"), ("value", "FeatureList")],
    "FeatureLists": [("feature_list", "FeatureListEntry[]")],
    "SequenceExample": [("context", "Features"), ("feature_lists", "FeatureLists")],
}


def message_classes(messages: Mapping[str, list[tuple[str, str]]]) -> dict[str, Any]:
    """Take each message's fields, as their names and types in the order of their numbers."""
    file = descriptor_pb2.FileDescriptorProto(name="clipshard.proto", package="clipshard", syntax="proto3")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (field_name, spelled) in enumerate(fields, 1):
            kind = spelled.removesuffix("[]")
            label = _Field.LABEL_OPTIONAL if kind == spelled else _Field.LABEL_REPEATED
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in messages:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".clipshard.{kind}"
            else:
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"clipshard.{name}")) for name in messages}


_CLASSES = message_classes(_MESSAGES)
SequenceExample: Any = _CLASSES["SequenceExample"]
BytesList: Any = _CLASSES["BytesList"]

Values = dict[str, dict[str, list[Any]]]
"""One feature, in the form that protobuf's constructors take."""


def blobs(values: Iterable[bytes]) -> Values:
    return {"bytes_list": {"value": list(values)}}


def texts(values: Iterable[str]) -> Values:
    return blobs(value.encode(errors="surrogateescape") for value in values)


def integers(values: Iterable[int]) -> Values:
    return {"int64_list": {"value": list(values)}}


def floats(values: Iterable[float]) -> Values:
    return {"float_list": {"value": list(values)}}


def serialized_context(features: Mapping[str, Values]) -> bytes:
    """Return a SequenceExample that has only this context, with its keys in sorted order."""
    entries = [{"key": key, "value": features[key]} for key in sorted(features)]
    return bytes(SequenceExample(context={"feature": entries}).SerializeToString())


def set_floats(feature: Any, little_endian_float32: bytes) -> None:
    """Fill a feature's float list at the speed of a copy: packed floats are one bytes value on the wire."""
    feature.float_list.MergeFromString(BytesList(value=[little_endian_float32]).SerializeToString())


class Parsed(NamedTuple):
    """A SequenceExample's context features, and the steps of its feature lists, by key."""

    context: dict[str, Any]
    lists: dict[str, Any]


def parse_example(record: bytes, where: str) -> Parsed:
    try:
        example = SequenceExample.FromString(record)
    except DecodeError as error:
        raise DatasetError(f"{where} is damaged: it is not a SequenceExample ({error}).") from None
    return Parsed(
        {entry.key: entry.value for entry in example.context.feature},
        {entry.key: entry.value.feature for entry in example.feature_lists.feature_list},
    )


def get_floats(feature: Any) -> bytes:
    """Return a feature's floats as little-endian float32, at the speed of a copy."""
    return b"".join(BytesList.FromString(feature.float_list.SerializeToString()).value)


def get_texts(context: Mapping[str, Any], key: str) -> list[str]:
    return [value.decode(errors="replace") for value in context[key].bytes_list.value] if key in context else []


def get_integers(context: Mapping[str, Any], key: str) -> list[int]:
    return list(context[key].int64_list.value) if key in context else []
