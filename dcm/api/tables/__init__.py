"""A model's results as data frames, labelled with the user's names."""
