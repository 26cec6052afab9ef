"""The `dcm` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import itertools
import sys
from typing import Annotated, Any

import typer

from dcm.cli import assemble_command, fit_commands, learn_command, study_commands, trend_command
from dcm.errors import InputError
from dcm.startup import spare_collections

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from dcm import __version__

        print(f"dcm {__version__}")
        raise typer.Exit


@app.callback()
def dcm(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fit diagnostic classification models, and run Monte Carlo studies of their estimators."""


# Commands are plain functions in this package's modules. `--help` shows them in these groups, and in this order.
_GROUPS: dict[str, list[Any]] = {
    "Analyse a test": [
        fit_commands.fit,
        fit_commands.score,
        assemble_command.assemble,
        trend_command.trend,
        learn_command.learn,
    ],
    "Run a simulation study": [study_commands.init, study_commands.plan, study_commands.run, study_commands.status],
    "Share a study": [study_commands.archive, study_commands.verify, study_commands.merge],
    "For specialists": [study_commands.replay, fit_commands.compare_rules, study_commands.schema],
}
_HANDS_ON_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True}

for group, commands in _GROUPS.items():
    for command in commands:
        settings = _HANDS_ON_ARGUMENTS if command is study_commands.run else {}
        app.command(rich_help_panel=group, context_settings=settings)(command)


def main() -> None:
    """Run the command line. Bad input and unusable files end in one message, with no traceback."""
    spare_collections()
    for stream in (sys.stdout, sys.stderr):
        # Redirected output on Windows has a code page that lacks most letters of other alphabets.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _add_flags_of("".join(sys.argv[1:2]))
        # On Windows typer would take a pattern such as --items "Q*" for names of files.
        app(prog_name="dcm", windows_expand_args=False)
    except MemoryError as error:
        print(f"Error: out of memory. {error}", file=sys.stderr)
        sys.exit(1)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _add_flags_of(name: str) -> None:
    """Give the chosen command its flags. Only it gets them, because making them imports the estimators."""
    for command in itertools.chain(*_GROUPS.values()):
        if command.__name__ == name.replace("-", "_") and hasattr(command, "add_flags"):
            command.add_flags()
