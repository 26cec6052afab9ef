"""The public calls `dcm.fit` and `dcm.learn_q`, the models that they return, and the tables and files of those."""
