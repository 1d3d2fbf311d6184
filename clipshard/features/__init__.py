"""Values that are computed from a clip's frames or sound. Each kind is one file here, named as `features` takes it."""
