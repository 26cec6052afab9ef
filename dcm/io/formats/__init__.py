"""Each file format is opened here as a `Table` of cells. Nothing here knows what the cells mean."""
