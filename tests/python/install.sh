#!/bin/sh
# Installs the Python package outside the source tree, and there runs the documents' first examples against
# the daemon at $LOCKD_SOCKET: tests/python/install.sh wheel|git EMPTY_FOLDER
set -eu
top=$PWD python=${PYTHON:-python3}
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1
cd "$2"

mkdir -p source/client
cp -R "$top/client/python" source/client
if [ "$1" = wheel ]; then
    "$python" -m pip wheel --quiet --no-build-isolation --no-index source/client/python
    package=$(ls lockd-*-py3-none-any.whl)
else
    git -C source init --quiet
    git -C source add .
    git -C source -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit --quiet -m test
    package="git+file://$PWD/source#subdirectory=client/python"
fi
# It borrows the system's pip and setuptools, so that nothing is downloaded.
"$python" -m venv --system-site-packages --without-pip venv
venv/bin/python -m pip install --quiet --no-build-isolation --no-index "$package"
rm -rf source

version=$(sed -n '1s/.*(\(.*\)).*/\1/p' "$top/debian/changelog")
ls -d venv/lib/*/site-packages/lockd/py.typed venv/lib/*/site-packages/"lockd-$version.dist-info"
for page in README.md docs/python.md; do
    awk '/^```/ && inside { exit } inside; /^```python$/ { inside = 1 }' "$top/$page" >example.py
    venv/bin/python example.py
done
