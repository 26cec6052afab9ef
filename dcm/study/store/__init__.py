"""The Parquet store of every data set, fit and output that a study has computed."""
