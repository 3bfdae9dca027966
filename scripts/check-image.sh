#!/bin/sh
# Builds the image, tagged `pixrelay`, and runs a slot in it. Arguments go to the build.
# ENGINE is docker, podman or buildah. By default it is the first of them that is installed.
set -eu
cd "$(dirname "$0")/.."

engine=${ENGINE:-$(command -v docker || command -v podman || command -v buildah || echo docker)}
if ! command -v "$engine" >/dev/null; then
    echo "error: $engine is not installed. Install docker, podman or buildah." >&2
    exit 2
fi

"$engine" build --tag pixrelay "$@" .

if [ "$(basename "$engine")" = buildah ]; then
    container=$("$engine" from --pull-never localhost/pixrelay)
    trap '"$engine" rm "$container" >/dev/null' EXIT
    "$engine" run "$container" -- python - < scripts/slot_in_image.py
else
    "$engine" run --rm --init --interactive --network none --entrypoint python pixrelay - \
        < scripts/slot_in_image.py
fi
