"""The `bayesbandit` command."""

import sys
import warnings
from collections.abc import Sequence

import typer

from bayesbandit.cli.commands import app

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0, or 1 if a sampler fails, 2 for bad input, or 130 after Ctrl-C."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("note", message)
            return typer.main.get_command(app).main(arguments, "bayesbandit", standalone_mode=False) or 0
    except typer.TyperException as error:
        _say("error", error.format_message())
    except (ValueError, RuntimeError) as error:
        # Imported late, since it brings NumPy and --help should not wait for that.
        from bayesbandit.core.checks import InputError, SamplerError

        if not isinstance(error, InputError | SamplerError):
            raise
        _say("error", error)
        return 2 if isinstance(error, InputError) else 1
    return 2


def _say(kind: str, message: object) -> None:
    print(f"{kind}:", *str(message).split(), file=sys.stderr)
