"""The report of one fit."""

from dcm.report.fit.analysis_tables import TABLES, FitTables, fit_tables, person_table, score_table

__all__ = ["TABLES", "FitTables", "fit_tables", "person_table", "score_table"]
