"""From a model and answers to each person's mastery. `skills.Skills` lists the questions that are answered here."""
