"""This package writes a study's report: one offline page, with tables as CSV and LaTeX and figures as PDF and PNG."""

import re
from pathlib import Path

from dcm.report.exports import export
from dcm.report.page import ExportRules, Page
from dcm.report.study.authors_tables import add_authors_tables, add_unused_names
from dcm.report.study.factor_effects import add_factor_effects
from dcm.report.study.item_recovery import add_recovery
from dcm.report.study.main_findings import add_findings
from dcm.report.study.published_tables import add_published
from dcm.report.study.run_record import add_design, add_problems, add_state
from dcm.report.study.target import add_target
from dcm.report.study.topics import add_topics
from dcm.report.study.view import StudyView
from dcm.report.wording import joined, quoted
from dcm.writing import write_text

_RESULT_SECTIONS = (
    *(add_unused_names, add_target, add_findings, add_authors_tables, add_published),
    *(add_factor_effects, add_topics, add_recovery),
)


def write_report(folder: str | Path) -> Path:
    """Write report.html, tables/ and figures/ from the result files in a study's folder, and give the page's path."""
    view = StudyView(Path(folder))
    study, exports = view.plan.study, view.options.exports
    further = exports if isinstance(exports, list) else []
    # pdfLaTeX cannot hold every letter in a label, so the others stand there by their codes.
    label = re.sub(r"[^A-Za-z0-9_.-]", lambda letter: f"u{ord(letter[0]):x}", study.name)
    authors_names = [name.lower() for name in view.options.tables]
    rules = ExportRules(lambda name: exports == "all" or name in further, f"tab:{label}:", authors_names)
    page = Page(study.name, study.description, rules)
    add_state(page, view)
    if len(view.summary):
        for add_section in _RESULT_SECTIONS:
            add_section(page, view)
        written = {Path(path).stem for path in page.files}
        if unknown := [name for name in further if name not in written]:
            page.notice(f"report.exports names {joined(map(quoted, unknown))}, but there is no such table or figure.")
    add_problems(page, view)
    add_design(page, view)
    if moved := export(page.files, view.folder):
        names = joined(path.relative_to(view.folder).as_posix() for path in moved)
        page.notice(f"Files of yours had the names of exports. They are now {names}.")
    write_text(view.folder / "report.html", page.html())
    return view.folder / "report.html"
