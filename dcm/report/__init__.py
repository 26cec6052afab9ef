"""Offline HTML reports of a study and of a fit, built from shared pages, tables and charts."""
