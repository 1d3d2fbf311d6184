# Other tools' own readers of our records and exports, in an environment of their own.

INTEROP_INSTALL := UV_NATIVE_TLS=1 $(BIN)/uv pip install --quiet --python .venv-interop/bin/python

.PHONY: test-interop

test-interop: .venv-interop/.ready
	.venv-interop/bin/python -m pytest tests/interop

.venv-interop/.ready: $(SOURCES) tests/interop/requirements.txt | .venv/bin/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-interop
	$(INTEROP_INSTALL) --constraints constraints.txt --editable '.[arrayrecord,torch]' pytest torchcodec \
		accelerate==1.16.0 datasets==5.2.0 grain==0.2.19 webdataset==1.0.2 \
		"tensorflow-cpu; sys_platform == 'linux' and platform_machine == 'x86_64'" \
		"tensorflow; sys_platform != 'linux' or platform_machine != 'x86_64'"
	$(INTEROP_INSTALL) --no-deps --requirements tests/interop/requirements.txt
	touch $@
