# For models that train on frame embeddings: a vector for the middle of each second, and no frames.
# For another model, pass --features image_embedding:MODEL, and its own --short_side if it takes larger pictures.
# Nothing is cropped here: the model's processor gets the whole picture, and stretches or crops it as in training.
fps: 1
sample_offset: 0.5
interpolation: bicubic
short_side: 224
frame_format: none
features:
  - {kind: image_embedding, model: google/siglip-base-patch16-224}
