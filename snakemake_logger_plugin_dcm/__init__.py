"""The Snakemake logger `dcm`, which leaves the terminal to a study's progress bar.

While jobs run it shows only warnings and unexpected errors. Snakemake's log file still gets every message.

Snakemake imports every installed plugin in every workflow, so this package imports nothing from `dcm`.
"""

import logging
import sys

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

_NEWS = ("Nothing to be done", "Will exit", "Terminating")
# A study's last lines name each job that failed, with its reason, so these accounts of a failure add nothing.
_ROUTINE = ("Error in rule", "Exiting because", "At least one job did not", "CalledProcessError", "SLURM account")


class LogHandler(LogHandlerBase):
    """Writes to the terminal in place of Snakemake's own handler."""

    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    _runs_jobs = False

    def emit(self, record: logging.LogRecord) -> None:
        """Print a message. Commands that run no jobs, such as --list-rules, lose none of theirs."""
        # Earlier versions of Snakemake 9 hide the event from handlers, and begin a run by naming the host.
        has_started = getattr(record, "event", None) == LogEvent.WORKFLOW_STARTED
        self._runs_jobs |= has_started or record.getMessage().startswith("host: ")
        if not self._runs_jobs or _is_news(record):
            print(self.format(record), file=sys.stderr, flush=True)


def _is_news(record: logging.LogRecord) -> bool:
    text = record.getMessage()
    if record.levelno < logging.WARNING:
        return text.startswith(_NEWS)
    return not any(words in text for words in _ROUTINE)
