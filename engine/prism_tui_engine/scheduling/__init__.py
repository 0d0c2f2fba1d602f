"""When calls are sent: the limit on open calls, retries and look-ahead."""
