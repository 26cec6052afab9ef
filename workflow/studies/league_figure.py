"""The figure of docs/choosing.md: python league_figure.py results/league league.png"""

import sys

from matplotlib.figure import Figure

import dcm

summary = dcm.load_results(sys.argv[1]).summary
figure = Figure(figsize=(9, 6), layout="constrained")
for axes, (size, own) in zip(figure.subplots(2, 3, sharex=True).flat, summary.groupby("size", sort=False), strict=True):
    means = own.pivot_table(values="value", index="estimator", columns="metric").sort_values("par", ascending=False)
    for rank, (name, (seconds, par)) in enumerate(means[["seconds", "par"]].iterrows()):
        style = {"color": "black" if name == "default" else "0.4", "clip_on": False}
        place = 1.04, 0.96 - 0.09 * rank
        axes.plot(seconds, par, "D" if name == "default" else "o", markersize=5, **style)
        line = {"arrowstyle": "-", "color": "0.85", "linewidth": 0.6, "relpos": (0, 0.5)}
        axes.annotate(name, (seconds, par), place, textcoords="axes fraction", va="center", arrowprops=line, **style)
    axes.set(xscale="log", title=size, ylim=(means["par"].max() - 0.16, means["par"].max() + 0.01))
figure.supxlabel("CPU seconds for one fit")
figure.supylabel("Share of whole profiles that are right")
figure.savefig(sys.argv[2], dpi=110)
