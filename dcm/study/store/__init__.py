"""This package stores every data set, fit and output that a study has computed, as rows in Parquet files."""
