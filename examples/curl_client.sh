#!/usr/bin/env bash
# A tour of the service with curl. Start it with `anytime-mpe serve`, then run:
#   examples/curl_client.sh [URL]
# It asks for the link that the service printed, unless ANYTIME_MPE_TOKEN holds the token.
# Keep the token out of the URL argument, which other users of the machine can see.
set -euo pipefail
url=${1:-http://127.0.0.1:8000}
if [ -z "${ANYTIME_MPE_TOKEN+set}" ]; then
    read -r -s -p "Paste the service's link or token (nothing with --no-token): " link || true
    echo >&2
    ANYTIME_MPE_TOKEN=${link##*#token=}
    if [[ $link == http*://* ]]; then url=${link%%/#token=*}; fi
fi

call() {
    local path=$1
    shift
    # The header is read from a pipe, since other users can see a command's arguments.
    curl --silent --show-error --fail-with-body --no-buffer --write-out '\n' \
        --header @<(echo "${ANYTIME_MPE_TOKEN:+Authorization: Bearer $ANYTIME_MPE_TOKEN}") \
        "$@" "$url$path"
}

echo "# Upload a model. For a file: curl --upload-file pump.bif $url/models/pump"
call /models/pump --request PUT --data-binary @- <<'MODEL'
network pump {}
variable Seal { type discrete [2] { sound, worn }; }
variable Filter { type discrete [2] { clear, clogged }; }
variable Pressure { type discrete [2] { normal, low }; }
variable Floor { type discrete [2] { dry, wet }; }
probability (Seal) { table 0.95, 0.05; }
probability (Filter) { table 0.9, 0.1; }
probability (Pressure | Seal, Filter) {
    (sound, clear) 0.99, 0.01;
    (sound, clogged) 0.2, 0.8;
    (worn, clear) 0.3, 0.7;
    (worn, clogged) 0.05, 0.95;
}
probability (Floor | Seal) { (sound) 0.98, 0.02; (worn) 0.1, 0.9; }
MODEL

echo "# Solve in one call"
call /solve --data '{"model": "pump", "evidence": {"Pressure": "low"}, "deadline": 2}'

echo "# Submit a query, and follow it"
submitted=$(call /queries --data \
    '{"model": "pump", "evidence": {"Pressure": "low", "Floor": "wet"}, "deadline": 2}')
id=$(cut -d '"' -f 4 <<<"$submitted") # or: jq -r .id
call "/queries/$id/events"

echo "# The best answer so far"
call "/queries/$id"

echo "# Cancel. A query that has ended keeps its result"
call "/queries/$id/cancel" --request POST

echo "# Delete the model"
call /models/pump --request DELETE
