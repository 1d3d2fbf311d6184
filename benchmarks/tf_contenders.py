"""The TensorFlow inputs that `training.py` times."""

import json
from pathlib import Path
from typing import Any

import tensorflow as tf

FRAMES, CROP, SCALE = 16, 224, (0.3, 1)
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LABEL = "clip/label/index"


def _ours(output: str, clips: int, batch_size: int, **options: Any) -> Any:
    from clipshard.readers import tf_data

    epoch = tf_data.load(output, "train", shuffle=True, batch_size=batch_size, drop_remainder=True, **options)
    return epoch.repeat().take(clips // batch_size)


def _records(output: str, clips: int) -> Any:
    shards = json.loads(Path(output, "_meta", "train.json").read_text())["shards"]
    files = tf.data.Dataset.from_tensor_slices([str(Path(output, shard["name"])) for shard in shards])
    records = files.repeat().interleave(
        tf.data.TFRecordDataset, num_parallel_calls=tf.data.AUTOTUNE, deterministic=False
    )
    return records.take(clips).shuffle(32)


def our_recipe(output: str, clips: int) -> Any:
    recipe = {"num_frames": FRAMES, "crop": CROP, "scale": SCALE, "flip": True, "augment": True}
    return _ours(output, clips, 8, keys=["frames", "label"], normalize="imagenet", **recipe)


def dmvr_recipe(output: str, clips: int, is_tuned: bool) -> Any:
    """DMVR's steps: sample, decode, crop, resize, flip and normalise. Tuned, it decodes only within the crop."""

    def item(record: Any) -> dict[str, Any]:
        context, lists = tf.io.parse_single_sequence_example(
            record,
            {LABEL: tf.io.FixedLenFeature((), tf.int64)},
            {"image/encoded": tf.io.FixedLenSequenceFeature((), tf.string)},
        )
        images = lists["image/encoded"]
        first = tf.random.uniform((), 0, tf.shape(images)[0] - FRAMES + 1, tf.int32)
        whole = tf.constant([[[0.0, 0.0, 1.0, 1.0]]])
        corner, size, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(images[0]), whole, area_range=SCALE, min_object_covered=0
        )
        if not is_tuned:
            frames = tf.map_fn(
                lambda jpeg: tf.io.decode_jpeg(jpeg, 3), images[first : first + FRAMES], fn_output_signature=tf.uint8
            )
            frames = tf.slice(frames, tf.concat([[0], corner], 0), tf.concat([[FRAMES], size], 0))
            frames = tf.image.resize(tf.ensure_shape(frames, (FRAMES, None, None, 3)), (CROP, CROP))
            frames = tf.cond(tf.random.uniform(()) < 0.5, lambda: tf.image.flip_left_right(frames), lambda: frames)
            return {"frames": (frames / 255 - MEAN) / DEVIATION, "label": context[LABEL]}
        window = tf.concat([corner[:2], size[:2]], 0)
        frames = tf.stack([tf.io.decode_and_crop_jpeg(images[first + at], window, 3) for at in range(FRAMES)])
        frames = tf.cond(tf.random.uniform(()) < 0.5, lambda: tf.reverse(frames, [2]), lambda: frames)
        frames = tf.reshape(tf.image.resize(frames, (CROP, CROP)), (FRAMES, CROP, CROP * 3))
        # Along whole rows, this is several times as fast as along three channels at a time.
        frames = (frames - tf.tile([255 * each for each in MEAN], [CROP])) * tf.tile(
            [1 / 255 / each for each in DEVIATION], [CROP]
        )
        return {"frames": tf.reshape(frames, (FRAMES, CROP, CROP, 3)), "label": context[LABEL]}

    return _records(output, clips).map(item, tf.data.AUTOTUNE, deterministic=False).batch(8).prefetch(tf.data.AUTOTUNE)


def our_features(output: str, clips: int) -> Any:
    return _ours(output, clips, 64, keys=["feature", "label"])


def parsed_features(output: str, clips: int, width: int) -> Any:
    def batch(records: Any) -> dict[str, Any]:
        context, lists, _ = tf.io.parse_sequence_example(
            records,
            {LABEL: tf.io.FixedLenFeature((), tf.int64)},
            {"feature/feature/floats": tf.io.FixedLenSequenceFeature((width,), tf.float32)},
        )
        return {"feature": lists["feature/feature/floats"], "label": context[LABEL]}

    return _records(output, clips).batch(64).map(batch, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
