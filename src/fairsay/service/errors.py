"""What a client is told in place of a result. Both routes use the form of OpenAI's errors."""

from typing import Any

from fairsay.core.errors import InternalError, StoppedError, UsageError


class ApiError(Exception):
    """An HTTP status with its cause. The message may quote the client's text, so it is never logged."""

    def __init__(
        self, status: int, code: str, message: str, param: str | None = None, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param, self.headers = status, code, param, headers or {}

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        """Describe whatever has ended a request."""
        if isinstance(error, ApiError):
            return error
        if isinstance(error, StoppedError | UsageError):  # Such as a spent budget, or an endpoint that is down.
            return cls(503, "checker_unavailable", str(error))
        return cls(500, "internal_error", str(InternalError.of(error)).partition("\n")[0])

    @property
    def body(self) -> dict[str, Any]:
        """The response's JSON."""
        kind = "server_error" if self.status >= 500 else "rate_limit_error" if self.status == 429 else None
        fields = {"message": str(self), "type": kind or "invalid_request_error", "param": self.param, "code": self.code}
        return {"error": fields}
