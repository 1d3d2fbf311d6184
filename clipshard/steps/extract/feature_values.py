"""Runs one feature on one clip, checks what it gives, and serializes that as a part of a record."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import ClipshardError, DatasetError, Reason, VideoError
from clipshard.features.base import ClipView, Value, usual_key
from clipshard.media.units import MICROSECONDS
from clipshard.records.codecs import CODECS
from clipshard.records.codecs.audioset import clipping_notes
from clipshard.records.fields import Field
from clipshard.records.protos import SequenceExample
from clipshard.steps.decoder_pool.process import FunctionStopped
from clipshard.steps.plan.feature_plan import PlannedFeature


@dataclass(frozen=True, kw_only=True)
class PartFacts:
    """All that the index and the description need to know of a part."""

    fields: tuple[Field, ...]
    scores: dict[str, float]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "PartFacts":
        fields = tuple(map(Field.from_dict, content["fields"]))
        return cls(fields=fields, scores=content["scores"], notes=tuple(content["notes"]))


def compute_part(
    planned: PlannedFeature, view: ClipView, released_score: float | None = None
) -> tuple[PartFacts, bytes]:
    """Raise VideoError if the feature fails, or gives what can't be stored."""
    example, fields, scores, notes = SequenceExample(), [], {}, []
    for value in (
        _values(planned, view) if released_score is None else planned.feature.from_released(released_score, view.row)
    ):
        name = value.name or planned.name
        array = value.array if value.is_encoded else _as_type(value.array, planned.feature.dtype, name)
        fields.append(field := _field(planned, name, value))
        notes += [*value.notes, *(_audioset_notes(field, array) if field.codec == "audioset" else ())]
        CODECS[field.codec].store(example, field, array, _times(field, array, view))
        if field.is_score:
            scores[name] = float(array)
    return PartFacts(fields=tuple(fields), scores=scores, notes=tuple(map(str, notes))), example.SerializeToString()


def _values(planned: PlannedFeature, view: ClipView) -> Sequence[Value]:
    try:
        return planned.feature.compute(view)
    except FunctionStopped as error:
        raise VideoError(Reason.FEATURE_FAILED, f"{planned.name}: {error}") from None
    except ClipshardError as error:
        if type(error) is DatasetError:  # The bytes are as they were stored, so a copied packet was bad from the start.
            raise VideoError(Reason.DAMAGED, str(error)) from None
        raise
    except Exception as error:  # noqa: BLE001 - a model may raise anything
        raise planned.feature.raised(error) from None


def _as_type(values: Any, dtype: str, name: str) -> NDArray[Any]:
    given = np.asarray(values)
    with np.errstate(over="ignore", invalid="ignore"):
        array = given.astype(dtype, copy=False)
    if not (np.isfinite(given).all() and np.isfinite(array).all()):
        raise VideoError(Reason.FEATURE_FAILED, f"{name} has values that are NaN, infinite or beyond {dtype}.")
    if array.dtype.kind != "f" and not ((array == given) & (array.astype(np.float32) == array)).all():
        raise VideoError(Reason.FEATURE_FAILED, f"{name} has values that can't be stored exactly as {dtype}.")
    return array


def _field(planned: PlannedFeature, name: str, value: Value) -> Field:
    shape = value.shape
    if shape is None:
        shape = np.shape(value.array)[0 if value.runs_by == "clip" else 1 :]
    return Field(
        name=name,
        key=planned.feature.key or value.key or usual_key(name, value.runs_by),
        dtype=planned.feature.dtype,
        shape=shape,
        runs_by=value.runs_by,
        rate=value.rate,
        part=planned.name,
        codec=planned.codec or value.codec,
    )


def _audioset_notes(field: Field, array: NDArray[Any]) -> Sequence[str]:
    if array.ndim != 2:
        detail = f"{field.name} has the shape {list(array.shape)}, and layout: audioset needs a vector a second."
        raise VideoError(Reason.FEATURE_FAILED, detail)
    return clipping_notes(array)


def _times(field: Field, array: Any, view: ClipView) -> Sequence[int]:
    if field.runs_by == "time":
        assert field.rate
        offsets = np.rint(np.arange(len(array)) * MICROSECONDS / field.rate).astype(np.int64)
        return list((view.facts.start_us + offsets).tolist())
    return view.times_us[: len(array)] if field.runs_by == "frame" else ()
