import time

from retry import retry_delay


def wait_for_server(attempt: int) -> None:
    time.sleep(retry_delay(attempt))
