"""The `dcm` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from typing import Any

import typer

from dcm.cli import fit_commands, learn_command, study_commands
from dcm.errors import InputError
from dcm.startup import spare_collections

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def dcm() -> None:
    """Fit diagnostic classification models, and run Monte Carlo studies of their estimators."""


# Commands are plain functions in this package's modules, listed here in the order of `--help`.
for command in (
    fit_commands.fit,
    fit_commands.score,
    learn_command.learn,
    fit_commands.compare_rules,
    study_commands.init,
    study_commands.plan,
    study_commands.status,
    study_commands.replay,
    study_commands.schema,
):
    app.command()(command)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(study_commands.run)


def main() -> None:
    """Run the command line. Bad input and unusable files end in one message, with no traceback."""
    spare_collections()
    try:
        name = "".join(sys.argv[1:2]).replace("-", "_")
        chosen: Any = getattr(learn_command if name == "learn" else fit_commands, name, None)
        if hasattr(chosen, "add_flags"):
            chosen.add_flags()
        app(prog_name="dcm")
    except (InputError, OSError, MemoryError) as error:
        print(f"Error: {'out of memory. ' * isinstance(error, MemoryError)}{error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
