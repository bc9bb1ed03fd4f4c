def retry_delay(attempt: int) -> int:
    return min(60, 1 << attempt)
