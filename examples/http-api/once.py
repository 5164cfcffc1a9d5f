"""Runs work once for a key, through the HTTP API. Needs only ONCEGUARD_URL and ONCEGUARD_TOKEN."""

import contextlib
import http.client
import json
import logging
import os
import secrets
import sys
import threading
import time
import urllib.error
import urllib.request

# Seconds to keep trying while the service is away. Finished work that is never recorded would run again.
PATIENCE_TO_RECORD = 600
PATIENCE_OTHERWISE = 10


class OnceguardError(Exception):
    def __init__(self, status, code, detail):
        super().__init__(detail)
        self.status = status
        self.code = code


def send(path, fields):
    request = urllib.request.Request(
        f"{os.environ['ONCEGUARD_URL']}/v1/{path}",
        data=json.dumps(fields).encode(),
        headers={"Authorization": f"Bearer {os.environ['ONCEGUARD_TOKEN']}", "Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request, timeout=10) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        if error.headers.get_content_type() != "application/problem+json":
            raise OnceguardError(error.code, "PROXY_ERROR", str(error)) from None
        problem = json.load(error)
        raise OnceguardError(error.code, problem["code"], problem["detail"]) from None


def call(path, patience=0, **fields):
    """Tries again for `patience` seconds while the service or Redis is away. Every call here is safe to repeat."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return send(path, fields)
        except (OSError, http.client.HTTPException) as error:
            fault = OnceguardError(503, "UNREACHABLE", f"The service does not answer: {error}")
        except OnceguardError as error:
            fault = error
        if (fault.status < 500 and fault.status not in (408, 429)) or time.monotonic() >= deadline:
            raise fault
        time.sleep(0.5)


def record(owner, value):
    """Marks the work done, with its result if that can be stored, and otherwise without."""
    for _ in range(3):
        try:
            # What JSON lacks, such as a date, a Decimal or NaN, becomes text.
            plain = json.loads(json.dumps(value, default=str), parse_constant=str)
            return call("once/complete", **owner, value=plain)
        except OnceguardError as error:
            # A body that is too large can look like a service that is down. So wait until it is up, and see.
            reason = error
            call("once/inspect", PATIENCE_TO_RECORD, key=owner["key"])
        except Exception as error:
            reason = error
            break
    call("once/complete", PATIENCE_TO_RECORD, **owner)
    logging.warning("The work for %s is done, but its result is not stored: %s", owner["key"], reason)


def once(key, work, lease=300):
    """Returns {"status": "ran" or "duplicate", "value": ...}, or the status "running" or "held".

    The key stays this caller's while the service is away for up to `lease` seconds. It is free that long after a crash.
    """
    owner = {"key": key, "token": secrets.token_hex(16)}
    claim = call("once/claim", PATIENCE_OTHERWISE, **owner, lease=f"{lease}s")
    if claim["status"] != "claimed":
        return claim
    ended = threading.Event()

    def renew():
        while not ended.wait(min(lease / 3, 10)):
            # The next try may get through. If the lease is lost, complete says so.
            with contextlib.suppress(OnceguardError):
                call("once/renew", **owner)

    threading.Thread(target=renew, daemon=True).start()
    try:
        value = work()
    except Exception:
        # The work's own error matters more, and a lease that is not released runs out.
        with contextlib.suppress(OnceguardError):
            call("once/release", PATIENCE_OTHERWISE, **owner)
        raise
    else:
        record(owner, value)
    finally:
        ended.set()
    return {"status": "ran", "value": value}


if __name__ == "__main__":
    order = int(sys.argv[1])
    outcome = once(["invoice", order], lambda: {"invoiced": order})
    print(outcome["status"], outcome.get("value"))
