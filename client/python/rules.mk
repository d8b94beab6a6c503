# The Python package, and the conformance suite's drivers for C and Python. The top Makefile includes this.

# The system's, since that is the one that sees Debian's packages.
export PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
export MYPYPATH := client/python

.PHONY: python python-packages python-lint-packages python-bench-packages lint-python install-python

# From a copy, since setuptools writes into the source folder.
python: python-packages
	rm -rf build/python build/lockd-*.whl && mkdir -p build && cp -R client/python build/python
	$(PYTHON) -m pip wheel --quiet --no-build-isolation --no-index --wheel-dir build build/python
	@ls build/lockd-*.whl

python-packages python-lint-packages python-bench-packages:
	@.ci/packages $(@:-packages=)
test: python-packages
lint: python-lint-packages
bench: python-bench-packages

# The Python examples import the package from their own folder.
install: install-python
install-python:
	install -Dm644 -t '$(DOCUMENTS)/examples/lockd' $(wildcard client/python/lockd/*.py)

lint-all: lint-python
lint-python:
	$Q$(if $(PYTHON_FILES),flake8 --max-line-length 110 $(PYTHON_FILES))

$(OUT)/drivers/c: $(OUT)/obj/tests/conformance/driver.o $(STATIC)
	$(STEP)
	$Q$(LINK) $^

$(OUT)/drivers/python $(OUT)/drivers/python-asyncio: client/python/rules.mk
	$(STEP)
	$Qprintf '%s\n' '#!/bin/sh' \
		'PYTHONPATH=client/python exec "$${PYTHON:-python3}" -B tests/conformance/driver.py $(@F)' >$@
	$Qchmod +x $@

$(OUT)/tests/e2e/conformance_test: | $(addprefix $(OUT)/drivers/,c python python-asyncio)
$(OUT)/tests/e2e/python_test: | $(OUT)/lockd-format-1
