PYTHON ?= python3
BIN := .venv/bin
MLECLI := $(BIN)/mlecli
DEMOS := $(addprefix demo-,gaussian bernoulli categorical binomial poisson laplace uniform \
	coin posterior separation groups mixture pipeline effects cluster tutorial)

.PHONY: demo demos $(DEMOS) test lint install-check bench coverage

demo: .venv/installed
	$(MLECLI) fit sample_data/sparse.csv --noise gaussian --prior laplace

demos: $(DEMOS)

demo-gaussian: .venv/installed
	$(MLECLI) fit sample_data/sparse.csv --noise gaussian --prior laplace --tune cv-1se --explain

demo-bernoulli: .venv/installed
	$(MLECLI) fit sample_data/churn.csv --noise bernoulli --exponentiate --test-terms

demo-categorical: .venv/installed
	$(MLECLI) fit sample_data/commute.csv --noise categorical

demo-binomial: .venv/installed
	$(MLECLI) fit sample_data/doses.csv --noise binomial --trials seeds

demo-poisson: .venv/installed
	$(MLECLI) fit sample_data/claims.csv --noise poisson --offset log_years --exponentiate

demo-laplace: .venv/installed
	@echo "The true slope is 2. One outlier moves the gaussian line, and not the laplace one."
	$(MLECLI) fit sample_data/outlier.csv --noise gaussian
	$(MLECLI) fit sample_data/outlier.csv --noise laplace

demo-uniform: .venv/installed
	$(MLECLI) fit sample_data/rounding.csv --noise uniform

demo-coin: .venv/installed
	$(MLECLI) fit sample_data/coin.csv --positive heads --explain
	$(MLECLI) fit sample_data/coin.csv --positive heads --prior beta --prior-counts 20,20 --explain

demo-posterior: .venv/installed
	$(MLECLI) sample sample_data/sparse.csv --noise gaussian --prior laplace --loo

demo-separation: .venv/installed
	@echo "The MLE does not exist, so the first command exits with 3. A prior rescues the fit."
	$(MLECLI) fit sample_data/separated.csv; test $$? -eq 3
	$(MLECLI) fit sample_data/separated.csv --prior gaussian --prior-scale 2

demo-groups: .venv/installed
	@echo "Partial pooling: the fewer pupils a school has, the less of its own mean it keeps."
	$(MLECLI) fit sample_data/schools.csv --groups school --explain
	$(MLECLI) fit sample_data/schools.csv --absorb school --cluster school

demo-mixture: .venv/installed
	$(MLECLI) mixture sample_data/geyser.csv --explain

demo-pipeline: .venv/installed
	cat sample_data/churn.csv | $(MLECLI) fit -y churn --prior gaussian --format csv | cut -d, -f1,3

demo-cluster: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dask]"
	PYTHON=$(BIN)/python sh benchmarks/with_cluster.sh \
		sh -xc '$(MLECLI) fit sample_data/churn.csv --scheduler $$SCHEDULER'

demo-effects: .venv/installed
	model=$$(mktemp) && trap 'rm "$$model"' EXIT && \
	$(MLECLI) fit sample_data/churn.csv --formula 'churn ~ ns(months, 3) * plan + fee' --save "$$model" && \
	$(MLECLI) effects "$$model" sample_data/churn.csv && \
	$(MLECLI) effects "$$model" sample_data/churn.csv --at months=12:48:12 --at plan --format markdown

# Runs the tutorial's own commands, in a scratch folder.
demo-tutorial: .venv/installed
	scratch=$$(mktemp -d) && trap 'rm -r "$$scratch"' EXIT && cp -r sample_data "$$scratch" && \
	sed -n 's/^\$$ //p' docs/tutorial.md | (cd "$$scratch" && PATH="$(CURDIR)/$(BIN):$$PATH" sh -ev)

test: .venv/developing
	$(BIN)/pytest -q -n auto

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install-check: .venv/developing
	sh .ci/install-check

bench:
	sh benchmarks/setup.sh
	.bench/peers/bin/python benchmarks/run.py $(ARGS)

coverage: .venv/installed
	$(BIN)/python benchmarks/intervals.py $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/developing: .venv/installed
	$(BIN)/pip install --quiet --editable ".[all]" --group dev
	touch $@
