"""The report of one fit."""

from dcm.report.fit.tables import FitTables, fit_tables

__all__ = ["FitTables", "fit_tables"]
