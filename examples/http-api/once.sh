#!/bin/sh
# Runs a command once for a key, through the HTTP API: once.sh KEY COMMAND...
# Needs curl, jq, ONCEGUARD_URL and ONCEGUARD_TOKEN. The key stays ours while the service is away for up to 10 minutes,
# and is free that long after a crash.
set -eu
key=$1
shift
# With a token of our own, a claim whose answer was lost can be sent again.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')

# call VERB SECONDS [FIELDS] prints the answer. It tries again for SECONDS while the service or Redis is away.
# jq builds the body, so any key is quoted properly. The service's token stays out of the process list.
call() {
  body=$(jq -n --arg key "$key" --arg token "$token" "{key: \$key, token: \$token, ${3:-}}")
  deadline=$(($(date +%s) + $2))
  while :; do
    answer=$(printf 'Authorization: Bearer %s' "$ONCEGUARD_TOKEN" |
      curl -s --max-time 10 -w '%{errormsg}\n%{http_code}.%{exitcode}' -H @- -d "$body" "$ONCEGUARD_URL/v1/once/$1") || :
    result=$(printf '%s\n' "$answer" | tail -n 1)
    case $result in
      200.0) printf '%s\n' "${answer%"$result"}"; return ;;
      000.* | 200.* | 408.* | 429.* | 5*) [ "$(date +%s)" -lt "$deadline" ] || break ;;
      *) break ;;
    esac
    sleep 1
  done
  printf 'Cannot %s %s: %s' "$1" "$key" "${answer%"$result"}" >&2
  return 69
}

claim=$(call claim 10 'lease: "10m"')
status=$(printf %s "$claim" | jq -r .status)
case $status in
  claimed) ;;
  duplicate) exit 0 ;;
  *) echo "$key is $status" >&2; exit 75 ;;
esac

# Renews the lease for as long as this script lives.
while sleep 10 && kill -0 $$; do call renew 0 || :; done >/dev/null 2>&1 &
trap "kill $! 2>/dev/null || :" EXIT

if "$@"; then
  # Finished work that is never recorded would run again.
  call complete 600 >/dev/null
else
  failure=$?
  call release 10 >/dev/null || :
  exit $failure
fi
