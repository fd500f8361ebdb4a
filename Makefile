PYTHON ?= python3
VENV ?= .venv

.PHONY: run test

run: $(VENV)/.installed
	$(VENV)/bin/panocli run-all data/ --out answers.csv

test: $(VENV)/.installed
	$(VENV)/bin/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable ".[test]"
	touch $@
