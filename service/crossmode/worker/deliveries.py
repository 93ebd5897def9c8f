"""Call webhooks, signed as Standard Webhooks describes, until they answer 2xx."""

import hmac
import time
from base64 import b64encode

import httpx
from pydantic import SecretStr

from crossmode.logs import log
from crossmode.settings import signing_key
from crossmode.store import webhooks
from crossmode.store.database import Store
from crossmode.store.resources import Record

TIMEOUT_SECONDS = 15
IDLE_SECONDS = 60
GONE = 410


def signature(secret: SecretStr, message_id: str, timestamp: int, body: str) -> str:
    signed = f"{message_id}.{timestamp}.{body}".encode()
    return f"v1,{b64encode(hmac.digest(signing_key(secret), signed, 'sha256')).decode()}"


def deliver_next(store: Store) -> float:
    """Make one call, if one is due. Return the seconds until it is worth looking again."""
    if (delivery := webhooks.claim_delivery(store, 4 * TIMEOUT_SECONDS)) is None:
        with store.reading() as connection:
            wait = webhooks.seconds_to_next_delivery(connection)
        return IDLE_SECONDS if wait is None else min(max(wait, 0.05), IDLE_SECONDS)
    # The operator may have taken the address off the list since the job was submitted.
    secret = store.settings.webhooks.get(delivery["url"])
    status = _call(delivery, secret) if secret else None
    pauses = store.settings.webhook_retry_seconds[delivery["attempt"] - 1 :]
    settled = status is not None and (httpx.codes.is_success(status) or status == GONE)
    retry_in = None if settled or not pauses else pauses[0]
    webhooks.settle_delivery(store, delivery["id"], retry_in)
    log.info(
        "A webhook was called." if secret else "A webhook's address is not listed.",
        extra={"job_id": delivery["job_id"], "status": status, "retry_in": retry_in},
    )
    return 0


def _call(delivery: Record, secret: SecretStr) -> int | None:
    """The answer's status. Redirects are not followed, and the answer's body is not read."""
    timestamp, body = int(time.time()), delivery["body"]
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery["id"],
        "webhook-timestamp": str(timestamp),
        "webhook-signature": signature(secret, delivery["id"], timestamp, body),
    }
    try:
        with httpx.stream(
            "POST", delivery["url"], content=body, headers=headers, timeout=TIMEOUT_SECONDS
        ) as answer:
            return answer.status_code
    except httpx.HTTPError, httpx.InvalidURL:
        return None
