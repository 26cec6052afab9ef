# X. Yu, Q. Tang, C. Qin and Y. Li, Research on person-fit in cognitive diagnostic assessment (in Chinese).
# Source: the full text, ChinaXiv 202204.00026.
#
# One of its Qs was illegible in our copy, so both are random here. Its index RCI and its sixth kind of misfit, random
# cheating, are left out.
name: yu_person_fit
description: How often the indices R and lz flag 1,000 ordinary persons, and 1,000 whose answers are aberrant.
replications: 30

design:
  generator: "yu_person_fit.py:generate"
  n_items: [20, 40]
  items:
    sharp: {least_noise: 0.05, most_noise: 0.25}
    blunt: {least_noise: 0.25, most_noise: 0.4}
  misfit: [creative, random, sleeping, fatigue, cheating]

estimators:
  indices: {function: "yu_person_fit.py:flag"}
