#!/usr/bin/env bash
# Installs a wheel of anytime-mpe on machines that you reach by ssh, and runs a node on each until
# Ctrl-C. See docs/guides/cluster.md.
set -euo pipefail
if [ $# -lt 2 ] || [ ! -f "$1" ]; then
    echo "Usage: $0 WHEEL [USER@]HEAD [[USER@]NODE...]" >&2
    exit 2
fi
wheel=$1 head=$2
shift
bin=anytime-mpe/venv/bin
copy=$(printf %q "anytime-mpe/$(basename "$wheel")")

# One at a time, since the machines may share a home folder. Without --force-reinstall, pip would
# skip a wheel that was rebuilt under the same version.
for host in "$@"; do
    echo "Installing on $host" >&2
    ssh -- "$host" "mkdir -p anytime-mpe && cat >$copy && python3 -m venv anytime-mpe/venv &&
        $bin/pip install -q $copy && $bin/pip install -q --force-reinstall --no-deps $copy" <"$wheel"
done

token=$(ssh -n -- "$head" 'umask 077 && mkdir -p .ray && cd .ray && { test -s auth_token ||
    python3 -c "import secrets; print(secrets.token_hex(32))" >auth_token; } && cat auth_token')

running=$(mktemp)
trap 'rm "$running"; wait' EXIT
trap exit INT TERM HUP

# The token goes by standard input, where no list of processes shows it. The node stops when that
# input ends, so none is left behind, even if this script is killed.
start() {
    ssh -- "$1" "read -r RAY_AUTH_TOKEN; export RAY_AUTH_TOKEN; exec 3<&0
        (cat <&3; kill \$\$) >/dev/null 2>&1 &
        exec $bin/anytime-mpe node $(printf '%q ' "${@:2}")" < <(
        echo "$token"
        while [ -e "$running" ] && kill -0 $$ 2>/dev/null; do sleep 0.2; done
    ) &
}

start "$head" --head --address "${head#*@}"
head_job=$!
for host in "${@:2}"; do
    start "$host" --join "${head#*@}:6379"
done
wait "$head_job"
