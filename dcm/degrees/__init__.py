"""Skills that come in degrees: the model, its sampler, and what follows from it. `skill_model` has the formulas."""
