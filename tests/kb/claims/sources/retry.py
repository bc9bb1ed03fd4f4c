from time import sleep

from transport import RetryExhausted, http_get

MAX_ATTEMPTS = 5


def fetch_with_retry(url):
    """Download a page, and wait twice as long after each failure."""
    for attempt in range(MAX_ATTEMPTS):
        try:
            return http_get(url, timeout=20)
        except ConnectionError:
            sleep(2**attempt)
    raise RetryExhausted(url)
