"""A fake Resend that enforces a limit on requests per second, on all its routes together."""

from collections import Counter
from dataclasses import replace

from tests.support.http import Reply
from tests.support.providers import FakeProvider

TOO_MANY = {"statusCode": 429, "name": "rate_limit_exceeded", "message": "Too many requests"}


def rate_headers(limit, remaining, reset=1):
    return {"RateLimit-Limit": limit, "RateLimit-Remaining": remaining, "RateLimit-Reset": reset}


class ThrottlingResend(FakeProvider):
    """`throttled` holds the requests that got a 429."""

    def __init__(self, per_second, delay=0):
        super().__init__(delay)
        self.per_second, self.throttled = per_second, []
        self._used = Counter()

    def answer(self, request):
        with self._guard:
            self._used[int(request.at)] += 1
            left = self.per_second - self._used[int(request.at)]
        headers = rate_headers(self.per_second, max(left, 0))
        if left < 0:
            self.throttled.append(request)
            return Reply(429, TOO_MANY, {**headers, "Retry-After": 1})
        if request.method == "GET":
            return Reply(200, {"message_id": f"<{request.path.rpartition('/')[2]}@resend.example>"}, headers)
        return replace(super().answer(request), headers=headers)
