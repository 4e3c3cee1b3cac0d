PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-integrations test-install lint bench baselines docs figures

demo: .venv/.core  ## The three baselines under noise: a table and a figure
	$(BIN)/wardrop run two_populations --rule lri --rule hedge --rule smd \
		--drivers 1000 --noise 0.1 --rounds 2000 --runs 50 --figure out/demo.png
	@echo "The figure is in out/demo.png"

test: .venv/.dev
	$(BIN)/pytest -n auto --ignore tests/integrations

test-integrations: .venv-integrations/.ready  ## These libraries warn about each other, so warnings pass
	.venv-integrations/bin/pytest --noconftest -W default --disable-warnings tests/integrations

PYTHONS ?= $(PYTHON)
test-install:  ## The last commit, from a wheel and from git, as in PYTHONS="python3.11 python3.14"
	.ci/install $(PYTHONS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

BENCHMARKS ?= learning equilibrium environments training control rules estimation experiment \
	momaland_api groups all_paths day en_route interfaces scaling busy startup
bench: .venv-peers/.ready  ## Speed against peers; close other programs first
	@set -e; for name in $(BENCHMARKS); do .venv-peers/bin/python benchmarks/$$name.py; done

baselines: .venv/.dev .venv-integrations/.ready  ## Rewrites baselines/results
	set -e; for script in $(filter-out %_benchmarl.py,$(wildcard baselines/[a-z]*.py)); \
		do $(BIN)/python $$script; done
	.venv-integrations/bin/python baselines/tasks_benchmarl.py

docs: .venv/.dev  ## The manual, in site/; a broken link fails the build
	$(BIN)/zensical build --strict --clean

figures: .venv/.dev  ## Rewrites the pictures of the manual; one needs Chromium
	$(BIN)/python docs/figures/draw.py

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.core requirements/dev.txt
	$(BIN)/pip install --quiet -r requirements/dev.txt --editable '.[rl,web,cluster,sumo]'
	touch $@

.venv-peers/.ready: EXTRAS := [rl,web,sumo]
.venv-integrations/.ready: EXTRAS := [sumo]
.venv-%/.ready: requirements/%.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $< --editable '.$(EXTRAS)'
	touch $@
