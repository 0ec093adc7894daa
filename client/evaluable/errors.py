"""What the client raises."""


class EvaluableError(Exception):
    """The base of the others."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, if there was an answer."""
        self.code = code
        """The API's error code, such as `not_found`. None if the answer did not come from Evaluable."""


class Refused(EvaluableError):
    """The server answered with an error, or with something that is not Evaluable's."""


class Unavailable(EvaluableError):
    """The service is down, or did not answer in time. Trying again later may help."""


class MissingVariable(EvaluableError):
    """The prompt uses a variable that was given no value."""

    def __init__(self, name: str) -> None:
        super().__init__(name, code="missing_variable")
        self.name = name

    def __str__(self) -> str:
        return f"vars: the prompt needs a value for “{self.name}”."


class TargetNotLoaded(EvaluableError):
    """A target could not be started, so no job was."""


class InvalidSignature(EvaluableError):
    """A webhook delivery is forged, altered or too old."""
