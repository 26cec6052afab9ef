"""What a `FittedModel` and a `Fit` are made of. `fit_parts.FitParts` holds it all together."""
