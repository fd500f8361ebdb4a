"""Define the errors that are reported without a traceback, and their exit codes."""

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INCOMPLETE = 3
EXIT_BUSY = 4


class PanocliError(Exception):
    """A failure whose message is complete without a traceback."""

    exit_code = EXIT_FAILED


class InputError(PanocliError, ValueError):
    """An invalid file, setting or array."""

    exit_code = EXIT_BAD_INPUT


class ImageError(InputError):
    """An image file that cannot be decoded completely."""

    def __init__(self, path: object, error_message: str) -> None:
        super().__init__(path, error_message)
        self.path = path
        self.error_message = error_message

    def __str__(self) -> str:
        return f"{self.path}: {self.error_message}"


class BusyError(PanocliError):
    """The work directory is locked by another run."""

    exit_code = EXIT_BUSY
