"""Stacks presets, YAML files and single values into checked settings."""

import dataclasses
import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from itertools import combinations, takewhile
from typing import Any

from clipshard import storage
from clipshard.errors import UsageError, log
from clipshard.settings import SPECS, Settings, plain
from clipshard.settings.feasibility import check_frame_counts, check_sizes
from clipshard.settings.field import checked

Layer = str | os.PathLike[str] | Mapping[str, Any] | Settings
Config = Layer | Sequence[Layer] | None

_RIVALS = (
    ("fps", "num_frames"),
    *combinations(("short_side", "size", "size_buckets", "max_pixels"), 2),
    *(("center_crop", name) for name in ("size", "size_buckets")),
)
"""Pairs that say the same thing in two ways. The later layer's one wins."""


_NATIVE = ("fps", "short_side")
_CHANGE_PIXELS = (
    *("num_frames", "max_frames", "sample_offset", "time_tolerance"),
    *("size", "size_buckets", "max_pixels", "size_multiple", "center_crop", "crop_bars"),
    *("square_pixels", "frame_transform", "video_filter"),
)


def presets() -> list[str]:
    """Return the presets' names."""
    files = resources.files("clipshard.configs").iterdir()
    return sorted(file.name.removesuffix(".yaml") for file in files if file.name.endswith(".yaml"))


def preset_purpose(name: str) -> str:
    """Return the first sentence of a preset's file, which says what it is for."""
    lines = (resources.files("clipshard.configs") / f"{name}.yaml").read_text("utf-8").splitlines()
    comment = " ".join(line.removeprefix("#").strip() for line in takewhile(lambda line: line[:1] == "#", lines))
    return comment.partition(". ")[0].rstrip(".") + "."


def nearest(name: str, known: Iterable[str], prefix: str = "") -> str:
    """Return a sentence that suggests the known name most like `name`, or nothing."""
    names = list(known)
    close = difflib.get_close_matches(name.lower(), names, 1) or [n for n in names if n.startswith(name)]
    return f" Did you mean {prefix}{close[0]}?" if close else ""


def resolve(config: Config = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Return the defaults, overlaid with each layer of `config` in turn and then with `overrides`."""
    layers = [config] if isinstance(config, str | os.PathLike | Mapping | Settings) else list(config or ())
    settings = Settings()
    for layer in [*layers, overrides]:
        if layer is None:
            continue
        if isinstance(layer, Settings):
            settings = layer
        elif isinstance(layer, Mapping):
            settings = _overlay(settings, layer, "")
        else:
            if not (values := _load(name := os.fspath(layer))):
                log.warning("The config file %s has no settings in it.", name)
            settings = _overlay(settings, values, f"{name}: ")
    _check_together(settings)
    return settings


def _check_together(settings: Settings) -> None:
    def changed(*names: str) -> list[str]:
        return [name for name in names if getattr(settings, name) != SPECS[name].default]

    if settings.video_filter and settings.decoder != "ffmpeg":
        raise UsageError("video_filter needs decoder: ffmpeg.")
    if settings.segment_hop and not settings.segment_seconds:
        raise UsageError("segment_hop needs segment_seconds, the length of each window.")
    for prefix, columns in (("segment/", settings.span_columns), ("region/", settings.box_columns)):
        clashes = [name for name in (*settings.context_columns, *settings.number_columns) if name.startswith(prefix)]
        if columns and clashes:
            raise UsageError(
                f"The column {clashes[0]!r} is named like the record's own keys for annotations. Rename it."
            )
    for name in changed("frame_format", "audio_format"):
        if settings.layout == "packed" or (settings.layout == "audioset" and getattr(settings, name) != "none"):
            raise UsageError(f"layout: {settings.layout} decides how frames and sound are stored, so leave {name} out.")
    if settings.frame_format == "copy":
        scaled = [name for name in _NATIVE if getattr(settings, name) != "native"]
        if names := [*scaled, *changed(*_CHANGE_PIXELS)]:
            raise UsageError(
                f"frame_format: copy stores the source's own frames, so it can't follow {names[0]}. "
                "Leave that out, or use frame_format: mp4."
            )
    if settings.layout == "packed" and settings.decode_audio and settings.audio_channels > 1:
        raise UsageError("layout: packed has no place to say that its sound is stereo. Leave audio_channel out.")
    check_frame_counts(settings)
    check_sizes(settings)


def _load(name: str) -> Mapping[str, Any]:
    from clipshard.settings.yaml_file import parse_config  # Decoder processes do without PyYAML.

    if name in presets():
        return parse_config((resources.files("clipshard.configs") / f"{name}.yaml").read_bytes(), name)
    try:
        return parse_config(storage.read(os.path.expanduser(name)), name)
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise UsageError(
            f"config {name!r} is neither a readable file nor a preset ({', '.join(presets())})."
            + nearest(name, presets())
        ) from None


def _overlay(settings: Settings, layer: Mapping[str, Any], origin: str) -> Settings:
    values: dict[str, Any] = {}
    for key, value in layer.items():
        name = str(key).replace("-", "_")
        if name == "beam":
            values[name] = settings.beam + _beam_flags(value, origin)
        elif name not in SPECS:
            raise UsageError(f"{origin}there is no setting {key!r}.{nearest(name, SPECS)}")
        elif _is_empty(value):
            values[name] = _unset(name, origin)
        else:
            values[name] = checked(origin + name, value, SPECS[name].parse)
    given = {name for name, value in values.items() if value not in (None, False)}
    for pair in _RIVALS:
        if given.issuperset(pair):
            raise UsageError(f"{origin}give {pair[0]} or {pair[1]}, not both.")
        if given.intersection(pair):
            values |= {name: SPECS[name].default for name in pair if name not in given}
    if "num_frames" in given:
        values.setdefault("max_frames", None)  # An earlier layer's cap would thin them without a word.
    if values.get("frame_format") == "copy":
        values = {name: "native" for name in _NATIVE if getattr(settings, name) == SPECS[name].default} | values
    return dataclasses.replace(settings, **values)


def _is_empty(value: Any) -> bool:
    """No parser is given such a value, since as text it could read as a word: None as the format `none`."""
    return value is None or (isinstance(value, str | list | tuple | Mapping) and not value)


def _unset(name: str, origin: str) -> Any:
    default = SPECS[name].default
    if not _is_empty(default):
        shown = str(default).lower() if SPECS[name].is_switch else plain(default)
        raise UsageError(f"{origin}{name} is empty. Give it a value, or leave it out. The default is {shown}.")
    return default


def _beam_flags(options: Any, origin: str) -> tuple[str, ...]:
    if not isinstance(options, Mapping):
        raise UsageError(f"{origin}beam must hold Beam's options as `name: value` lines.")
    items = [
        (name, item) for name, value in options.items() for item in (value if isinstance(value, list) else [value])
    ]
    if empty := [name for name, item in items if item is None]:
        raise UsageError(f"{origin}Beam's option {empty[0]} is empty. Give it a value, or leave it out.")
    return tuple(f"--{name}={item}" for name, item in items)
