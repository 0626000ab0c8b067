PYTHON ?= python$(shell cat .python-version)
BIN := $(CURDIR)/.venv/bin
READY := .venv/installed
MARKING_READY := .venv/marking/installed

.PHONY: book lint test pytest notebooks lab coursework marks bench studies release-check

book: $(READY)
	"$(BIN)/jupyter-book" build . --warningiserror --keep-going --quiet
	@echo "Open file://$(CURDIR)/_build/html/index.html"

lint: $(READY)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

# The chapters run first, with their assertions, on every core. Sphinx then shares the cores with
# the linters. pytest waits only for Sphinx, whose pages the browser tests open.
test: $(READY)
	"$(BIN)/python" book/_tools/execute_chapters.py
	$(MAKE) --jobs 3 lint pytest

# This includes nbval on each of the readers' notebooks: see tests/book/test_chapters.py.
pytest: book $(MARKING_READY)
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 "$(BIN)/pytest" -n auto --maxprocesses 4 --dist worksteal

notebooks: $(READY)
	"$(BIN)/python" book/_tools/notebooks.py notebooks

lab: notebooks
	"$(BIN)/jupyter-lab" --allow-root notebooks/intro.ipynb

coursework: $(READY)
	"$(BIN)/python" book/_tools/notebooks.py coursework --coursework

marks: $(MARKING_READY)
	@test -n "$(SUBMISSIONS)" || { echo "Name the directory: make marks SUBMISSIONS=..."; exit 1; }
	"$(BIN)/python" book/_tools/mark_submissions.py "$(SUBMISSIONS)" \
		$(if $(OUTPUT),--output "$(OUTPUT)") $(if $(TIMEOUT),--timeout "$(TIMEOUT)")

bench: $(READY)
	"$(BIN)/pip" install --quiet -e ".[bench]"
	cd tests && "$(BIN)/python" -m benchmarks $(ONLY)

studies: $(READY)
	"$(BIN)/python" -m swarmlib.studies swarmlib/studies/results $(ONLY)

release-check: $(READY)
	"$(BIN)/python" tests/check_release.py $(ONLY)

$(READY): .python-version requirements.txt book/data.txt pyproject.toml
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) is needed. Install it, or say where it is: make PYTHON=..."; exit 1; }
	@"$(BIN)/python" -V 2>/dev/null | grep -qxF "$$($(PYTHON) -V)" || $(PYTHON) -m venv --clear .venv
	"$(BIN)/python" book/_tools/install_cpu_torch.py $(if $(TORCH_INDEX),--index-url "$(TORCH_INDEX)")
	"$(BIN)/pip" install --quiet -r requirements.txt
	"$(BIN)/pip" install --quiet --no-deps -r book/data.txt
	touch $@

$(MARKING_READY): book/marking.txt $(READY)
	rm -rf .venv/marking
	"$(BIN)/pip" install --quiet --no-deps --target .venv/marking -r book/marking.txt
	touch $@
