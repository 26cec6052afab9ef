"""This package goes from a calibrated bank of items to the next test.

    item_bank.py     `ItemBank` is all that the other modules know of a fitted model.
    beliefs/         These say what a person's answers show so far, and what one more item would add.
    blueprint.py     `Blueprint` holds the constraints on the items of a form or of an adaptive test.
    forms/           These measure items and forms, and assemble forms.
    adaptive/        These choose each person's items one at a time.
    linking/         These compare calibrations of different years.

Here an *item* is one of the user's, with all its steps or options, and there are J of them. An *outcome* of an item is
its score, or the number of the chosen option, where 0 is the right one. No item has more than O outcomes.
"""
