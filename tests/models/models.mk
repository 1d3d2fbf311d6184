.PHONY: test-models

# Downloads about 2.5 GB of weights from the Hugging Face Hub on its first run.
test-models: .venv/.dev
	pytest tests/models
